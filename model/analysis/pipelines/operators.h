/* Finds the Holoscan operator that keeps a silent path from moving. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_OPERATORS_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_OPERATORS_H

#include "model/analysis/pipelines/routes.h"

struct hung_operator {
    uint32_t node;         /* or NO_ID */
    uint32_t thread, site; /* or NO_ID, 0 */
};

/* Nothing has come out of the path in this span, which lasts until the network's end. */
struct hung_operator operators_find_hung(const struct route *route, struct span silent);

#endif
