/* One process's elements and links, with the buffers that passed over each in a span. Private to
 * this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_PIPELINES_NETWORK_H
#define DSTOP_MODEL_ANALYSIS_PIPELINES_NETWORK_H

#include "model/trace/links.h"

/* What is known of a kind of element. */
enum node_trait {
    NODE_RESTAMPS = 1, /* it passes a buffer's memory on with a new timestamp */
    NODE_GATES = 2,    /* what it does not pass on at once, it drops */
    NODE_SELECTS = 4,  /* it passes buffers as they are, but not from or to every pad */
    NODE_PAIRS = 8,    /* what enters at sink_N leaves at src_N */
    NODE_PACKS = 16,   /* its buffers hold several frames, or parts of one */
    NODE_BATCHES = 32, /* frames that enter at sink_N leave a later NODE_UNBATCHES at src_N */
    NODE_UNBATCHES = 64,
    NODE_IS_PULLED = 128, /* a sink that keeps buffers for the application */
    NODE_IS_SINK = 256,
};

enum edge_media {
    MEDIA_UNKNOWN,
    MEDIA_RAW,     /* each buffer is a picture */
    MEDIA_MESSAGE, /* of an operator */
    MEDIA_CODED,
    MEDIA_OTHER, /* packets, a container's bytes, sound */
};

struct network_node {
    uint32_t name, bin; /* text ids */
    unsigned traits;
    bool is_severed;              /* it has lost a link since the latest survey */
    uint32_t first_in, first_out; /* edges, or NO_ID */
};

struct passage {
    int64_t pushed_ns, arrived_ns, taken_ns;
    uint32_t pushed_key, arrived_key;
    uint32_t thread, taker; /* the taker is NO_ID until it is taken */
    bool discarded;         /* by a probe, so it never arrived */
    bool left, dropped;     /* of the element that it entered; set by lineage.c */
};

struct queue_level {
    int64_t time_ns;
    uint32_t held, fill;
};

typedef ARRAY(int64_t) time_list;

struct network_edge {
    uint32_t from, to;          /* nodes */
    uint32_t from_pad, to_pad;  /* text ids */
    uint32_t next_in, next_out; /* the other edges of `to` and of `from` */
    uint32_t first_joint;       /* see lineage.h */
    enum edge_media media;
    ARRAY(struct passage) passages;
    time_list takes;  /* also of buffers that were pushed before the span */
    size_t untaken;   /* the passage after the latest that was taken */
    size_t strangers; /* takes that matched no passage, after one that did */
    uint32_t taker;   /* the latest, or NO_ID */
    uint32_t pusher; /* the latest thread that pushed, or else the one whose task would; or NO_ID */
    bool has_task;   /* a thread begins here */
    ARRAY(struct queue_level) levels;
    struct span surveyed; /* from the first survey that found it to the last; empty with none */
    enum link_state state;
    int64_t begun_ns; /* of an operator's link: when it began to play in the span, or TIME_MIN */
    uint32_t working; /* the operator at either end that the last survey found at work, or NO_ID */
};

struct network {
    const struct trace *trace;
    uint32_t process;
    struct span span;
    int64_t surveyed_ns; /* the latest survey of GStreamer's links, or TIME_MIN */
    ARRAY(struct network_node) nodes;
    ARRAY(struct network_edge) edges;
};

/* False when memory runs out. Close it either way. */
bool network_open(struct network *network, const struct trace *trace, uint32_t process,
                  struct span span);
void network_close(struct network *network);

static inline const char *network_name(const struct network *network, uint32_t node)
{
    return trace_text(network->trace, network->nodes.items[node].name);
}

static inline bool network_node_is(const struct network *network, uint32_t node,
                                   enum node_trait trait)
{
    return network->nodes.items[node].traits & trait;
}

/* TIME_MIN with none. */
static inline int64_t network_last_push_ns(const struct network_edge *edge)
{
    size_t count = edge->passages.count;
    return count ? edge->passages.items[count - 1].pushed_ns : TIME_MIN;
}

/* Whether buffers wait at the edge's end until they are taken. */
static inline bool network_keeps(const struct network *network, const struct network_edge *edge)
{
    return edge->takes.count > 0 || network_node_is(network, edge->to, NODE_IS_PULLED);
}

/* Whether the names of two pads end in the same number. */
bool network_pads_pair(const struct network *network, uint32_t a, uint32_t b);

#endif
