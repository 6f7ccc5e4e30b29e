/* The edge into a call's return: what it waits for, and which work of that ended last. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_RETURNS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_RETURNS_H

#include "model/analysis/graph/nodes.h"

/* Sets each step's `scope`, `stream` and `awaited`. False when memory runs out. */
bool returns_find(struct graph *graph);

#endif
