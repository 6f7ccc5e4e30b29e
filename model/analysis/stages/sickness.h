/* Brings the bottlenecks into line with the health of the paths. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_SICKNESS_H
#define DSTOP_MODEL_ANALYSIS_STAGES_SICKNESS_H

#include "model/analysis/pipelines/pipeline.h"
#include "model/analysis/stages/limit.h"

/* The process's worst path, if that is stuck, drops frames or falls behind; or NULL. With NO_ID, of
 * any process. */
const struct pipeline *sickness_worst(const struct pipelines *pipelines, uint32_t process);
/* Gives a limiting source the rate of its frames, which its thread's beat may not show. */
void sickness_time_source(const struct pipelines *pipelines, const struct stage_tally *tally,
                          struct limit *limit);
/* Replaces a finding that the path refutes. */
void sickness_explain(const struct trace *trace, const struct pipeline *path,
                      struct bottleneck *finding);

#endif
