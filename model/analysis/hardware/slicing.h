/* Measures time-slicing from residency: who held the GPU, and how often that changed. A holder may
 * have been idle, so nothing here is busy time. */
#ifndef DSTOP_MODEL_ANALYSIS_HARDWARE_SLICING_H
#define DSTOP_MODEL_ANALYSIS_HARDWARE_SLICING_H

#include "model/analysis/results/results.h"
#include "model/analysis/results/texts.h"

/* Leaves `known_ns` 0 where residency was not recorded. False when memory runs out. Free the
 * holders either way. */
bool slicing_measure(const struct trace *trace, struct span span, struct texts *texts,
                     struct slicing *slicing);

#endif
