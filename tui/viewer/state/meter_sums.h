/* A meter's exact mean over any span, for the cost of a few searches and a hundred steps. A counter
 * has 10,000 samples a second, and a mean of only some would beat against a periodic load. */
#ifndef DSTOP_TUI_VIEWER_STATE_METER_SUMS_H
#define DSTOP_TUI_VIEWER_STATE_METER_SUMS_H

#include "model/trace/trace.h"

/* A slice of no length counts as one of a nanosecond. */
struct meter_sum {
    double reading_ns; /* each reading's arg, times its time */
    int64_t read_ns, lost_ns;
};

/* The sum of a row up to a time, counted from its first checkpoint. */
struct meter_checkpoint {
    int64_t time_ns;
    int64_t lengths_ns; /* the row's own running sum there, which a late slice changes */
    struct meter_sum sum;
};

typedef ARRAY(struct meter_checkpoint) meter_checkpoints;

/* Starts as all zeros. */
struct meter_sums {
    ARRAY(meter_checkpoints) by_meter;
};

/* After a commit or a trim. False when memory runs out. */
bool meter_sums_update(struct meter_sums *sums, const struct trace *trace);
/* Leaves it as all zeros. It must be called when meters are renumbered. */
void meter_sums_release(struct meter_sums *sums);
/* The lane of a meter that has readings or losses; otherwise, and for NO_ID, NULL. */
const struct lane *meter_sums_lane(const struct trace *trace, uint32_t meter);
struct meter_sum meter_sums_over(const struct meter_sums *sums, const struct trace *trace,
                                 uint32_t meter, struct span span);
/* In the unit of arg; NAN where nothing was read. */
double meter_sums_mean(struct meter_sum sum);
/* A counter's mean, from 0 to 1. It is negative where less than a third of the span was read. */
double meter_sums_share(const struct meter_sums *sums, const struct trace *trace, uint32_t meter,
                        struct span span);
size_t meter_sums_memory_bytes(const struct meter_sums *sums);

#endif
