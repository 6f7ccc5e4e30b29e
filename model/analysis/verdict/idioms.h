/* What the user wrote to make a CUDA call, such as ".cpu()". */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_IDIOMS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_IDIOMS_H

#include "model/analysis/verdict/holds.h"

/* For a hold that a call shows, and that has its site. NULL where the trace does not tell. */
const char *idioms_name(const struct trace *trace, const struct hold *hold);

#endif
