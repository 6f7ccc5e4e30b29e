/* Finds where one network ends and the next begins, in a piece that has no wait between them. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_SEAMS_H
#define DSTOP_MODEL_ANALYSIS_MODELS_SEAMS_H

#include "model/analysis/models/pieces.h"

/* Cuts the pieces again there. False when memory runs out. */
bool seams_cut(struct pieces *pieces, const struct trace *trace, const struct launches *launches);

#endif
