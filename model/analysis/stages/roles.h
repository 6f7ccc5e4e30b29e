/* Says what a slice is to the sweep, and which stage it belongs to. Names are worked out once for
 * each stem, so a slice costs one look-up. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_ROLES_H
#define DSTOP_MODEL_ANALYSIS_STAGES_ROLES_H

#include "model/analysis/stages/tally.h"

enum role_kind {
    ROLE_NONE,
    ROLE_RANGE,
    ROLE_ELEMENT, /* or a probe */
    ROLE_WAIT,
    ROLE_CLOCK_WAIT,
    ROLE_TRANSIT,
    ROLE_CALL,
    ROLE_BLOCKING_CALL,
};

struct role {
    enum role_kind kind;
    enum tally_side side;
    unsigned traits; /* enum range_trait */
    bool is_span, unnamed, cut_start, cut_end;
    /* Private. */
    uint32_t stage;
};

/* Starts as all zeros. */
struct roles {
    struct intern *keys, *names;
    ARRAY(struct role) items;
    struct {
        uint64_t key;
        uint32_t item; /* plus one */
    } recent[256];
};

/* Good until the next call. NULL when memory runs out. */
struct role *roles_of(struct roles *roles, const struct trace *trace, struct slice slice);
/* Finds the role's stage, or adds it to the tally. NO_ID when memory runs out. */
uint32_t roles_stage(struct roles *roles, struct stage_tally *tally, struct role *role,
                     struct slice slice);
void roles_release(struct roles *roles);

#endif
