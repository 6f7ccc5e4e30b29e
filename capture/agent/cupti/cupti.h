/* Switches CUPTI on for a window and off again. The agent's lock is held, except where noted. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_CUPTI_H
#define DSTOP_CAPTURE_AGENT_CUPTI_CUPTI_H

#include "capture/agent/core/module.h"
#include "capture/agent/wire.h"

/* Takes the next step towards tracing, or collects records. `in_init` is for a call from inside
 * cuInit, where the driver cannot be asked anything yet. */
void cupti_advance(struct wire_control *control, uint32_t sources, bool in_init);
/* Ends the window at `end_ns`. A process that is `exiting` only hands its records over. */
void cupti_stop(struct wire_control *control, int64_t end_ns, bool exiting);
/* Any thread. Works only during a window. */
bool cupti_stream_id(void *context, void *stream, uint32_t *id);
/* CUDA is unusable in the forked child of a process that had it, and so is CUPTI. */
void cupti_after_fork(void);

/* The target's own profiler comes first: these let the agent step aside when one starts. */
enum {
    CUPTI_REDIRECTS = 3
};
void cupti_look(const struct module *module);
void cupti_redirects(struct redirect *redirects);

#endif
