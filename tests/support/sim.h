/* A small CUDA simulator that writes a trace. A test plays a program's calls through it; it keeps
 * each thread's clock and works out when each kernel runs. The seed chooses every name, id and
 * offset and jitters every time, so a verdict that holds for all seeds depends on none of them. */
#ifndef DSTOP_TESTS_SUPPORT_SIM_H
#define DSTOP_TESTS_SUPPORT_SIM_H

#include "model/trace/trace.h"

/* What the tracer leaves out. */
enum sim_omission {
    SIM_NO_RANGES = 1,
    SIM_NO_RECORDS = 2, /* event records, as Nsight does by default */
    SIM_NO_FACTS = 4,   /* what any sync call acted on */
    SIM_NO_CALLS = 8,
    SIM_NO_JITTER = 16,
    SIM_NO_STATES = 32, /* where the test has asked for them */
};

enum {
    SIM_MOST = 24, /* threads, streams and ranges deep */
    SIM_SMALL_GRID = 4,
    SIM_FULL_GRID = 4096,
};

struct sim_thread {
    uint32_t process;
    int64_t now_ns, awake_since_ns;
    size_t depth;
    struct slice ranges[SIM_MOST];
    uint32_t stack; /* where it is; 0 for a thread with no stacks */
    bool in_burst;  /* its last call launched a kernel */
    int64_t sampled_ns;
};

/* Threads and streams go by their indexes in the trace. */
struct sim {
    struct trace *trace;
    uint64_t seed;
    unsigned omitted;
    int64_t zero_ns, full_until_ns;
    /* When set, the GPU runs one process at a time, and takes this long to change to another. */
    int64_t switch_ns;
    bool has_states; /* set by a test that wants the state lane */
    uint32_t correlation, first_id, salt;
    struct sim_thread threads[SIM_MOST];
    int64_t stream_free_ns[SIM_MOST];
};

/* It begins with two GPUs. */
void sim_open(struct sim *sim, uint64_t seed, unsigned omitted);
/* Commits the trace, which the caller closes. */
struct trace *sim_finish(struct sim *sim);

uint32_t sim_process(struct sim *sim, uint32_t flags);
uint32_t sim_thread(struct sim *sim, uint32_t process);
/* On GPU 0, in context 1. */
uint32_t sim_stream(struct sim *sim, uint32_t process, enum stream_kind kind);

/* The name is disguised, unless it begins with "=". A `number` of 0 or more follows it. */
void sim_push(struct sim *sim, uint32_t thread, const char *name, int number);
/* A range of that library whose name was registered before the attach. */
void sim_push_nameless(struct sim *sim, uint32_t thread, const char *library);
void sim_pop(struct sim *sim, uint32_t thread);
/* Calls a function. As dstop's agent does, the simulator gives a stack to every call but a launch
 * in the midst of a burst, and to a few of those. It also samples stacks. A file that does not end
 * in ".py" is native code. */
void sim_enter(struct sim *sim, uint32_t thread, const char *function, const char *file,
               uint32_t line);
void sim_line(struct sim *sim, uint32_t thread, uint32_t line);
void sim_leave(struct sim *sim, uint32_t thread);

void sim_compute(struct sim *sim, uint32_t thread, int64_t length_us);
/* Sleeps until that long after the start, if that is still to come. */
void sim_sleep_until(struct sim *sim, uint32_t thread, int64_t time_ns);
/* The same for any wait. The waker is a thread, or NO_ID for a timer. */
void sim_block_until(struct sim *sim, uint32_t thread, int64_t time_ns, enum slice_kind wait,
                     uint32_t waker);
/* The thread's clock, counted from the start. */
int64_t sim_now_ns(const struct sim *sim, uint32_t thread);

void sim_launch(struct sim *sim, uint32_t thread, uint32_t stream, int count, int64_t length_us,
                uint32_t blocks);
/* One launch whose kernels run in `stream` and, side by side with those, in `branch`. */
void sim_graph(struct sim *sim, uint32_t thread, uint32_t stream, uint32_t branch, int count,
               int64_t length_us);
/* With pageable memory the call returns only when the copy has ended. */
void sim_copy(struct sim *sim, uint32_t thread, uint32_t stream, enum copy_direction direction,
              enum memory_kind host);
/* `call` waits for one stream, or with NO_ID for all of the process's. */
void sim_wait(struct sim *sim, uint32_t thread, const char *call, uint32_t stream);
/* Makes `waiter` wait for what `stream` has been given so far, through a new record of `event`. */
void sim_order(struct sim *sim, uint32_t thread, uint32_t stream, uint32_t waiter, uint32_t event);

#endif
