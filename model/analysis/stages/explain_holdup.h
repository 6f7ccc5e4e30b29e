/* Puts what holds the threads back into words. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_EXPLAIN_HOLDUP_H
#define DSTOP_MODEL_ANALYSIS_STAGES_EXPLAIN_HOLDUP_H

#include "model/analysis/stages/stage.h"
#include "model/analysis/threads/holdup.h"

/* The holdup must have a culprit. The bottleneck names no stage. */
void explain_holdup(const struct trace *trace, const struct holdup *holdup,
                    struct bottleneck *bottleneck);
/* Gives a bottleneck that was found otherwise the culprit's thread and line. */
void explain_holdup_site(const struct trace *trace, const struct holdup *holdup,
                         struct bottleneck *bottleneck);

#endif
