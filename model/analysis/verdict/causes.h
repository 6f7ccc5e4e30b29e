/* Sums the samples of blame into causes, and puts the verdict into words. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_CAUSES_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_CAUSES_H

#include "model/analysis/verdict/pairs.h"

/* Fills in the result's causes and sentence. It reorders the samples. False when memory runs out.
 */
bool causes_explain(const struct workload *load, const struct lineup *lineup,
                    struct samples *samples, struct texts *texts, struct gpu_result *result);

#endif
