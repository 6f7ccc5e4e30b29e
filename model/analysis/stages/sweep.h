/* Fills a tally in one pass over its process's threads. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_SWEEP_H
#define DSTOP_MODEL_ANALYSIS_STAGES_SWEEP_H

#include "model/analysis/stages/tally.h"

/* False when memory runs out. */
bool sweep_process(struct stage_tally *tally);

#endif
