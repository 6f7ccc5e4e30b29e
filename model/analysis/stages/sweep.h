/* Fills a tally in one pass over its process's threads. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_SWEEP_H
#define DSTOP_MODEL_ANALYSIS_STAGES_SWEEP_H

#include "model/analysis/stages/roles.h"

/* A second sweep of a cleared tally needs the roles of the first. False when memory runs out. */
bool sweep_process(struct stage_tally *tally, struct roles *roles);

#endif
