/* Puts the steps that launch or wait into the order in which they must run. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_ACTORS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_ACTORS_H

#include "model/analysis/graph/nodes.h"

/* Sets each such step's `model`, `actor` and `previous`. False when memory runs out. */
bool actors_find(struct graph *graph);

#endif
