/* Whether buffers pile up at an element. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_BACKLOG_H
#define DSTOP_MODEL_ANALYSIS_STAGES_BACKLOG_H

#include "model/analysis/stages/tally.h"

/* Needs the stages' sums. */
enum tally_backlog backlog_find(const struct stage_tally *tally, uint32_t stage);

#endif
