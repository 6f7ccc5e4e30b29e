/* Tells the rests between an actor's steps from its work, and from its waits for the GIL. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_RESTS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_RESTS_H

#include "model/analysis/graph/nodes.h"

/* An interpreter can take this long from one launch to the next. */
#define LONGEST_STEP_NS MS_NS

/* Fills in `rests`, each with EDGE_SLEEP, and `gil`. False when memory runs out. */
bool rests_find(struct graph *graph);

#endif
