/* Work with the same ranges, stream and thread always belongs to one model, so grouping deals in
 * these few strands and not in the many works. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_STRANDS_H
#define DSTOP_MODEL_ANALYSIS_MODELS_STRANDS_H

#include "model/analysis/results/results.h"
#include "model/analysis/work/workload.h"

struct strand_sum {
    int64_t busy_ns;
    uint64_t kernels;
    uint64_t waits;       /* the times that its thread waited for it before launching more */
    uint64_t host_copies; /* to or from the host */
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
    uint32_t seats[SEATS];
    struct strand_sum sum;
    uint64_t key;   /* scratch, to sort by */
    uint32_t group; /* or NO_ID */
    bool starts_up; /* it is warm-up or tear-down, and so part of no model */
};

/* A model before it has its name. */
struct group {
    enum grouping grouping;
    const char *name; /* a range's, or the user's; else NULL */
    const struct strand *busiest;
    bool has_parts; /* smaller ranges that launch work were counted with it */
};

struct strands {
    const struct workload *load;
    ARRAY(struct strand) all;
    ARRAY(struct group) groups;
};

/* Leaves each work's strand in its `model`. False when memory runs out. Close it either way. */
bool strands_open(struct strands *strands, struct workload *load);
void strands_close(struct strands *strands);
void strands_add_sum(struct strand_sum *total, const struct strand_sum *part);
/* Gives each strand that has no group to the group that owns its line, if there is one. */
bool strands_adopt(struct strands *strands);

#endif
