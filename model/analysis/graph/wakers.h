/* Follows the kernel's record of who ended a rest back to a step of another actor. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_WAKERS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_WAKERS_H

#include "model/analysis/graph/nodes.h"

/* EDGE_QUEUE from a step; or EDGE_SLEEP, where a timer, a device or work outside the graph ended
 * it. An EDGE_SLEEP that is `inferred` means that the records do not say. */
struct edge wakers_follow(const struct graph *graph, const struct rest *rest);

#endif
