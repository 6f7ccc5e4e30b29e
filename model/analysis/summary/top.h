/* Where the time in a span went: one entry for each kernel, kind of copy, call and range. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_TOP_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_TOP_H

#include "model/trace/correlation.h"

enum top_kind {
    TOP_KERNEL,
    TOP_COPY,
    TOP_CALL,
    TOP_RANGE,
    TOP_KINDS
};

enum top_figure {
    TOP_COUNT,
    TOP_TOTAL, /* clipped to the span */
    /* Of whole lengths. Slices that the recording cut are left out; -1 when all were. */
    TOP_MEDIAN,
    TOP_P99,
    TOP_MAX,
    TOP_FIGURES
};

struct top_entry {
    enum top_kind kind;
    const char *name; /* not yet sanitised */
    int64_t figures[TOP_FIGURES];
    struct placed longest;
};

struct top {
    ARRAY(struct top_entry) entries;
    bool preempted;       /* other contexts' turns were left out of some kernel's length */
    struct intern *names; /* private */
};

/* False when memory runs out. Release the result either way. */
bool top_find(const struct trace *trace, struct span span, struct top *top);
void top_release(struct top *top);
/* Largest first; TOP_FIGURES sorts by name. */
void top_sort(struct top *top, enum top_figure figure);

#endif
