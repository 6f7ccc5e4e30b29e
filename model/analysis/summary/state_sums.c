/* A checkpoint lies at every few slices of the state lane or of the calls, whichever comes sooner.
 * An answer is the difference of two checkpoints, and a walk from each to its end of the span. */
#include "model/analysis/summary/state_sums.h"

#include <string.h>

#include "model/analysis/threads/states.h"

enum {
    CHECKPOINT_SLICES = 16
};

static void add_walk(struct state_times *times, const struct trace *trace, uint32_t thread,
                     struct span span)
{
    struct state_times part;
    if (span_length_ns(span) > 0 && states_sum(trace, thread, span, part.ns))
        for (enum run_state state = 0; state < RUN_STATES; state++)
            times->ns[state] += part.ns[state];
}

/* TIME_MAX where the row has too few slices after the time. */
static int64_t next_due_ns(const struct row *row, int64_t time_ns)
{
    size_t at = row ? row_starting_from(row, time_ns + 1) + CHECKPOINT_SLICES - 1 : 0;
    return row && at < row_count(row) ? row_slice(row, at).start_ns : TIME_MAX;
}

bool state_sums_update(state_sums *sums, const struct trace *trace, uint32_t thread,
                       int64_t changed_ns)
{
    const struct row *states = trace_thread_row(trace, thread, LANE_STATE);
    const struct row *calls = trace_thread_row(trace, thread, LANE_CALLS);
    sums->count = states ? ARRAY_COUNT_BEFORE(*sums, time_ns, changed_ns) : 0;
    size_t gone = ARRAY_COUNT_BEFORE(*sums, time_ns, trace->window.from_ns);
    if (gone > sums->count / 8) {
        sums->count -= gone;
        memmove(sums->items, sums->items + gone, sums->count * sizeof *sums->items);
    }
    if (!states)
        return true;
    struct state_checkpoint last = {.time_ns = TIME_MIN};
    if (sums->count > 0)
        last = sums->items[sums->count - 1];
    for (;;) {
        int64_t due_ns =
            min_ns(next_due_ns(states, last.time_ns), next_due_ns(calls, last.time_ns));
        if (due_ns >= row_end_ns(states))
            return true;
        add_walk(&last.since_first, trace, thread, (struct span){last.time_ns, due_ns});
        last.time_ns = due_ns;
        if (!ARRAY_PUSH(*sums, last))
            return false;
    }
}

struct state_times state_sums_in(const state_sums *sums, const struct trace *trace, uint32_t thread,
                                 struct span span)
{
    struct state_times times = {{0}};
    size_t first = ARRAY_COUNT_BEFORE(*sums, time_ns, span.from_ns),
           end = ARRAY_COUNT_BEFORE(*sums, time_ns, span.to_ns);
    if (first + 1 >= end) {
        add_walk(&times, trace, thread, span);
        return times;
    }
    const struct state_checkpoint *early = &sums->items[first], *late = &sums->items[end - 1];
    for (enum run_state state = 0; state < RUN_STATES; state++)
        times.ns[state] = late->since_first.ns[state] - early->since_first.ns[state];
    add_walk(&times, trace, thread, (struct span){span.from_ns, early->time_ns});
    add_walk(&times, trace, thread, (struct span){late->time_ns, span.to_ns});
    return times;
}

int64_t state_sums_total_ns(const struct state_times *times)
{
    int64_t total_ns = 0;
    for (enum run_state state = 0; state < RUN_STATES; state++)
        total_ns += times->ns[state];
    return total_ns;
}

enum run_state state_sums_main(const struct state_times *times, enum run_state first)
{
    enum run_state best = first;
    for (enum run_state state = first; state < RUN_STATES; state++)
        best = times->ns[state] > times->ns[best] ? state : best;
    return times->ns[best] > 0 ? best : RUN_STATES;
}
