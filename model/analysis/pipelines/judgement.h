/* Judges one path, and puts the finding into words. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_JUDGEMENT_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_JUDGEMENT_H

#include "model/analysis/pipelines/pipeline.h"
#include "model/analysis/pipelines/routes.h"

/* Fills in all but the title, with which `sentence` is still to be begun. False when memory runs
 * out; `threads` is to be freed either way. */
bool judgement_make(const struct route *route, struct pipeline *pipeline);

#endif
