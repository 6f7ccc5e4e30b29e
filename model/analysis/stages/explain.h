/* Puts a limit into words. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_EXPLAIN_H
#define DSTOP_MODEL_ANALYSIS_STAGES_EXPLAIN_H

#include "model/analysis/stages/limit.h"

/* The bottleneck's `stage` is the tally's index. */
void explain_limit(const struct stage_tally *tally, const struct limit *limit,
                   struct bottleneck *bottleneck);
/* Adds to the evidence which time the rates are of, if that is much less than `whole`. */
void explain_steady(const struct stage_tally *tally, struct span whole,
                    struct bottleneck *bottleneck);
/* The finding where no process has stages. The analysis may be NULL. */
void explain_no_stages(const struct analysis *analysis, struct bottleneck *bottleneck);

#endif
