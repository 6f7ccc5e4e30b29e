/* Finds where a sequence of launches begins to repeat itself. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_TURNS_H
#define DSTOP_MODEL_ANALYSIS_MODELS_TURNS_H

#include "model/analysis/models/launches.h"

enum {
    /* No network has more layers of NETWORK_KERNELS each. Fewer turns in a row that nothing marks
     * may be those of one frame. */
    MOST_LAYERS = 128
};

struct turns {
    uint32_t *items; /* the position at which each turn begins; none if nothing repeats */
    size_t count, capacity;
    bool are_marked; /* by a wait, a range, a graph or a pause, and not by their kernels alone */
    bool are_ended;  /* by one of the first three */
};

/* The launches must know their waits. False when memory runs out; free the items either way. */
bool turns_find(struct turns *turns, const struct workload *load, const struct submission *launches,
                size_t count);
/* How well a frame could begin with `launch`, and then how long the pause before it is. */
int turns_rank(const struct submission *before, const struct submission *launch);
int64_t turns_pause_ns(const struct submission *before, const struct submission *launch);

#endif
