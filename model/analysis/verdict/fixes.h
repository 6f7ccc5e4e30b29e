/* What to do about each cause. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_FIXES_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_FIXES_H

#include "model/analysis/results/results.h"
#include "model/naming/frameworks.h"

/* With FRAMEWORK_NONE, the fix in CUDA's terms. Otherwise the framework's own setting, or NULL. */
const char *fixes_for(enum cause_id id, enum framework framework);

#endif
