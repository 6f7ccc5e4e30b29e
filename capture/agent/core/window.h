/* Opens and closes windows as dstop asks. The agent's lock is held. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_WINDOW_H
#define DSTOP_CAPTURE_AGENT_CORE_WINDOW_H

#include <stdbool.h>

#include "capture/agent/wire.h"

/* Makes the shared memory. With `eager_sources`, recording starts now, before dstop has found this
 * process, and stops by itself if it never does. NULL on failure. */
struct wire_control *window_init(uint32_t eager_sources);
/* Returns how long the agent may sleep, unless the bell rings. */
int64_t window_step(void);
/* From inside cuInit: gives dstop a moment to have CUPTI on before the first launch. */
void window_cuda_starting(void);
/* Hands over the last records of a process that is exiting. */
void window_exit(void);
/* The sources of the open window, or 0. Needs no lock. */
uint32_t window_sources(void);
void window_after_fork(void);

#endif
