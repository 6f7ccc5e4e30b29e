/* Sets of time: spans in order that neither touch nor overlap. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_SPANS_H
#define DSTOP_MODEL_ANALYSIS_WORK_SPANS_H

#include "model/base/array.h"
#include "model/base/span.h"

/* Starts as all zeros; free(items) ends it. Functions give false when memory runs out. */
struct spans {
    struct span *items;
    size_t count, capacity;
};

/* Spans must come in order of their starts. */
bool spans_add(struct spans *spans, struct span span);
/* Makes a set of a list that was filled in any order. */
void spans_merge(struct spans *list);
/* Adds only what lies within `mask`. */
bool spans_add_within(struct spans *spans, struct span span, const struct spans *mask);
/* Appends what lies in `a` and not in `b`. */
bool spans_subtract(struct spans *result, const struct spans *a, const struct spans *b);
/* The first span that ends after the time, or `count`. */
size_t spans_after(const struct spans *spans, int64_t time_ns);
int64_t spans_length_ns(const struct spans *spans);
int64_t spans_within_ns(const struct spans *spans, struct span span);
int64_t spans_common_ns(const struct spans *a, const struct spans *b);

static inline bool span_holds(struct span span, int64_t time_ns)
{
    return span.from_ns <= time_ns && time_ns < span.to_ns;
}

#endif
