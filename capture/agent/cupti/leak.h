/* Keeps what libcupti frees in one call, for other threads that may still be reading it. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_LEAK_H
#define DSTOP_CAPTURE_AGENT_CUPTI_LEAK_H

#include "capture/agent/core/module.h"

/* Once, before the agent starts this libcupti. */
void leak_install(struct module *libcupti);
/* Between these two, what libcupti frees on this thread stays allocated, for good. */
void leak_begin(void);
void leak_end(void);

#endif
