/* The edge into the end of each rest: who or what woke the actor. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_HANDOFFS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_HANDOFFS_H

#include "model/analysis/graph/nodes.h"

/* The most from a release to the waking of the thread that waited for it. */
#define HANDOFF_NS (400 * US_NS)

/* Sets each rest's `met`. False when memory runs out. */
bool handoffs_find(struct graph *graph);
/* When the step's actor last woke from a rest. */
int64_t handoffs_turn_began_ns(const struct graph *graph, const struct step *step);

#endif
