/* Follows one frame through elements, threads and the GPU. The frame is a buffer where the thread
 * has any, else one of a model's, and else one instance of a range that repeats. The cost does not
 * grow with the trace. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_JOURNEY_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_JOURNEY_H

#include "model/analysis/journey/step.h"
#include "model/analysis/results/results.h"

struct journey_finder {
    const struct trace *trace;
    struct analysis_options options; /* for its models */
    /* Of a short time, where the caller's analysis lacked the frame; or NULL. */
    struct analysis *nearby;
    uint32_t process; /* the only one in that */
};

/* `at` is a slice of a thread or a stream, and `time_ns` a time within it; with a `row` of NO_ID it
 * is only a lane. `analysis` may be NULL, or of another time. False when memory runs out.
 * free(steps.items) ends the journey either way. */
bool journey_find(struct journey_finder *finder, const struct analysis *analysis, struct placed at,
                  int64_t time_ns, struct journey *journey);
/* Also when the trace has been renumbered. */
void journey_finder_release(struct journey_finder *finder);

#endif
