/* The branches of a graph launch or an enqueue count with the stream that it was launched into. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_BATCHES_H
#define DSTOP_MODEL_ANALYSIS_MODELS_BATCHES_H

#include "model/analysis/work/workload.h"

/* Sets `line` in each work of a batch. False when memory runs out. */
bool batches_unite(struct workload *load);

#endif
