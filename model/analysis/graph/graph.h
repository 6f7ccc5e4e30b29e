/* Builds the dependency graph of nodes.h. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_GRAPH_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_GRAPH_H

#include "model/analysis/graph/nodes.h"

/* Lends the workload and the lineup. False when memory runs out. Close it either way. */
bool graph_open(struct graph *graph, const struct workload *load, const struct lineup *lineup);
void graph_close(struct graph *graph);

#endif
