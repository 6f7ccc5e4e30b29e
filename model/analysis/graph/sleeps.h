/* When threads were off their CPUs, as far as the trace shows it. */
#ifndef DSTOP_MODEL_ANALYSIS_GRAPH_SLEEPS_H
#define DSTOP_MODEL_ANALYSIS_GRAPH_SLEEPS_H

#include "model/analysis/work/workload.h"

struct thread_sleeps {
    struct spans asleep;
    bool exact; /* without this, `asleep` is empty and says nothing */
};

/* Of the workload's called time. False when memory runs out; free asleep.items either way. */
bool sleeps_of(const struct workload *load, uint32_t thread, struct thread_sleeps *sleeps);
/* The kernel's record of why the thread was off its CPU: the wait in the span or, if it only lacked
 * a core, that. Its label is NO_ID where there is none, or where samples only suggest one. */
struct slice sleeps_reason(const struct trace *trace, uint32_t thread, struct span sleep);
/* The share of the judged time in which the thread waited for the GIL; negative unless the kernel's
 * records show that. */
double sleeps_gil_share(const struct workload *load, uint32_t thread);
/* Of a slice of the state lane. */
static inline enum run_state sleeps_state(const struct trace *trace, struct slice slice)
{
    return slice_descriptors[trace_label(trace, slice.label)->kind].state;
}
/* Whether the thread was in a call of the C library that takes a lock. */
bool sleeps_on_lock(const struct trace *trace, uint32_t thread, int64_t time_ns);

#endif
