/* How long things would have taken alone: the replay's rule of sharing, run backwards. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_LONE_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_LONE_H

#include "model/analysis/replay/excerpt.h"

/* A stretch of time for which something asked for a share of a pool. */
struct claim {
    struct span span;
    uint32_t pool;
    float demand;
    float lone_ns;   /* out */
    float shared_ns; /* out: how much of the span others were in the pool too */
    float others;    /* out: what they asked for then */
};

struct claims {
    struct claim *items;
    size_t count, capacity;
};

/* Pools are numbered below `pools`. False when memory runs out. */
bool lone_unshare(struct claims *claims, size_t pools);
/* Gives, for the caller to free, a claim for each work of the excerpt, from `first_work` on. */
bool lone_works(const struct graph *graph, struct excerpt excerpt, struct claims *claims);

#endif
