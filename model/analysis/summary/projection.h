/* Ties GPU work to the ranges that feed it: a name for each stream that a user would recognise, the
 * ranges behind one kernel, and the GPU time behind one range. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_PROJECTION_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_PROJECTION_H

#include "model/trace/correlation.h"

enum {
    FEEDS_DEPTH = 12
};

struct feed {
    char name[96];   /* from NVTX, or else from its ranges; may be empty */
    uint32_t depth;  /* which of feeds_ranges tells its work apart best */
    uint32_t depths; /* how many it has at most; 0 for none */
};

struct launched {
    uint64_t count;
    int64_t sum_ns;
    struct placed first;
};

struct feeds;

struct feeds *feeds_open(const struct trace *trace);
void feeds_close(struct feeds *feeds);
/* Names every stream anew, from a few dozen of its kernels. */
bool feeds_update(struct feeds *feeds);
const struct feed *feeds_of(const struct feeds *feeds, uint32_t stream);
/* frameworks_traits, remembered. */
unsigned feeds_traits(struct feeds *feeds, uint32_t label);
/* The ranges in which the work was launched, outermost first, without frameworks' bookkeeping and
 * without the GStreamer elements upstream of the launching one. */
size_t feeds_ranges(struct feeds *feeds, uint32_t stream, struct slice work,
                    struct placed ranges[FEEDS_DEPTH]);
/* The GPU work that the thread launched in the span. False when that is too much to add up between
 * two frames. */
bool feeds_launched(const struct trace *trace, uint32_t thread, struct span span,
                    struct launched *launched);

#endif
