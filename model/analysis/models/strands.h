/* Work with the same ranges, stream and thread always belongs to one model, so grouping deals in
 * these few strands and not in the many works. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_STRANDS_H
#define DSTOP_MODEL_ANALYSIS_MODELS_STRANDS_H

#include "model/analysis/models/launches.h"
#include "model/analysis/results/results.h"

struct strand_sum {
    int64_t busy_ns;
    uint64_t kernels;
    uint64_t waits;       /* the times that its thread waited for it before launching more */
    uint64_t host_copies; /* to or from the host */
    uint32_t variety;     /* different kernels in one strand, up to NETWORK_KERNELS */
    struct span present;
};

/* Where a strand runs. Each kind of seat is numbered from 0, below the count of strands. */
enum seat {
    SEAT_STREAM_THREAD,
    SEAT_LINE_THREAD,
    SEAT_LINE,
    SEAT_THREAD,
    SEATS
};

struct strand {
    uint32_t process, path, line, stream, thread;
    uint32_t chosen; /* the --model that names its site, or NO_ID */
    uint32_t seats[SEATS];
    struct strand_sum sum;
    uint32_t labels[NETWORK_KERNELS]; /* those that `variety` counts */
    uint64_t key;                     /* scratch, to sort by */
    uint32_t group;                   /* or NO_ID */
    bool is_alone;                    /* scratch: its part is the only one in its process */
    bool starts_up;                   /* it is warm-up or tear-down, and so part of no model */
};

/* A model before it has its name. */
struct group {
    enum grouping grouping;
    const char *name; /* a range's, or the user's; else NULL */
    const struct strand *busiest;
    bool has_parts;   /* its pre- or postprocessing, or its layers, were counted with it */
    bool is_bracket;  /* its range counts frames, and does not say what is in them */
    uint32_t ordinal; /* with GROUPED_BY_WAIT, from 1 */
};

/* What dividing a set of strands notes of a seat. It is all zeros in between. */
struct seat_use {
    struct part *owner;
    int64_t unranged_ns;
    bool is_ranged, is_taken;
    int64_t line_ns;              /* of a thread: its time in the line at hand */
    const struct part *shared[2]; /* of a thread: the busiest lines that it feeds with others */
};

struct strands {
    const struct workload *load;
    ARRAY(struct strand) all;
    ARRAY(struct group) groups;
    struct seat_use *uses; /* SEATS for each strand */
};

/* Takes each work's `model` for `chosen`, and leaves its strand there. False when memory runs out.
 * Close it either way. */
bool strands_open(struct strands *strands, struct workload *load);
void strands_close(struct strands *strands);
void strands_add_sum(struct strand_sum *total, const struct strand_sum *part);
/* Gives each strand that has no group to the group that owns its line, if there is one. */
bool strands_adopt(struct strands *strands);

static inline struct seat_use *strands_use(const struct strands *strands,
                                           const struct strand *strand, enum seat seat)
{
    return &strands->uses[(size_t)strand->seats[seat] * SEATS + seat];
}

#endif
