/* What dstop's own tracing is likely to have cost the pipeline. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_COST_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_COST_H

#include "model/analysis/results/results.h"

/* Counts events through the index, so its time does not depend on how many there are. */
struct tracing_cost cost_estimate(const struct trace *trace, struct span span);

#endif
