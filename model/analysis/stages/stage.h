/* One stage's figures, and a bottleneck. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_STAGE_H
#define DSTOP_MODEL_ANALYSIS_STAGES_STAGE_H

#include "model/trace/correlation.h"

/* A figure that was not measured. Every figure below is either this or at least 0. */
#define STAGE_UNKNOWN (-1)

enum stage_kind {
    STAGE_RANGE,
    STAGE_ELEMENT,
    STAGE_PROBE,
};

/* Times are sums over the span, to which instances are clipped, unless they say otherwise. */
struct stage {
    char *name; /* not yet sanitised */
    uint32_t process;
    enum stage_kind kind;
    uint32_t factory; /* text id of an element's factory, or 0 */
    uint32_t site;    /* a probe's function, or 0 */
    bool unnamed;     /* the name stands in for one registered before the attach */
    bool partial;     /* some of its process's records were lost: the sums are lower bounds */
    uint64_t count;
    uint32_t threads; /* on how many it ran */
    double rate_hz;   /* this and `load` leave out start-up and tear-down */
    int64_t wall_ns;
    /* Less what is nested in it, and less wait_ns. An element keeps the ranges inside it. */
    int64_t self_ns;
    int64_t cpu_ns; /* the part of self_ns on a CPU */
    /* An element's time blocked on a full queue, on the clock, or for want of input. */
    int64_t wait_ns;
    /* The rest of self_ns: asleep, on a lock, waiting for the GPU or for a free CPU. */
    int64_t off_cpu_ns;
    /* GPU work launched inside it. An element's leaves out the elements after it. */
    int64_t gpu_ns;
    /* Of one whole instance: a range's length, or an element's self time. */
    int64_t median_ns, p99_ns;
    int64_t max_ns;
    /* Of a queue: the buffers that it usually held, and at most, and the usual share of its limit.
     */
    int64_t held, most_held;
    double fill;
    int64_t latency_ns; /* the median from in to out, where a buffer changes threads */
    double load;        /* the largest share of one thread's time that self_ns takes, 0 to 1 */
    struct placed slowest;
};

/* What people call it: a probe by its function, "count (sink.sink)". Returns `buffer` or its name.
 */
const char *stage_caption(const struct trace *trace, const struct stage *stage, char *buffer,
                          size_t size);

enum bottleneck_kind {
    BOTTLENECK_UNKNOWN, /* too little was recorded; the sentence says what is missing */
    BOTTLENECK_STAGE,
    BOTTLENECK_SOURCE, /* every stage has time to spare, and the input is paced */
    BOTTLENECK_CLOCK,  /* a sink plays in real time */
    /* Found by following the threads' waits: */
    BOTTLENECK_THREAD, /* a thread's own work or sleep */
    BOTTLENECK_GPU,
    BOTTLENECK_CORE,
    BOTTLENECK_GIL,
    BOTTLENECK_LOCK,
    BOTTLENECK_STUCK,
};

/* Whether nothing in the program holds it back. */
static inline bool bottleneck_is_paced(enum bottleneck_kind kind)
{
    return kind == BOTTLENECK_SOURCE || kind == BOTTLENECK_CLOCK;
}

struct bottleneck {
    enum bottleneck_kind kind;
    uint32_t stage;     /* an index into `items` with BOTTLENECK_STAGE; otherwise NO_ID */
    uint32_t process;   /* or NO_ID */
    uint32_t workers;   /* threads on which a scheduler ran operators; 0 with no scheduler */
    uint32_t thread;    /* the one to look at, or NO_ID */
    uint32_t site;      /* the line to look at, or 0 */
    uint32_t wait_site; /* where the lock is waited for, or 0 */
    /* These are not yet sanitised. The name is the thread's, where no stage is to blame. */
    char name[64];
    char sentence[400];
    char evidence[1024];
};

#endif
