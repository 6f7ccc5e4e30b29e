/* What holds a model's frames back: its critical path through the graph. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_CRITICAL_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_CRITICAL_H

#include "model/analysis/graph/nodes.h"

#define NO_CRITICAL_PATH ((struct critical_path){UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED})

/* Linear in the nodes of the path. */
struct critical_path critical_path_of(const struct graph *graph, const struct model_work *model);

#endif
