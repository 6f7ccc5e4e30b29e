/* What a model does in a usual frame. A job that runs in its stream now and then, such as a
 * training step, can outweigh all its frames, and must not give it its name, thread or line. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_USUAL_H
#define DSTOP_MODEL_ANALYSIS_MODELS_USUAL_H

#include "model/analysis/models/strands.h"

/* Appends the works to `usual`, but for those of the rare frames that are far heavier than the
 * rest. `frames` is as framing_find counted them. False when memory runs out. */
bool usual_list_works(const struct workload *load, const struct work_list *works, size_t frames,
                      struct work_list *usual);
/* `busiest`, unless its thread has no kernel in those frames: then the strand of their longest. */
const struct strand *usual_strand(const struct strands *strands, const struct work_list *usual,
                                  const struct strand *busiest);

#endif
