/* Finds the frames that took far longer than usual, and what differed in each. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_STALLS_H
#define DSTOP_MODEL_ANALYSIS_STALLS_STALLS_H

#include "model/analysis/results/results.h"
#include "model/analysis/stalls/stall.h"

/* The trace must be committed. The analysis of the same time gives the models' frames; it may be
 * NULL. In a capture that --when saved, what met the condition is among them. False when memory
 * runs out. Release the result either way. */
bool stalls_find(const struct trace *trace, struct span span, const struct analysis *analysis,
                 struct stalls *stalls);
/* The same for the gaps over a bound. What usually has longer ones keeps its own measure. */
bool stalls_over(const struct trace *trace, struct span span, const struct analysis *analysis,
                 int64_t bound_ns, struct stalls *stalls);
void stalls_release(struct stalls *stalls);
/* Stable words for the report: "collection", "gil", "lock", "core", "gpu", "clock", "work",
 * "input"; NULL for STALL_UNKNOWN. */
const char *stalls_cause_name(enum stall_cause cause);

#endif
