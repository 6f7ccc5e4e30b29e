/* What each GPU was doing at every moment: idle, running kernels of some streams at once, or
 * switching between contexts that take turns. About 13 bytes a kernel; any span sums in
 * logarithmic time. It knows nothing of coverage: ask coverage.h before calling a span idle. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_GPU_STATE_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_GPU_STATE_H

#include "model/trace/trace.h"

struct gpu_state_sum {
    int64_t busy_ns;    /* a kernel or whole graph was open */
    int64_t turns_ns;   /* the part of that in which open kernels only looked simultaneous */
    uint64_t stream_ns; /* the rest of it, times the streams that ran; wraps on absurd spans */
};

struct gpu_state;

struct gpu_state *gpu_state_open(void);
void gpu_state_close(struct gpu_state *gpu_state);
/* Catches up with the trace. Called after every commit, it redoes only what changed. */
bool gpu_state_update(struct gpu_state *gpu_state, const struct trace *trace);

/* Whether the GPU has had any kernel. */
bool gpu_state_seen(const struct gpu_state *gpu_state, uint32_t gpu);
/* Whether it has had streams that cannot run at once. */
bool gpu_state_contended(const struct gpu_state *gpu_state, uint32_t gpu);
struct gpu_state_sum gpu_state_sum(const struct gpu_state *gpu_state, uint32_t gpu,
                                   struct span span);
/* The nearest gap between kernels, of at least `least_ns`, that starts after `time_ns` (direction
 * 1) or ends before it (-1). Empty when there is none. */
struct span gpu_state_gap(const struct gpu_state *gpu_state, uint32_t gpu, int64_t time_ns,
                          int64_t least_ns, int direction);
size_t gpu_state_memory_bytes(const struct gpu_state *gpu_state);

#endif
