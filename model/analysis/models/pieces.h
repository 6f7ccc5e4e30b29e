/* Cuts the launches of one line of work at its waits, graphs and enqueues, and finds which of the
 * pieces are launched from different places. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_PIECES_H
#define DSTOP_MODEL_ANALYSIS_MODELS_PIECES_H

#include "model/analysis/models/launches.h"

enum {
    /* Fewer kernels say nothing of which network they are. */
    LEAST_KERNELS = 8,
    /* More calls in a row that only their lines tell apart are the layers of one model. */
    MOST_CALLS = 4,
};

struct piece {
    uint32_t first, end; /* launches */
    uint32_t weight;     /* its kernels */
    int64_t busy_ns;
    uint32_t stack;   /* of its graph or enqueue, or else of its first kernel that has one */
    bool is_cut;      /* by an edge of the judged time; once placed, also if its place is unknown */
    bool is_one_call; /* it is a graph, an enqueue or a range that has lost its name */
    bool is_graph;
    uint32_t place;    /* the same for pieces of one call in the user's loop; 0 says nothing */
    bool stands_alone; /* that call does a whole job, and is not just where the piece began */
    /* For the caller. */
    uint32_t from, to;
    uint8_t sort;
};

struct pieces {
    struct piece *items;
    size_t count, capacity;
};

/* Both give false when memory runs out. Free the items either way. */
bool pieces_cut(struct pieces *pieces, const struct workload *load, struct launches *launches);
/* Sets each `place`, and `several` if they differ. */
bool pieces_place(struct pieces *pieces, const struct workload *load,
                  const struct launches *launches, bool *several);

#endif
