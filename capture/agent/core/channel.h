/* The agent's end of a window's shared memory. For the thread that runs the window. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_CHANNEL_H
#define DSTOP_CAPTURE_AGENT_CORE_CHANNEL_H

#include <stdbool.h>

#include "capture/protocol/wire.h"

/* Makes a memfd, maps it and opens the writers. NULL, with errno set, on failure. */
struct wire_control *channel_open(uint32_t abilities);
/* False once the target has closed the descriptor, or reused its number. */
bool channel_reachable(void);
/* Closes the descriptor, and unmaps the memory as soon as no writer holds it. With `discard`, its
 * records are freed even while dstop has it mapped. */
void channel_close(bool discard);
void channel_after_fork(void);

#endif
