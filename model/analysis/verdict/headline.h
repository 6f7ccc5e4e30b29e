/* The two lines that a GPU's answer begins with: what is so, and what to do. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_HEADLINE_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_HEADLINE_H

#include "model/analysis/replay/predict.h"

/* Sets the result's `sentence` and `advice`. `reason` is the first cause in a few words, or NULL.
 */
void headline_write(const struct trace *trace, const struct lineup *lineup,
                    const struct forecast *forecast, const char *reason, struct texts *texts,
                    struct gpu_result *result);

#endif
