/* Tells a source that keeps a beat from a sleep of a fixed length. They differ in what a faster
 * frame gains: nothing, or the time saved. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_BEAT_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_BEAT_H

#include <stddef.h>

#include "model/base/span.h"

/* `rests` are the waits for input before successive frames. `seen` says that the thread is known
 * to have slept in them. */
bool beat_is_kept(const struct span *rests, size_t count, bool seen);
/* The median distance from the median. It spoils the values, of which there must be one. */
int64_t beat_spread_ns(int64_t *values, size_t count);

#endif
