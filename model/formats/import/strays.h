/* Finds the few times in a file that are in another clock, so that they do not set its scale. */
#ifndef DSTOP_MODEL_FORMATS_IMPORT_STRAYS_H
#define DSTOP_MODEL_FORMATS_IMPORT_STRAYS_H

#include <stddef.h>

#include "model/base/span.h"

enum {
    STRAYS_CLUSTERS = 64
};

/* Starts as zeros. */
struct strays {
    struct span session; /* when the file says that it was recorded; empty if it does not say */
    struct time_cluster {
        struct span span;
        uint64_t count;
    } clusters[STRAYS_CLUSTERS];
    size_t count, latest;
};

void strays_add(struct strays *strays, int64_t time_ns);
/* The times that are to be believed. SPAN_ALL if none is astray. */
struct span strays_believed(const struct strays *strays);

#endif
