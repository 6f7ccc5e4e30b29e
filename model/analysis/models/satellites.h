/* Finds the pre- and postprocessing that has a stream or a thread of its own, and so looks like a
 * model until its frames are compared with those of the others. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_SATELLITES_H
#define DSTOP_MODEL_ANALYSIS_MODELS_SATELLITES_H

#include "model/analysis/results/results.h"
#include "model/analysis/work/workload.h"

/* Each work's `model` is an index into `models`, which have their frames. Sets `owners` for each:
 * itself if it is a model, the one that it serves, or NO_ID if it serves several. False when memory
 * runs out. */
bool satellites_find(const struct workload *load, const struct model *models, size_t count,
                     uint32_t *owners);

#endif
