/* What each GPU was doing at every moment: idle, running kernels of some streams at once, or
 * switching between contexts that take turns. About 13 bytes a kernel; any span sums in
 * logarithmic time. It knows nothing of coverage: ask coverage.h before calling a span idle. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_GPU_STATE_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_GPU_STATE_H

#include "model/trace/trace.h"

struct activity_sum {
    int64_t busy_ns;    /* a kernel or whole graph was open */
    int64_t turns_ns;   /* the part of that in which open kernels only looked simultaneous */
    uint64_t stream_ns; /* the rest of it, times the streams that ran; wraps on absurd spans */
};

struct activity;

struct activity *activity_open(void);
void activity_close(struct activity *activity);
/* Catches up with the trace. Called after every commit, it redoes only what changed. */
bool activity_update(struct activity *activity, const struct trace *trace);

/* Whether the GPU has had any kernel. */
bool activity_seen(const struct activity *activity, uint32_t gpu);
/* Whether it has had streams that cannot run at once. */
bool activity_contended(const struct activity *activity, uint32_t gpu);
struct activity_sum activity_sum(const struct activity *activity, uint32_t gpu, struct span span);
/* The nearest gap between kernels, of at least `least_ns`, that starts after `time_ns` (direction
 * 1) or ends before it (-1). Empty when there is none. */
struct span activity_gap(const struct activity *activity, uint32_t gpu, int64_t time_ns,
                         int64_t least_ns, int direction);
size_t activity_memory_bytes(const struct activity *activity);

#endif
