/* Which of a thread's time its sampled stacks stand for. A slice of samples lasts until the next
 * sample, and so covers bursts and waits that no sample met. Its stack was not there. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_STACK_TIME_H
#define DSTOP_MODEL_ANALYSIS_THREADS_STACK_TIME_H

#include "model/analysis/threads/states.h"

#define STATE_UNKNOWN RUN_STATES

/* A part of a slice with one state. */
struct stack_piece {
    struct span span;
    enum run_state state; /* or STATE_UNKNOWN */
    bool own;             /* whether the slice's samples speak for it */
};

/* Private to stack_time.c. */
struct piece_cursor {
    struct state_cursor states;
    const struct row *holds; /* of the GIL */
    struct state_run run;
    struct span left, sampled;
    int64_t sure_ns;
    enum run_state steady; /* what both the first and the last sample met */
    uint16_t flags;
};

/* From the first sample of a slice to its last. */
static inline struct span stack_time_sampled(struct slice slice)
{
    return (struct span){slice.start_ns,
                         min_ns(slice.start_ns + slice.arg * US_NS, slice.end_ns) + 1};
}

/* Gives in order the pieces of a slice of the thread's LANE_STACKS, clipped to the span. */
struct piece_cursor stack_time_open(const struct trace *trace, uint32_t thread, struct slice slice,
                                    struct span span);
bool stack_time_next(struct piece_cursor *cursor, struct stack_piece *piece);
/* The length of the slice's own pieces in the span. */
int64_t stack_time_own_ns(const struct trace *trace, uint32_t thread, struct slice slice,
                          struct span span);

/* `stack` is 0 where it is unknown. */
typedef void stack_time_taker(void *context, uint32_t stack, enum run_state state, int64_t time_ns);

/* Shares out the sampled part of the span, so that each state keeps its true total. A stack gets
 * its own pieces, and some of the nearby time in the same states that no sample met. */
void stack_time_share(const struct trace *trace, uint32_t thread, struct span span,
                      stack_time_taker *take, void *context);

#endif
