/* Divides a stretch of time among the parts, so that each instant counts once. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_TIME_PARTS_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_TIME_PARTS_H

#include "model/analysis/journey/step.h"

struct part_edge {
    int64_t time_ns;
    enum time_part part;
    int change;
};

/* Starts as zeros. free(edges.items) ends it. */
struct time_parts {
    ARRAY(struct part_edge) edges;
    bool failed;  /* memory ran out */
    bool sampled; /* some of the states come from samples */
};

void time_parts_add(struct time_parts *parts, struct span span, enum time_part part);
/* Adds what the thread did throughout the span. */
void time_parts_add_thread(struct time_parts *parts, const struct trace *trace, uint32_t thread,
                           struct span span);
/* What was not added is PART_UNKNOWN. Returns the time that was added as PART_GPU, counted or not.
 */
int64_t time_parts_sum(struct time_parts *parts, struct span span, int64_t parts_ns[TIME_PARTS]);
/* Of one thread alone, to which all its CUDA waits are PART_GPU_WAIT. */
void time_parts_of_thread(const struct trace *trace, uint32_t thread, struct span span,
                          int64_t parts_ns[TIME_PARTS]);
/* Whether the thread waited in that CUDA call. */
bool time_parts_call_waits(const struct trace *trace, struct slice call);

#endif
