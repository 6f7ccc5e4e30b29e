/* The means of a GPU's counters over a span, or over a kernel. Time that was not sampled, or whose
 * samples were lost, is in no mean. Each answer costs a search, and a step for each sample in it.
 */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_COUNTER_MEANS_H
#define DSTOP_MODEL_ANALYSIS_WORK_COUNTER_MEANS_H

#include "model/analysis/results/results.h"
#include "model/analysis/work/spans.h"

/* One GPU's counters. It is good until the trace next changes. */
struct counter_series {
    const struct trace *trace;
    const struct lane *of[COUNTERS]; /* NULL for one that has no slices */
    int64_t period_ns;               /* of the samples */
};

/* Starts as all zeros. */
struct counter_sums {
    double full_ns[COUNTERS]; /* the share of the peak, times the time */
    int64_t read_ns[COUNTERS];
};

/* By the GPU's `id`. False if it has no samples at all. */
bool counter_means_find(const struct trace *trace, int32_t gpu_id, struct counter_series *lanes);
/* A sample that the span cuts counts in proportion. */
void counter_means_add(const struct counter_series *lanes, struct span span,
                       struct counter_sums *sums);
/* The part of the span that is made of whole samples. It may be empty. */
struct span counter_means_whole(const struct counter_series *lanes, struct span span);
/* Fills an empty set with the time in the span that has a sample of every recorded counter. False
 * when memory runs out. */
bool counter_means_sampled(const struct counter_series *lanes, struct span span,
                           struct spans *sampled);
/* From 0 to 1; negative for a slice that is no reading. */
double counter_means_share(const struct trace *trace, struct slice slice);

/* What the whole GPU did in the span, whoever's work that was. */
struct counter_shares counter_means_over(const struct trace *trace, int32_t gpu_id,
                                         struct span span);

/* Whether a kernel's counters are its own, and if not, why. */
enum attribution {
    ATTRIBUTED,
    ATTRIBUTION_UNSAMPLED,
    ATTRIBUTION_SHORT,  /* no whole sample lies inside it */
    ATTRIBUTION_SHARED, /* other recorded work, or another context's turn, lies in those samples */
};

/* Of a kernel or graph in that stream. With the last two answers, `shares` are the whole GPU's
 * means in its time. */
enum attribution counter_means_of_kernel(const struct trace *trace, uint32_t stream,
                                         struct slice kernel, struct counter_shares *shares);

#endif
