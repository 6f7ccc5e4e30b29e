/* Cuts a model's work into frames, and measures its rate. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_FRAMING_H
#define DSTOP_MODEL_ANALYSIS_MODELS_FRAMING_H

#include "model/analysis/models/launches.h"
#include "model/analysis/results/results.h"

/* Sets `frame` in each of the works, and the model's `frames`, `rate_hz` and `frame_gpu_ns`.
 * `launches` is scratch. False when memory runs out. */
bool framing_find(struct workload *load, const struct work_list *works, struct launches *launches,
                  struct model *model);

#endif
