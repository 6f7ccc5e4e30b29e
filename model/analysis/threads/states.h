/* What a thread did: its state lane, with its CUDA waits laid over it. A thread that spins in one
 * is running to the kernel, and waits for the GPU here. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_STATES_H
#define DSTOP_MODEL_ANALYSIS_THREADS_STATES_H

#include "model/trace/trace.h"

struct state_run {
    struct span span;
    enum run_state state;
    struct slice slice; /* the state lane's, of which this may be a part */
    uint32_t call;      /* the label of the CUDA call that makes it STATE_GPU, or NO_ID */
    struct span called; /* the whole of that call */
};

/* Private to states.c. */
struct state_cursor {
    const struct trace *trace;
    const struct row *states, *calls;
    struct span left;
    size_t state_at, call_at;
    struct slice wait; /* the next CUDA wait */
};

/* Gives the runs in order, clipped to the span. Time in no run is unknown. */
struct state_cursor states_open(const struct trace *trace, uint32_t thread, struct span span);
bool states_next(struct state_cursor *cursor, struct state_run *run);

static inline enum run_state states_of(const struct trace *trace, struct slice slice)
{
    return slice_descriptors[trace_label(trace, slice.label)->kind].state;
}

/* A long wait is recorded in pieces. This joins those around one slice of a state lane's row. The
 * label and the waker are the last piece's. */
struct slice states_whole(const struct trace *trace, const struct row *row, size_t index);
/* How often the CPU lane has the thread run strictly within the span. A thread whose states are
 * samples can be in the same wait at every look, and still go round its loop. */
size_t states_turns(const struct trace *trace, uint32_t thread, struct span span);
/* False where the span has none of the thread's states. */
bool states_sum(const struct trace *trace, uint32_t thread, struct span span,
                int64_t time_ns[RUN_STATES]);
/* The thread that ended a wait of the state lane, or NO_ID. `thread` is the one that waited. */
uint32_t states_waker(const struct trace *trace, uint32_t thread, struct slice wait);
/* A main thread is called as its process is. It may be "". */
const char *states_thread_name(const struct trace *trace, uint32_t thread);
/* Whether it is the thread that dstop's agent started. */
bool states_is_dstops(const struct trace *trace, uint32_t thread);
/* Stable words: "running", "core", "gil", "lock", "io", "sleep", "gpu", "other". */
const char *states_name(enum run_state state);

#endif
