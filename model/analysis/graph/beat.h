/* Tells a source that keeps a beat from a sleep of a fixed length. They differ in what a faster
 * frame gains: nothing, or the time saved. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_BEAT_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_BEAT_H

#include <stddef.h>

#include "model/base/span.h"

/* What else speaks for a beat, in rising order. */
enum beat_sign {
    SIGN_NONE,   /* the GPU is never idle, and its own steady pace looks like a beat */
    SIGN_GAPS,   /* it has time to spare, and the thread makes no calls */
    SIGN_SLEEPS, /* and is seen to sleep */
};

/* `rests` are the waits for input before successive frames. */
bool beat_is_kept(const struct span *rests, size_t count, enum beat_sign sign);
/* The median distance from the median. It spoils the values, of which there must be one. */
int64_t beat_spread_ns(int64_t *values, size_t count);

#endif
