/* Finds the thread that another one waits for, as a producer does at a full queue. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_HELD_H
#define DSTOP_MODEL_ANALYSIS_STAGES_HELD_H

#include "model/analysis/stages/tally.h"

/* Starts as {NO_ID}, once for each process. */
struct held_search {
    uint32_t last;     /* the latest answer, which is tried first */
    uint32_t searches; /* through all threads, so far */
};

/* A thread with ranges, of the process, its parent or a child, or NO_ID. `fills` says that ranges
 * fill the thread, so that any wait of its lies inside one. */
uint32_t held_find(const struct stage_tally *tally, uint32_t thread, bool fills,
                   struct held_search *search);

#endif
