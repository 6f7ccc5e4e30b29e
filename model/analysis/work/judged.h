/* The time in which a GPU can be judged: every traced process that uses it is known there. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_JUDGED_H
#define DSTOP_MODEL_ANALYSIS_WORK_JUDGED_H

#include "model/analysis/work/spans.h"
#include "model/trace/trace.h"

struct judged {
    struct spans spans;
    bool mostly_lost; /* more was left out for lost records than is known */
    bool sampled;     /* there was more work than the limit, so stretches stand for the whole */
};

/* `active` runs from the GPU's first work to its last. False when memory runs out; free
 * spans.items either way. */
bool judged_find(const struct trace *trace, uint32_t gpu, struct span span, struct span active,
                 size_t work_limit, struct judged *judged);

#endif
