/* The edges into each work, by CUDA's rules. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_WORK_EDGES_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_WORK_EDGES_H

#include "model/analysis/graph/nodes.h"

/* The GPU needs up to this long from a launch, or from the end of one kernel, to the next start. */
#define TURNOVER_NS (5 * US_NS)

/* Sets each node's `ready_ns`, `met` and `after`. False when memory runs out. */
bool work_edges_find(struct graph *graph);

#endif
