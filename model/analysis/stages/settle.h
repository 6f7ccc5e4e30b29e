/* Sums a tally's shares, and sets every stage's figures. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_SETTLE_H
#define DSTOP_MODEL_ANALYSIS_STAGES_SETTLE_H

#include "model/analysis/stages/tally.h"

/* False when memory runs out. */
bool settle_tally(struct stage_tally *tally);

#endif
