/* The candidates for models at one depth of the ranges, and the rules that strike some of them
 * out. The rules look at shape and size only, never at a name. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_PARTS_H
#define DSTOP_MODEL_ANALYSIS_MODELS_PARTS_H

#include "model/analysis/models/strands.h"

/* A run of an array of strands that each function here may reorder. */
struct strand_set {
    struct strand **items;
    size_t count;
};

struct part {
    struct strand_set set;
    const struct strand *busiest;
    struct strand_sum sum;
    enum grouping grouping;
    uint32_t path; /* with GROUPED_BY_RANGE */
    bool kept;
    /* Of the ranges that follow each other in one thread and stream, which the largest leads. */
    struct part *leader;
    unsigned members, survivors, awaited;
    int64_t unranged_ns;
    struct {
        const char *shape;
        uint32_t count, lowest, highest;
    } numbered; /* those of them whose names differ only in a number */
};

struct parts {
    struct part *items; /* the kept ones, busiest first */
    size_t count, capacity;
    bool has_stages;       /* a range that is more than a sliver was struck out */
    struct strand **spare; /* private */
};

/* Divides the strands below `path`. `strict` is for the inside of what is a model already, where
 * only work that has a stream of its own stands apart. False when memory runs out; release the
 * parts either way. */
bool parts_find(const struct strands *strands, struct strand_set set, uint32_t path, bool strict,
                struct parts *parts);
void parts_release(struct parts *parts);
/* Appends one part for each `key` of the strands, busiest first. */
bool parts_by_key(struct strand_set set, enum grouping grouping, struct parts *parts);

#endif
