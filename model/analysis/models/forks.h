/* Follows events between streams, and finds the helper streams that count with another. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_FORKS_H
#define DSTOP_MODEL_ANALYSIS_MODELS_FORKS_H

#include "model/analysis/work/workload.h"

/* Sets each work's `after_ns` and `line`. False when memory runs out. */
bool forks_follow(struct workload *load);

#endif
