/* The models of one GPU: named for the user, and each with its work and its busy time. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_LINEUP_H
#define DSTOP_MODEL_ANALYSIS_MODELS_LINEUP_H

#include "model/analysis/results/results.h"
#include "model/analysis/results/texts.h"
#include "model/analysis/work/workload.h"

struct model_work {
    struct work_list works; /* copies too */
    struct spans busy;
    struct span present; /* from its first launch of a kernel to its last kernel's end */
    uint32_t stream;     /* the busiest */
    uint32_t thread;     /* that launched most of it, or NO_ID */
    uint32_t site;       /* as in the result */
    uint32_t stack;      /* of its heaviest launches, or 0 */
    bool has_parts;      /* its pre- or postprocessing, or its layers, were counted with it */
    bool has_helpers;    /* so were other streams */
};

/* In the order of the result's models. */
struct lineup {
    struct model_work *items;
    size_t count;
};

/* Groups the work, sets each work's `model` and fills in the result's models. `matched` has one
 * entry for each of the options' models. False when memory runs out. Close it either way. */
bool lineup_open(struct lineup *lineup, struct workload *load,
                 const struct analysis_options *options, bool *matched, struct texts *texts,
                 struct gpu_result *result);
void lineup_close(struct lineup *lineup);

#endif
