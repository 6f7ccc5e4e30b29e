/* When each frame of a model began and ended. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_FRAME_TIMES_H
#define DSTOP_MODEL_ANALYSIS_MODELS_FRAME_TIMES_H

#include "model/analysis/results/results.h"
#include "model/analysis/work/workload.h"

/* Sets the model's `each_frame`, `work_runs` and `latency_ns`, from the works that framing_find
 * has numbered. False when memory runs out. */
bool frame_times_find(const struct workload *load, const struct work_list *works,
                      struct model *model);

#endif
