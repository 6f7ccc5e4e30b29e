/* What a screen asks again and again about each thread's states and samples, kept up to date as the
 * trace grows. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_THREAD_DIGEST_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_THREAD_DIGEST_H

#include "model/analysis/summary/stack_paths.h"
#include "model/analysis/summary/state_sums.h"

/* A time is the last at which it happened, or TIME_MIN. */
struct thread_traits {
    int64_t woke_ns;      /* it ended another thread's wait, other than for the GIL */
    int64_t fed_ns;       /* a wait of its own ended that was no sleep and not a timer's to end */
    int64_t collected_ns; /* it collected garbage */
    bool own_code;        /* a sample saw the user's code */
    bool library_code;    /* a sample saw Python with none of the user's code */
    uint32_t own_depth;   /* the most frames of the user's in a path */
    uint32_t least_depth; /* and the fewest */
    uint32_t depth;       /* the most, with the library function that it calls */
    uint32_t trunk;       /* how many outer functions nearly all of its samples share */
};

struct thread_digest;

struct thread_digest *thread_digest_open(const struct trace *trace);
void thread_digest_close(struct thread_digest *digest);
/* After each commit or trim, and before any question. False when memory runs out. */
bool thread_digest_update(struct thread_digest *digest);
const struct thread_traits *thread_digest_traits(const struct thread_digest *digest,
                                                 uint32_t thread);
struct state_times thread_digest_states(const struct thread_digest *digest, uint32_t thread,
                                        struct span span);
/* The path of a label's stack. */
struct stack_path thread_digest_path(struct thread_digest *digest, uint32_t label);
size_t thread_digest_memory_bytes(const struct thread_digest *digest);

#endif
