/* A GPU's exact kernel figures, in one walk and with memory only for its streams. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_FIGURES_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_FIGURES_H

#include "model/analysis/results/results.h"

/* Fills in `kernels` to `parallel_ns`, and gives the time from the first work of any kind to the
 * last. False when memory runs out. */
bool figures_find(const struct trace *trace, struct span span, struct gpu_result *result,
                  struct span *active);

#endif
