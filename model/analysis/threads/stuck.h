/* Finds the threads that have not moved for a long time, and the likeliest of them to be hung. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_STUCK_H
#define DSTOP_MODEL_ANALYSIS_THREADS_STUCK_H

#include "model/analysis/threads/holdup.h"

/* In rising order of suspicion. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_LIBRARY,  /* nothing in its stack is known to be the user's code */
    SUSPICION_IDLE,     /* it waits for input or for others, or is a main thread with workers */
    SUSPICION_BLOCKED,  /* at a full queue */
    SUSPICION_WAITS,    /* in a sleep, a read or a lock of the user's own */
    SUSPICION_DEADLOCK, /* on a lock, as another thread does */
    SUSPICION_STREAMING /* a GStreamer thread, in the user's callback: its pipeline has stopped */
};

struct stuck {
    enum suspicion suspicion;
    struct span span; /* of the suspect's wait, within the one that was asked for */
    bool starved;     /* some thread waits for input all that time */
    struct holdup holdup;
};

/* `process` may be NO_ID, for all. */
struct stuck stuck_find(const struct trace *trace, uint32_t process, struct span span);

#endif
