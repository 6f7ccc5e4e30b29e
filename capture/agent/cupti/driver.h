/* What the agent asks of the target's own libcuda. It never loads it and never initialises it: a
 * parent that has touched CUDA breaks it for every worker that it forks later. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_DRIVER_H
#define DSTOP_CAPTURE_AGENT_CUPTI_DRIVER_H

#include "capture/agent/core/module.h"

void driver_look(const struct module *module);
/* The driver says that it is being initialised. */
void driver_announce(void);
/* Whether the process has initialised CUDA itself. */
bool driver_in_use(void);
/* These need driver_in_use. */
int driver_version(void);
bool driver_uses_mps(void);
/* The id under which CUPTI reports a live stream. On the thread that named it. */
bool driver_stream_id(void *stream, uint32_t *id);
void driver_after_fork(void);

#endif
