/* A stretch of time for which something asked for a share of a pool. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_CLAIM_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_CLAIM_H

#include <stddef.h>

#include "model/base/span.h"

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

#endif
