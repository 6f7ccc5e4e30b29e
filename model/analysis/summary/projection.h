/* Ties GPU work to the ranges that feed it: a name for each stream that a user would recognise, the
 * ranges behind one kernel, and the GPU time behind one range. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_PROJECTION_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_PROJECTION_H

#include "model/trace/correlation.h"

enum {
    PROJECTION_DEPTH = 12
};

struct stream_caption {
    char name[96];   /* from NVTX, or else from its ranges; may be empty */
    uint32_t depth;  /* which of projection_ranges tells its work apart best */
    uint32_t depths; /* how many it has at most; 0 for none */
};

struct launched_work {
    uint64_t count;
    int64_t sum_ns;
    struct placed first;
};

struct projection;

struct projection *projection_open(const struct trace *trace);
void projection_close(struct projection *projection);
/* Names every stream anew, from a few dozen of its kernels. */
bool projection_update(struct projection *projection);
const struct stream_caption *projection_of_stream(const struct projection *projection,
                                                  uint32_t stream);
/* frameworks_traits, remembered. */
unsigned projection_traits(struct projection *projection, uint32_t label);
/* The ranges in which the work was launched, outermost first, without frameworks' bookkeeping and
 * without the GStreamer elements upstream of the launching one. */
size_t projection_ranges(struct projection *projection, uint32_t stream, struct slice work,
                         struct placed ranges[PROJECTION_DEPTH]);
/* The GPU work that the thread launched in the span. False when that is too much to add up between
 * two frames. */
bool projection_launched(const struct trace *trace, uint32_t thread, struct span span,
                         struct launched_work *launched);

#endif
