/* Adds to a finding that an engine beside the GPU is full. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_FULL_ENGINE_H
#define DSTOP_MODEL_ANALYSIS_STAGES_FULL_ENGINE_H

#include "model/analysis/results/results.h"
#include "model/analysis/stages/stage.h"

/* `blamed` is the finding's stage, or NULL. */
void full_engine_explain(const struct trace *trace, const struct analysis *analysis,
                         const struct stage *blamed, struct bottleneck *finding);

#endif
