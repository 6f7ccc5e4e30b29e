/* Samples the stacks of one process's native threads from outside, without stopping them. */
#ifndef DSTOP_CAPTURE_NATIVE_NATIVE_SAMPLER_H
#define DSTOP_CAPTURE_NATIVE_NATIVE_SAMPLER_H

#include "model/trace/forget.h"

struct native_sampler;

/* Whether another source fills this thread's LANE_STACKS. Called on the trace's thread only. */
typedef bool native_sampler_skips(const void *context, int32_t tid);

/* Trace times are clock_now_ns() less `zero_ns`. NULL when memory runs out. */
struct native_sampler *native_sampler_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                           native_sampler_skips *skips, const void *context);
/* Adds what has been sampled, and moves the coverage. Called every 10 to 50 ms. */
void native_sampler_poll(struct native_sampler *sampler);
void native_sampler_renumber(struct native_sampler *sampler, const struct renumbering *renumbering);
/* Adds what is left. Takes NULL. */
void native_sampler_close(struct native_sampler *sampler);

#endif
