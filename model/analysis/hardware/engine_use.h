/* How busy each engine beside the GPU was, from its jobs, and who gave it those. */
#ifndef DSTOP_MODEL_ANALYSIS_HARDWARE_ENGINE_USE_H
#define DSTOP_MODEL_ANALYSIS_HARDWARE_ENGINE_USE_H

#include "model/analysis/results/results.h"
#include "model/analysis/results/texts.h"

/* The meter's lane if it is one of jobs; else NO_ID. */
uint32_t engine_use_lane(const struct trace *trace, uint32_t meter);
/* Fills in only `known_ns` and `busy_share`. False when memory runs out. */
bool engine_use_busy(const struct trace *trace, uint32_t lane, struct span span,
                     struct engine_figures *use);
/* Appends each engine, in the order of the meters. False when memory runs out. Release the list
 * either way. */
bool engine_use_measure(const struct trace *trace, struct span span, struct texts *texts,
                        struct engine_uses *uses);
void engine_use_release(struct engine_uses *uses);

#endif
