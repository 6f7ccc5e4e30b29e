/* Merges each thread's samples into slices, and holds those back until no other source can claim
 * their time. Times are clock_now_ns()'s. The trace's thread only. */
#ifndef DSTOP_CAPTURE_NATIVE_NATIVE_RUNS_H
#define DSTOP_CAPTURE_NATIVE_NATIVE_RUNS_H

#include "model/trace/trace.h"

/* Samples in a row with one stack, all blocked or all running. A thread's open one starts with its
 * tid, and otherwise zeros. */
struct native_run {
    int32_t tid;
    uint32_t stack; /* 0 while there is none */
    uint16_t seen;  /* LABEL_SEEN_BLOCKED or LABEL_SEEN_RUNNING */
    int64_t first_ns, last_ns;
    int64_t until_ns; /* its end, unless a sample comes first */
};

/* Starts with its first two fields set; free(held.items) ends it. */
struct native_runs {
    struct trace *trace;
    int64_t zero_ns;
    ARRAY(struct native_run) held;
};

/* The sample stands for the time until the next, and for at most `reach_ns`. */
void native_runs_add(struct native_runs *runs, struct native_run *open, uint32_t stack,
                     uint16_t seen, int64_t time_ns, int64_t reach_ns);
/* The thread is known not to have run since its last sample. */
void native_runs_extend(struct native_run *open, int64_t time_ns, int64_t reach_ns);
/* Ends it by this time. */
void native_runs_end(struct native_runs *runs, struct native_run *open, int64_t time_ns);
/* Gives up the part before its last sample, so that a thread that hangs is seen meanwhile. */
void native_runs_split(struct native_runs *runs, struct native_run *open);
/* Ends it, and cuts what is held of its thread, at this time. */
void native_runs_withdraw(struct native_runs *runs, struct native_run *open, int64_t time_ns);
/* Adds those that have ended by this time to the trace. Returns the start of the first that is
 * still held, or else that time. */
int64_t native_runs_release(struct native_runs *runs, uint32_t process, int64_t time_ns);

#endif
