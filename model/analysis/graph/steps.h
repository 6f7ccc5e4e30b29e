/* The graph's host calls, and the works that each launched. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_STEPS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_STEPS_H

#include "model/analysis/graph/nodes.h"

/* A thread's steps lie together, in order. False when memory runs out. */
bool steps_list(struct graph *graph);

#endif
