/* Do the models run in parallel, and if not, why? One call over a span of a committed trace gives
 * plain results that own their text and stay good when the trace changes. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_ANALYSIS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_ANALYSIS_H

#include "model/analysis/results/results.h"
#include "model/base/error.h"

/* NULL only when memory runs out. */
struct analysis *analysis_open(const struct trace *trace, struct analysis_options options,
                               struct error *error);
void analysis_close(struct analysis *analysis);

#endif
