/* Samples the stacks of one process's native threads from outside, without stopping them. */
#ifndef DSTOP_CAPTURE_NATIVE_NATIVE_SAMPLER_H
#define DSTOP_CAPTURE_NATIVE_NATIVE_SAMPLER_H

#include "model/trace/forget.h"

struct native_sampler;

/* Another source of stacks, which comes first. Called on the trace's thread only. */
struct stack_source {
    /* Whether it fills this thread's LANE_STACKS. */
    bool (*has_thread)(const void *context, int32_t tid);
    /* The clock_now_ns() up to which it has given its samples, or TIME_MAX if it takes none. */
    int64_t (*given_to_ns)(const void *context);
    const void *context;
};

/* Trace times are clock_now_ns() less `zero_ns`. NULL when memory runs out. */
struct native_sampler *native_sampler_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                           struct stack_source other);
/* Adds what has been sampled, and moves the coverage. Called every 10 to 50 ms. */
void native_sampler_poll(struct native_sampler *sampler);
void native_sampler_renumber(struct native_sampler *sampler, const struct renumbering *renumbering);
/* Adds what is left. Takes NULL. */
void native_sampler_close(struct native_sampler *sampler);

#endif
