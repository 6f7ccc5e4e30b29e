/* What the counters say that each work of an excerpt used. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_METERED_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_METERED_H

#include "model/analysis/replay/claim.h"
#include "model/analysis/replay/excerpt.h"

/* Of one counter, as shares of its peak over the work's time. Negative where it was not sampled. */
struct metered_use {
    float own;   /* the work's part */
    float level; /* the whole GPU's */
};

struct metered_work {
    struct metered_use sms, memory;
};

/* Gives, for the caller to free, one for each claim, whose demands must be those of the grids; or
 * NULL where the counters say nothing. False when memory runs out. */
bool metered_find(const struct graph *graph, const struct claims *claims,
                  struct metered_work **works);

#endif
