/* The time in which a process's loop runs, without its start-up and tear-down. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_STEADY_H
#define DSTOP_MODEL_ANALYSIS_STAGES_STEADY_H

#include "model/analysis/stages/tally.h"

/* Needs a settled tally. Gives the tally's own span if there is nothing to leave out. */
struct span steady_find(const struct stage_tally *tally);
/* Whether most of the process's GPU work up to `end_ns` comes after the tally's span, so that the
 * ranges are those of start-up. */
bool steady_is_start_up(const struct stage_tally *tally, int64_t end_ns);

#endif
