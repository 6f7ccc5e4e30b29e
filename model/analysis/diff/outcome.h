/* How much faster one GPU's models have become, beside what was predicted from the first file. */
#ifndef DSTOP_MODEL_ANALYSIS_DIFF_OUTCOME_H
#define DSTOP_MODEL_ANALYSIS_DIFF_OUTCOME_H

#include "model/analysis/diff/matching.h"

struct outcome {
    int32_t gpu; /* its id in the first file */
    /* Geometric means over the models: as recorded, and with each file's slowdown taken out. The
     * second is UNMEASURED unless both slowdowns are known. */
    double traced_speedup, untraced_speedup;
    /* For the change that was made, or else for the best one; NULL if nothing was predicted. */
    const struct profile_change *change;
    bool made;  /* the files show that this change was made */
    bool mixed; /* and that another one was too */
};

/* False unless each of that GPU's models that has a rate in one file has one in the other. */
bool outcome_find(struct outcome *outcome, const struct profile *before,
                  const struct profile *after, const struct matching *matching, int32_t gpu);
/* What to hold against a prediction, which is for the untraced program. */
double outcome_speedup(const struct outcome *outcome);
/* Of one with a change: negative below the predicted range, 0 inside it, and positive above. */
int outcome_miss(const struct outcome *outcome);

#endif
