/* The verdict on each pair of models and on their GPU, and the blame for the overlap that is lost.
 */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_PAIRS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_PAIRS_H

#include "model/analysis/verdict/blame.h"

enum {
    PAIRS_MOST_MODELS = 16 /* only the busiest are paired */
};

struct sample {
    struct blame blame;
    double lost_ns; /* how much of the lost overlap it stands for */
};

struct samples {
    struct sample *items;
    size_t count, capacity;
    double lost_ns; /* of all pairs that are not parallel; what nothing explains is part of it */
};

/* Fills in the result's pairs, verdict and share. There must be two models or more. False when
 * memory runs out; free samples->items either way. */
bool pairs_judge(const struct workload *load, const struct lineup *lineup, struct samples *samples,
                 struct gpu_result *result);
/* Whether one ended before the other began. */
bool pairs_never_met(const struct model_work *a, const struct model_work *b);

#endif
