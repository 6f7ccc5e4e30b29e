/* Finds the calls of a named stage, or the frames of a named model, that took longer than a bound.
 */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_OVERRUN_H
#define DSTOP_MODEL_ANALYSIS_STALLS_OVERRUN_H

#include "model/analysis/results/results.h"
#include "model/analysis/stalls/condition.h"
#include "model/analysis/stalls/stall.h"

struct overrun {
    size_t calls, frames; /* of a stage and of a model with that name, however long they took */
    bool found;
    struct stall stall; /* the longest */
};

/* Of those that end in the span, or are still open. `analysis` may be NULL. Every name that it
 * meets is added to `names`, unless that is NULL. False when memory runs out. */
bool overrun_find(const struct trace *trace, struct span span, const struct analysis *analysis,
                  const struct condition *condition, struct intern *names, struct overrun *overrun);

#endif
