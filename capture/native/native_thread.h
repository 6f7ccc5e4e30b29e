/* Takes one sample of one thread, whether it runs or is blocked. The trace's thread only. */
#ifndef DSTOP_CAPTURE_NATIVE_NATIVE_THREAD_H
#define DSTOP_CAPTURE_NATIVE_NATIVE_THREAD_H

#include "capture/native/native_ring.h"
#include "capture/native/native_runs.h"
#include "capture/native/native_task.h"
#include "capture/symbols/resolver.h"

/* Starts with the ids in `task` and `run`, and otherwise as zeros. */
struct native_thread {
    struct native_task task;
    struct native_activity activity; /* as last read */
    struct native_run run;
    struct native_ring *ring;
    uint32_t thread;      /* the trace's */
    uint64_t deepest;     /* the highest address of its stack that unwinding has needed */
    int64_t ran_ns;       /* when it was last found to have run */
    int64_t requested_ns; /* when it was last asked for a sample */
    int64_t blocked_ns;   /* when it was last sampled as blocked */
    bool met, skipped, ended;
    bool still; /* it has not run since its last sample, if `activity` still holds */
};

/* What the threads of a process share. */
struct native_process {
    struct trace *trace;
    uint32_t process;
    struct resolver *resolver;
    struct native_runs runs;
    ARRAY(struct native_thread) threads; /* by tid */
    int64_t reach_ns;                    /* how long a sample stands if no other follows */
    int64_t steady_ns;                   /* the period of a new steady ring */
    int64_t refused_ns;                  /* when perf last refused a ring */
    uint64_t torn, torn_noted;
};

/* Adds the samples that perf has taken. */
void native_thread_collect(struct native_process *process, struct native_thread *thread);
/* Reads its activity and, unless it is skipped, samples it. */
void native_thread_visit(struct native_process *process, struct native_thread *thread);
/* Closes its ring and its files, which a later visit may open again. */
void native_thread_rest(struct native_thread *thread);

#endif
