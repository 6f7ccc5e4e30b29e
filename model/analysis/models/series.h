/* Tells apart the models that one thread runs one after the other in one stream. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_SERIES_H
#define DSTOP_MODEL_ANALYSIS_MODELS_SERIES_H

#include "model/analysis/models/launches.h"

enum {
    SERIES_MOST = 8 /* more kinds of piece than this are one network that was cut up */
};

struct series {
    size_t count;                /* of models, the one with most kernels first; 1 is no division */
    uint64_t signs[SERIES_MOST]; /* the same for the same network in another thread */
    uint8_t *of_work;            /* with several: the model, by position in the list of works */
};

/* With `only_engines`, nothing but enqueues from different sites divides it. `launches` is scratch.
 * False when memory runs out. Free `of_work` either way. */
bool series_find(struct series *series, const struct workload *load, const struct work_list *works,
                 bool only_engines, struct launches *launches);

#endif
