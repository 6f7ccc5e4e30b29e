/* Lays one GPU's samples into the lanes that model/trace/hardware.h describes. */
#ifndef DSTOP_CAPTURE_COUNTERS_COUNTER_SLICES_H
#define DSTOP_CAPTURE_COUNTERS_COUNTER_SLICES_H

#include "capture/counters/counter_message.h"

/* Times are the trace's, but for those of samples. */
struct counter_slices {
    struct trace *trace;
    int64_t zero_ns;
    int64_t end_ns; /* of the window; TIME_MAX while it is open */
    int32_t gpu_id;
    uint32_t counters; /* bits by enum counter: those that are sampled */
    int64_t whole_ns;  /* up to here, time is sampled or marked as lost; TIME_MIN at first */
    uint64_t taken, lost;
};

void counter_slices_add(struct counter_slices *slices, const struct counter_sample *samples,
                        size_t count);
/* Marks the time from the last sample to this one as lost. */
void counter_slices_lose_until(struct counter_slices *slices, int64_t time_ns);

#endif
