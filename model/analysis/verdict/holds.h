/* Reads causes from the graph. Whenever a model's work starts after a gap, the edges that were met
 * last lead back through that gap, and each stretch of it is put down to the edge that spans it. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_HOLDS_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_HOLDS_H

#include "model/analysis/graph/nodes.h"

enum {
    HOLDS_MOST_MODELS = 16 /* only the busiest are asked, and paired */
};

/* One time that a model had no kernel running, and why. */
struct hold {
    const struct work *held;   /* its next work; NULL if there is no instance */
    const struct work *holder; /* the other model's; may be NULL */
    uint32_t model, other;     /* the second may be NO_ID */
    struct span span;
    /* What shows it best: a call or a work. */
    struct slice slice;
    uint32_t lane;
    bool inferred; /* the edge is */
    uint32_t site; /* set only for a cause's typical one */
};

/* The stretches of one cause, each counted for as long as another model ran in it. */
struct hold_tally {
    double firm_ns; /* the model was waiting for another */
    double own_ns;  /* it had nothing to run */
    struct hold typical;
    /* Private. */
    double votes_ns, form_ns, form_count;
};

struct holds {
    struct hold_tally causes[CAUSES];
    double unseen_ns;                                     /* its launch was not recorded */
    double firm_ns[HOLDS_MOST_MODELS][HOLDS_MOST_MODELS]; /* the first waited for the second */
};

/* False when memory runs out. */
bool holds_find(const struct graph *graph, struct holds *holds);
/* The other model's work that ran, or had run last, at the time; or NULL. */
const struct work *holds_other_at(const struct graph *graph, uint32_t model, int64_t time_ns);

#endif
