/* Which model of one file is which of the other. Mending a program changes the streams, threads
 * and pids that models are named by, so most are known again by the kernels that they run. */
#ifndef DSTOP_MODEL_ANALYSIS_DIFF_MATCHING_H
#define DSTOP_MODEL_ANALYSIS_DIFF_MATCHING_H

#include "model/analysis/diff/profile.h"

/* For each model before, the index of the same model after, or NO_ID. */
struct matching {
    uint32_t partners[PROFILE_MOST_MODELS];
};

struct matching matching_find(const struct profile *before, const struct profile *after);

#endif
