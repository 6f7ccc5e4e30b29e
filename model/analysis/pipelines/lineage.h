/* Matches what comes out of each element with what went in, and so finds what it dropped. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_LINEAGE_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_LINEAGE_H

#include "model/analysis/pipelines/network.h"

/* A way through an element. Those of one input follow each other, from its `first_joint`. */
struct joint {
    uint32_t in, out; /* edges */
    bool merges;      /* other inputs lead to the same output */
    bool followed;    /* the matches can be trusted */
    uint32_t *next;   /* for each passage of `in`: the one of `out` that it became, or NO_ID */
};

struct lineage {
    ARRAY(struct joint) joints;
};

/* Also sets `left` and `dropped` in the passages. False when memory runs out. Close it either way.
 */
bool lineage_open(struct lineage *lineage, struct network *network);
void lineage_close(struct lineage *lineage);

/* The edge's joint after `joint`, which may be NULL for its first; NULL at the end. */
static inline const struct joint *lineage_next(const struct lineage *lineage,
                                               const struct network *network, uint32_t edge,
                                               const struct joint *joint)
{
    size_t at = joint ? (size_t)(joint - lineage->joints.items) + 1
                      : network->edges.items[edge].first_joint;
    return at < lineage->joints.count && lineage->joints.items[at].in == edge
               ? &lineage->joints.items[at]
               : NULL;
}

#endif
