/* A model's launches while they are cut into frames. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_CUTTING_H
#define DSTOP_MODEL_ANALYSIS_MODELS_CUTTING_H

#include "model/analysis/models/launches.h"

struct frame {
    uint32_t first, end; /* positions among the main launches */
    int64_t period_ns;   /* on the GPU, until the next one begins; 0 if that is not known */
};

struct cutting {
    const struct workload *load;
    struct launches *all; /* the main ones, and after them the others; each in order */
    size_t main;
    bool may_start_up; /* the recording may hold the start of the program */
    int64_t alive_ns;  /* the judged time in which its process ran */
    ARRAY(struct frame) frames;
};

static inline uint64_t cutting_works(const struct cutting *cutting, struct frame frame)
{
    uint64_t works = 0;
    for (uint32_t at = frame.first; at < frame.end; at++)
        works += cutting->all->items[at].works;
    return works;
}

#endif
