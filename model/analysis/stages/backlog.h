/* Whether buffers pile up at an element. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_BACKLOG_H
#define DSTOP_MODEL_ANALYSIS_STAGES_BACKLOG_H

#include "model/analysis/stages/tally.h"

/* Sets every element's `backlog`. Needs the stages' sums. */
void backlog_find(struct stage_tally *tally);
/* Whether an element's own thread is seen to wait for input: in most of its turns. */
bool backlog_waits_for_input(const struct tally_stage *stage);

#endif
