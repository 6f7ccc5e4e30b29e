/* A model's work as the sequence in which it was launched. All that one graph launch or one enqueue
 * brought is a single launch, in whatever order its branches then ran. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_LAUNCHES_H
#define DSTOP_MODEL_ANALYSIS_MODELS_LAUNCHES_H

#include "model/analysis/work/workload.h"

/* An interpreter can take this long from one launch to the next. */
#define LONGEST_STEP_NS MS_NS

enum {
    /* So many kernels in a frame are a network, whatever runs beside it. ResNet-18 has more even
     * when its layers are fused, and resizing or NMS has fewer. */
    NETWORK_KERNELS = 24,
    /* Fewer turns that are not exactly alike may be evenly spaced by chance. */
    BEYOND_CHANCE = 8,
};

struct submission {
    struct span call; /* with no record of it, the start of its work */
    struct span run;  /* from its first work's start to its last one's end */
    int64_t busy_ns;  /* the sum of its kernels */
    uint64_t sign;    /* the same for launches of the same kernels, whatever their grids */
    uint32_t id;      /* in order of start: what `of_work` holds */
    uint32_t thread, line, path;
    uint32_t stack; /* the first that was recorded, or 0 */
    uint32_t works, kernels;
    uint32_t stretch;     /* of the judged time */
    uint8_t entered;      /* as in its first work */
    uint8_t direction;    /* enum copy_direction, of a lone copy */
    bool copies_a_number; /* a lone copy of a scalar or two */
    bool is_batch;        /* a graph or an enqueue */
    bool is_graph;
    bool after_wait; /* set by launches_find_waits */
};

/* Starts as all zeros. One serves every model in turn, as fresh memory costs more than filling it.
 */
struct launches {
    struct submission *items;
    size_t count, capacity;
    ARRAY(uint32_t) of_work; /* by position in the list of works */
};

/* False when memory runs out. */
bool launches_list(struct launches *launches, const struct workload *load,
                   const struct work_list *works);
void launches_close(struct launches *launches);
/* Marks each launch whose thread waited for the GPU since the one before it in the array, or took
 * over from another thread. With no record of calls, a copy to the host stands for a wait. */
void launches_find_waits(const struct workload *load, struct submission *items, size_t count);
/* Finds the sign that has most GPU time, in which a long run between two waits counts for more than
 * many short ones. False when memory runs out. */
bool launches_heaviest(const struct submission *items, size_t count, uint64_t *sign);

/* A graph whose nodes were not recorded is taken for a network. */
static inline uint32_t launches_kernels(const struct label *label)
{
    return label->kind == SLICE_GRAPH ? NETWORK_KERNELS
                                      : kinds_slice_is(label->kind, SLICE_COMPUTES);
}

/* Spreads a number's bits, so that sums of these tell sets apart. */
static inline uint64_t launches_mix(uint64_t value)
{
    value = (value + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return (value ^ value >> 29) * UINT64_C(0xBF58476D1CE4E5B9);
}

#endif
