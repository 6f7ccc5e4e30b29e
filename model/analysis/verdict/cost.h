/* What dstop's own tracing is likely to have cost the pipeline. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_COST_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_COST_H

#include "model/analysis/graph/nodes.h"

/* Leaves `slowdown` unmeasured. False when memory runs out. */
bool cost_estimate(const struct trace *trace, struct span span, struct tracing_cost *cost);
/* The slowdown where there are no calls to replay; UNMEASURED unless the gaps between kernels show
 * it. There must be a model. */
double cost_unreplayed_slowdown(const struct graph *graph);

#endif
