/* What the counters say of a GPU: their means, which resource is full, and the part that can be
 * put down to one model or kernel. They count every process on the GPU. */
#ifndef DSTOP_MODEL_ANALYSIS_HARDWARE_SATURATION_H
#define DSTOP_MODEL_ANALYSIS_HARDWARE_SATURATION_H

#include "model/analysis/work/counter_means.h"
#include "model/analysis/work/workload.h"

/* SMs that are active for more of the time than this, with no recorded work, are someone else's. */
#define SATURATION_OUTSIDE 0.02

/* Whether some resource is full, also where it is not known which. */
bool saturation_is_full(const struct counter_figures *figures);
/* Over the span, with no regard to kernels. False when memory runs out. */
bool saturation_of_span(const struct trace *trace, int32_t gpu_id, struct span span,
                        struct counter_figures *figures);
/* Fills in the counters of the result, its models and its kernels, which must be there, and sets
 * `is_metered`. False when memory runs out. */
bool saturation_measure(struct workload *load, struct gpu_result *result);

#endif
