/* Chooses the part of the graph that is replayed: whole frames from the middle of the time in which
 * every model runs, and few enough of them that all replays together stay cheap. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_EXCERPT_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_EXCERPT_H

#include "model/analysis/graph/nodes.h"

enum {
    /* Fewer frames of a model give no rate that a replay could be held against. */
    EXCERPT_FEWEST_FRAMES = 2
};

struct excerpt {
    struct span span;
    uint32_t first_work, end_work; /* those that can have been launched in it */
};

/* Positions in an actor's steps. The step at `end` would begin the next lap. */
struct lap {
    size_t first, end;
    int64_t length_ns;
    bool whole; /* it begins and ends with a frame; otherwise it is just the steps in the span */
};

/* `most_works` is passed only so far as a slow model needs. */
struct excerpt excerpt_choose(const struct graph *graph, const struct gpu_result *result,
                              size_t most_works);
struct lap excerpt_lap(const struct graph *graph, const struct actor *actor, struct span span);

#endif
