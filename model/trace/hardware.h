/* What is seen of the hardware from outside any process. Each such lane belongs to a meter, so it
 * has no coverage, and its losses are slices of its own.
 *
 * Counters are SLICE_SAMPLEs in a LANE_METER, in thousandths of the peak. A sample is the mean over
 * its slice, and equal neighbours may be one slice. They count all the work on the GPU, recorded or
 * not. Time in no slice was not sampled. SLICE_SAMPLES_LOST covers time whose samples were lost;
 * its arg is their number, and never a reading.
 *
 * Residency is the LANE_ENGINE of HARDWARE_RESIDENCY, on an Orin. A SLICE_RESIDENT is one context's
 * turn on the GPU, in which it may have been idle. Its label has the process's name and, in
 * `event`, the driver's id of the context; its arg is the pid as the user sees it, or 0 for one
 * that dstop cannot see. In time with no slice the holder is unknown, or the GPU was switching.
 *
 * An engine's jobs are the LANE_ENGINE of a meter whose key ends in HARDWARE_JOBS. A SLICE_JOB runs
 * from the engine's own begin to its end. Its label has the submitting process's name, and the
 * arguments `pid` and `tid`, where they are known; its arg is the microseconds from the submission
 * to the begin. In time with no slice the engine was idle.
 *
 * In both, SLICE_ENGINE_LOST covers time that is not whole. Its arg is the number of records that
 * were lost, or 0 where nothing was being recorded. It may overlap other slices. */
#ifndef DSTOP_MODEL_TRACE_HARDWARE_H
#define DSTOP_MODEL_TRACE_HARDWARE_H

#include "model/trace/trace.h"

#define HARDWARE_HELPER_NAME "dstop-counters" /* the process that samples the counters */
#define HARDWARE_RESIDENCY "gpu.residency"
#define HARDWARE_JOBS ".jobs" /* decoder.jobs, encoder.jobs, vic.jobs, dla.jobs, dla1.jobs, ... */

enum counter {
    COUNTER_SM_ACTIVE, /* SMs that have a warp */
    COUNTER_WARPS,     /* the warp slots that compute work fills */
    COUNTER_TENSOR,    /* the tensor cores' cycles at work */
    COUNTER_DRAM,      /* memory bandwidth, read and written */
    COUNTERS
};

enum {
    COUNTER_FULL_SCALE = 1000
};

struct counter_descriptor {
    const char
        *word; /* ends the meter's key: gpu.sm_active, and for a further GPU gpu1.sm_active */
    const char *name; /* for people */
};

extern const struct counter_descriptor counter_descriptors[COUNTERS];

/* By the GPU's `id`. NO_ID where it was not recorded. */
uint32_t hardware_counter(const struct trace *trace, int32_t gpu_id, enum counter counter);
/* Finds, or else adds. */
uint32_t hardware_add_counter(struct trace *trace, int32_t gpu_id, enum counter counter);
/* For when two GPUs have exchanged their ids. */
void hardware_swap_counters(struct trace *trace, int32_t gpu_id, int32_t other_id);
/* Whether a meter is a counter, and then which. */
bool hardware_is_counter(const struct trace *trace, uint32_t meter, int32_t *gpu_id,
                         enum counter *counter);

/* Adds a meter that has a LANE_ENGINE, and returns that lane. */
uint32_t hardware_add_engine(struct trace *trace, const char *key, const char *name);
/* The lane, or NO_ID. */
uint32_t hardware_residency(const struct trace *trace);

/* A pid or tid is 0 where unknown. */
struct job_submitter {
    int32_t pid, tid;
    int64_t time_ns;
};

/* `name` is the process's, or "". */
struct slice hardware_job(struct trace *trace, struct span span, const char *name,
                          struct job_submitter submitter);
struct job_submitter hardware_submitter(const struct trace *trace, struct slice job);
/* NO_ID where it was not recorded. */
uint32_t hardware_submitting_thread(const struct trace *trace, struct job_submitter submitter);

#endif
