/* The verdict on each pair of models, and on their GPU. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_PAIRS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_PAIRS_H

#include "model/analysis/verdict/holds.h"

/* Fills in the result's pairs, verdict and share, from its rates alone where those are known. There
 * must be two models or more. `lost_ns` is the overlap that pairs which are not parallel lack.
 * False when memory runs out. */
bool pairs_judge(const struct graph *graph, const struct holds *holds, struct gpu_result *result,
                 double *lost_ns);
/* Whether one ended before the other began. */
bool pairs_never_met(const struct model_work *a, const struct model_work *b);
/* Whether it is known to run well under its rate alone. */
bool pairs_is_slowed(const struct model *model);

#endif
