/* Finds the line of the user's code that launches each model. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_ORIGINS_H
#define DSTOP_MODEL_ANALYSIS_MODELS_ORIGINS_H

#include "model/analysis/work/workload.h"

struct launch_origin {
    uint32_t site;  /* or 0 */
    uint32_t stack; /* of its heaviest launches, which passes through the site */
};

/* Fills in one, all zeros at first, for each list of works, whose frames are known. False when
 * memory runs out. */
bool origins_find(const struct workload *load, const struct work_list *works, size_t count,
                  struct launch_origin *origins);

#endif
