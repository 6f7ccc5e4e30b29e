/* The lines of the user's code behind the graph's edges. Each function gives a site, or 0 where
 * none was recorded, in time that is linear in the steps. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_CULPRITS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_CULPRITS_H

#include "model/analysis/graph/nodes.h"

enum culprit {
    CULPRIT_NONE,
    /* Of the calls of one kind, the line that has most of their time. */
    CULPRIT_WAIT, /* for one model, before its thread launches another */
    CULPRIT_DEVICE_WAIT,
    CULPRIT_ALLOCATION,
    CULPRIT_PAGEABLE_COPY,
    CULPRIT_BLOCKING_COPY, /* one that the host does not read */
    CULPRIT_DEFAULT_STREAM,
    CULPRIT_EVENT_WAIT,
    /* From sampled stacks: where threads spent most of such time. */
    CULPRIT_HANDOFF, /* waiting for another model's thread */
    CULPRIT_HOST,    /* outside CUDA, and not between the launches of a frame */
    CULPRIT_GIL,     /* running Python, in any thread of the process */
    /* Where a model is launched, which is the model's own `site`. */
    CULPRIT_LAUNCH,
    CULPRIT_EAGER_LAUNCH, /* of the one that makes most launches */
    CULPRITS
};

/* For one model, or with NO_ID for all. Memory that runs out gives 0 too. */
uint32_t culprits_find(const struct graph *graph, enum culprit culprit, uint32_t model);

#endif
