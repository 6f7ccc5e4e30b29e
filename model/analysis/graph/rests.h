/* Tells the rests between an actor's steps from its work, and from its waits for the GIL. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_RESTS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_RESTS_H

#include "model/analysis/graph/nodes.h"

/* A shorter sleep is a brush with a lock, not a wait for input. */
#define SHORTEST_REST_NS (100 * US_NS)

/* Fills in `rests`, each with EDGE_SLEEP or a delay's edge, and `gil`. False when memory runs out.
 */
bool rests_find(struct graph *graph);

#endif
