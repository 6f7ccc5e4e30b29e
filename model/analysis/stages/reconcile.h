/* Joins the two ways to a bottleneck: by the stages, and by following the threads' waits. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_RECONCILE_H
#define DSTOP_MODEL_ANALYSIS_STAGES_RECONCILE_H

#include "model/analysis/stages/limit.h"
#include "model/analysis/threads/holdup.h"

/* `finding` is what the limit gave. It gains a line, or gives way to the holdup; the limit's reason
 * then follows. */
void reconcile_stages(const struct stage_tally *tally, const struct holdup *holdup,
                      struct limit *limit, struct bottleneck *finding);
/* The same for the whole trace, where no stage has been named. The analysis may be NULL. */
void reconcile_whole(const struct trace *trace, const struct analysis *analysis,
                     const struct holdup *holdup, struct bottleneck *finding);

#endif
