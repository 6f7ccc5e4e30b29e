/* The time in which a lane of turns or jobs is whole. */
#ifndef DSTOP_MODEL_ANALYSIS_HARDWARE_WHOLE_TIME_H
#define DSTOP_MODEL_ANALYSIS_HARDWARE_WHOLE_TIME_H

#include "model/analysis/work/spans.h"
#include "model/trace/trace.h"

/* Fills an empty set with the span, less what the lane says was lost or not recorded. False when
 * memory runs out. */
bool whole_time_find(const struct trace *trace, uint32_t lane, struct span span,
                     struct spans *whole);

/* Whether all of the span, ends included, lies in one piece of the set. */
static inline bool whole_time_holds(const struct spans *whole, struct span span)
{
    size_t at = spans_after(whole, span.from_ns);
    return at < whole->count && whole->items[at].from_ns <= span.from_ns &&
           span.to_ns <= whole->items[at].to_ns;
}

#endif
