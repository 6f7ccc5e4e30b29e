/* What the slices of LANE_BUFFERS say. The label of each names a link from one element or operator
 * to the next, in its arguments. The arg of a buffer's slice is its key. */
#ifndef DSTOP_MODEL_TRACE_LINKS_H
#define DSTOP_MODEL_TRACE_LINKS_H

#include "model/trace/trace.h"

struct link_end {
    int64_t id; /* with the name, it tells the element from all others of its process */
    uint32_t name, factory, pad; /* text ids */
    uint32_t unused;             /* 0: it is hashed whole */
};

/* What SLICE_LINK found. Captures store these numbers. */
enum link_state {
    LINK_PLAYING = 0,
    LINK_STOPPED = 1, /* paused, or not yet started */
    LINK_ENDED = 2,   /* its stream has ended */
    /* Playing, but nothing has lately been taken from it; and the operator at that end is at work.
     */
    LINK_IN_FROM = 3,
    LINK_IN_TO = 4,
};

struct element_link {
    struct link_end from, to;
    uint32_t media; /* text id: "video/x-raw"; 0 when unknown */
    uint32_t bin;   /* text id: the outermost bin around `from`, below the pipeline; or 0 */
};

/* A key has its top bit set, a hash of the buffer's timestamp and a short one of its memory. With
 * no timestamp it is a long hash of the memory; and 0 stands for the oldest buffer that is waiting.
 */
enum {
    LINK_MEMORY_BITS = 12,
    /* The arg of SLICE_LEVEL has the buffers held above the thousandths of the queue's limit. */
    LINK_FILL_BITS = 10
};

#define LINK_NO_STAMP UINT64_MAX

/* For a label's `arguments`. */
uint32_t links_add(struct trace *trace, const struct element_link *link);
/* What a damaged label lacks is 0. */
struct element_link links_read(const struct trace *trace, const struct label *label);
uint32_t links_key(uint64_t stamp, uint64_t memory);

/* 0 for none. */
static inline uint32_t links_stamp(uint32_t key)
{
    return key >> 31 ? key >> LINK_MEMORY_BITS : 0;
}

static inline uint32_t links_memory(uint32_t key)
{
    return key & ((1U << LINK_MEMORY_BITS) - 1);
}

#endif
