/* The agent's end of the shared memory: the one descriptor that it keeps in the target. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_CHANNEL_H
#define DSTOP_CAPTURE_AGENT_CORE_CHANNEL_H

#include <stdbool.h>

#include "capture/agent/wire.h"

/* Makes a new memfd and maps it, always at the same address, so that no pointer ever dangles. */
struct wire_memory *channel_open(void);
/* False once the target has closed the descriptor, or reused its number. */
bool channel_reachable(void);
/* In a forked child: lets go of the parent's memory. */
void channel_after_fork(void);

#endif
