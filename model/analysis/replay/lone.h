/* How long things would have taken alone: the replay's rule of sharing, run backwards. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_LONE_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_LONE_H

#include "model/analysis/replay/claim.h"
#include "model/analysis/replay/excerpt.h"

/* What a work asks of the GPU when it runs alone, where the counters tell; else UNMEASURED. */
struct lone_needs {
    float sms, memory;
};

/* For each work of an excerpt, from `first_work` on. Starts as all zeros. */
struct lone_works {
    struct claims claims;
    struct lone_needs *needs; /* NULL without counters */
};

/* Pools are numbered below `pools`. False when memory runs out. */
bool lone_unshare(struct claims *claims, size_t pools);
/* False when memory runs out. Release the result either way. */
bool lone_works(const struct graph *graph, struct excerpt excerpt, struct lone_works *lone);
void lone_release(struct lone_works *lone);

#endif
