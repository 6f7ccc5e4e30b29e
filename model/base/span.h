/* Time: signed 64-bit nanoseconds, and half-open stretches of it. */
#ifndef DSTOP_MODEL_BASE_SPAN_H
#define DSTOP_MODEL_BASE_SPAN_H

#include <stdbool.h>
#include <stdint.h>

/* Every time in a trace lies between these, so that no difference of two overflows. */
#define TIME_MIN (-(INT64_C(1) << 60))
#define TIME_MAX (INT64_C(1) << 62)
#define US_NS INT64_C(1000)
#define MS_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

struct span {
    int64_t from_ns, to_ns;
};

#define SPAN_ALL ((struct span){TIME_MIN, TIME_MAX})

static inline int64_t min_ns(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_ns(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Zero for a span that ends before it begins. */
static inline int64_t span_length_ns(struct span span)
{
    return span.to_ns > span.from_ns ? span.to_ns - span.from_ns : 0;
}

static inline struct span span_clip(struct span a, struct span b)
{
    return (struct span){max_ns(a.from_ns, b.from_ns), min_ns(a.to_ns, b.to_ns)};
}

/* What span_hull starts from. */
#define SPAN_NONE ((struct span){TIME_MAX, TIME_MIN})

static inline struct span span_hull(struct span a, struct span b)
{
    return (struct span){min_ns(a.from_ns, b.from_ns), max_ns(a.to_ns, b.to_ns)};
}

#endif
