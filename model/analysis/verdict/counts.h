/* How many kernels and ranges each process has in a span. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_COUNTS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_COUNTS_H

#include "model/analysis/results/results.h"

/* UNMEASURED where that source was not recorded. */
struct counts {
    int64_t kernels, ranges;
};

struct counts counts_of(const struct trace *trace, uint32_t process, struct span span);

#endif
