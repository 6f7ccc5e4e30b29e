/* What holds a pipeline's threads back, as their states, wake-ups and stacks show it. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_HOLDUP_H
#define DSTOP_MODEL_ANALYSIS_THREADS_HOLDUP_H

#include "model/analysis/threads/wait_stacks.h"

enum holdup_kind {
    HOLDUP_UNSEEN, /* states were not recorded */
    HOLDUP_NONE,   /* no thread is busy, or keeps another waiting */
    HOLDUP_THREAD, /* its own work or sleep */
    HOLDUP_SOURCE, /* it waits for a beat */
    HOLDUP_GPU,
    HOLDUP_CORE,
    HOLDUP_GIL,
    HOLDUP_LOCK,
    HOLDUP_STUCK,
    HOLDUP_KINDS
};

enum {
    HOLDUP_WAITERS = 3
};

/* Where some of a thread's time goes. */
struct holdup_part {
    uint32_t thread; /* NO_ID for none */
    uint32_t site;   /* or 0 */
    enum run_state state;
    enum wait_purpose purpose;
    double at_site;  /* how much of it is there: in that function if it runs, else on that line */
    double share;    /* of the thread's time */
    int64_t each_ns; /* of a wait: how long one usually lasts; 0 where only samples tell */
};

struct holdup {
    enum holdup_kind kind;
    /* The thread and the line to look at. Of the GIL or a lock: who holds it, and over what. */
    struct holdup_part culprit;
    /* The thread that waits for the GIL or the lock; otherwise the culprit's next largest part. */
    struct holdup_part other;
    /* Threads that wait for the culprit, directly or through others, the longest first. */
    struct holdup_part waiters[HOLDUP_WAITERS];
    size_t waiter_count; /* it may exceed those that are listed */
    /* A further thread that has not moved, though it waits at no queue. */
    struct holdup_part still;
    uint32_t peers;  /* further threads that do the same at the culprit's function */
    int64_t beat_ns; /* with HOLDUP_SOURCE */
    bool backed_up;  /* a thread waits for room in a queue */
    bool streaming;  /* the stuck thread is one of GStreamer's */
    bool inferred;   /* the wake-ups of many of these waits were not recorded */
};

#endif
