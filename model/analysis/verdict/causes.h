/* The causes of a GPU's verdict: their shares, evidence and fixes. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_CAUSES_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_CAUSES_H

#include "model/analysis/replay/predict.h"
#include "model/analysis/verdict/holds.h"

/* What a GPU's causes are made from. */
struct diagnosis {
    const struct graph *graph;
    struct holds holds;
    struct setting setting;
    struct forecast forecast;
    double lost_ns; /* from pairs_judge */
};

/* Fills in the result's causes, after its changes. `reason` is the leading one in a few words, or
 * NULL. False when memory runs out. */
bool causes_explain(struct diagnosis *found, struct texts *texts, struct gpu_result *result,
                    const char **reason);

#endif
