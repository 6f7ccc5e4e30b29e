/* The way of one buffer through a pipeline's elements or operators. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_TRAIL_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_TRAIL_H

#include "model/trace/trace.h"

/* From one element into the next. */
struct trail_hop {
    uint32_t from, to;  /* text ids of their names */
    uint32_t thread;    /* that pushed it */
    int64_t pushed_ns;  /* when it left `from` */
    int64_t arrived_ns; /* when it entered `to`, after the pad probes between them */
    /* Where `to` keeps it for a muxer's, an operator's or the application's thread: that thread
     * and when it took it. Otherwise NO_ID. */
    uint32_t taker;
    int64_t taken_ns;
};

enum trail_ending {
    TRAIL_DELIVERED, /* the last hop's `to` is a sink */
    TRAIL_DROPPED,   /* there, or by a probe before it */
    TRAIL_CUT,       /* it was still there when the recording ended */
    TRAIL_UNMATCHED, /* what came out of that element cannot be matched with what went in */
};

struct trail {
    ARRAY(struct trail_hop) hops; /* in order; none if the thread had no buffer */
    bool from_source;             /* the first hop's `from` is a source */
    enum trail_ending ending;
};

/* Follows the buffer that the thread last pushed or took at or before that time, or else its next,
 * back and on. Past a tee it takes the thread's own branch, or else the slowest. Its cost does not
 * grow with the trace. False when memory runs out. free(hops.items) ends it either way. */
bool trail_follow(const struct trace *trace, uint32_t thread, int64_t time_ns, struct trail *trail);

#endif
