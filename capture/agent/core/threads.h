/* What the agent keeps for each of the target's threads. It takes no lock and does not use the
 * allocator, in which the thread may be. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_THREADS_H
#define DSTOP_CAPTURE_AGENT_CORE_THREADS_H

#include <pthread.h>
#include <stdbool.h>

#include "capture/protocol/mailbox.h"

struct writer {
    /* The pool that it is writing to at this moment, which must stay mapped. It also keeps a signal
     * handler out of a half-written record. */
    struct wire_memory *_Atomic held;
    struct wire_block *block;
    uint32_t used, epoch;
    int32_t tid; /* 0 for one that writes CUDA's records */
    bool gap;
};

struct thread_state {
    _Alignas(64) _Atomic int32_t tid; /* 0 when free */
    uint32_t about_to_load;           /* cupti/barrier.c's */
    uint32_t graph_lock;              /* these two are cupti/graph_lock.c's */
    bool made_by_cupti;
    uint32_t top, unkept; /* these three are nvtx/open.c's */
    struct mailbox_stack *stack;
    /* NVTX's open ranges, and how many of them cupti/calls.c has yet to see. An outermost one
     * counts twice. */
    uint32_t depth, new_ranges;
    void *caller; /* cupti/calls.c's; it passes to the next thread that has this state */
    struct writer host, gpu;
};

extern __attribute__((visibility("hidden"))) pthread_key_t threads_key;

/* `on_end` runs on each thread that has a state, as it ends. */
bool threads_init(void (*on_end)(struct thread_state *state));
struct thread_state *threads_claim(void);
/* The calling thread's id, found with no system call. */
int32_t threads_own_id(void);
/* Whether any thread's writer holds this pool. */
bool threads_hold(const struct wire_memory *pool);
void threads_after_fork(void);

/* NULL when memory has run out. It leaves errno alone. */
static inline struct thread_state *threads_own(void)
{
    struct thread_state *state = pthread_getspecific(threads_key);
    return state ? state : threads_claim();
}

#endif
