/* A frame that took far longer than usual. Text holds names from the trace and is not yet
 * sanitised. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_STALL_H
#define DSTOP_MODEL_ANALYSIS_STALLS_STALL_H

#include "model/trace/correlation.h"

/* What differed from a normal frame. */
enum stall_cause {
    STALL_UNKNOWN,
    STALL_COLLECTION, /* Python's garbage collector */
    STALL_GIL,
    STALL_LOCK,
    STALL_CORE,
    STALL_GPU,
    STALL_CLOCK, /* a clock of the board fell */
    STALL_WORK,  /* a thread's own work or sleep took longer */
    STALL_INPUT, /* the source or a read was late */
    STALL_CAUSES
};

struct stall {
    uint32_t process;
    char name[96];    /* the sink, model, stage or thread that was late */
    struct span span; /* the long frame, or the long gap between two */
    int64_t usual_ns; /* -1 only for what met --when with nothing like it before */
    bool unended;     /* it lasted to the end of the time that was looked at */
    uint32_t thread;  /* that was held up, or NO_ID */
    enum stall_cause cause;
    uint32_t culprit;     /* the thread to blame, or NO_ID */
    uint32_t site;        /* where it was, or 0 */
    struct placed at;     /* the slice to select for it; its lane may be NO_ID */
    char brief[128];      /* "housekeeping held the GIL, in a collection" */
    char evidence[600];   /* what differed, in whole sentences */
    uint32_t slow_frames; /* in a row, of which this is the longest */
    bool one_call;        /* `span` is a call that met --when, and no gap between two */
};

/* Longest first. */
struct stalls {
    struct stall *items;
    size_t count;
    bool judged;    /* something repeated often enough, so that no stall means none */
    size_t omitted; /* about how many more there were than are listed */
};

#endif
