/* An exact CPU lane gives a thread's sleeps as its holes. Nsight's files list the waits in the C
 * library instead. */
#include "model/analysis/graph/sleeps.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/threads/states.h"
#include "model/trace/coverage.h"

static bool add_row(struct spans *spans, const struct row *row, const struct spans *within)
{
    for (size_t s = 0; s < within->count; s++)
        for (size_t at = row_open_from(row, within->items[s].from_ns),
                    end = row_starting_from(row, within->items[s].to_ns);
             at < end; at++) {
            struct slice slice = row_slice(row, at);
            if (!spans_add(spans, slice_span(slice)))
                return false;
        }
    return true;
}

bool sleeps_of(const struct workload *load, uint32_t thread, struct thread_sleeps *sleeps)
{
    const struct trace *trace = load->trace;
    const struct row *cpu = trace_exact_cpu_row(trace, thread),
                     *waits = trace_thread_row(trace, thread, LANE_OS);
    *sleeps = (struct thread_sleeps){.exact = true};
    if (cpu) {
        const struct process *process =
            &trace->processes.items[trace->threads.items[thread].process];
        struct spans awake = {0}, covered = {0};
        bool ok = spans_add_within(&covered, process->covered[SOURCE_CPU], &load->called) &&
                  add_row(&awake, cpu, &covered) &&
                  spans_subtract(&sleeps->asleep, &covered, &awake);
        free(awake.items);
        free(covered.items);
        return ok;
    }
    sleeps->exact = waits != NULL;
    return !waits || add_row(&sleeps->asleep, waits, &load->called);
}

/* Only the last piece of a long wait has its waker, and the wait for a core follows that. */
struct slice sleeps_reason(const struct trace *trace, uint32_t thread, struct span sleep)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    const struct slice none = {.label = NO_ID};
    struct slice core = none;
    for (size_t at = row ? row_starting_from(row, sleep.to_ns) : 0;
         at-- > 0 && row_slice(row, at).end_ns > sleep.from_ns;) {
        struct slice slice = row_slice(row, at);
        enum run_state state = sleeps_state(trace, slice);
        if (trace_label(trace, slice.label)->flags & LABEL_SAMPLED)
            return none;
        if (state != STATE_CORE && state != STATE_RUNNING)
            return slice;
        core = state == STATE_CORE ? slice : core;
    }
    return core.start_ns <= sleep.from_ns ? core : none;
}

double sleeps_gil_share(const struct workload *load, uint32_t thread)
{
    const struct trace *trace = load->trace;
    int64_t gil_ns = 0, known_ns = 0, states_ns[RUN_STATES];
    if (thread == NO_ID ||
        !coverage_recorded(trace, trace->threads.items[thread].process, SOURCE_GIL) ||
        !coverage_recorded(trace, trace->threads.items[thread].process, SOURCE_WAKEUPS))
        return -1;
    for (size_t i = 0; i < load->judged->count; i++) {
        states_sum(trace, thread, load->judged->items[i], states_ns);
        gil_ns += states_ns[STATE_GIL];
        for (enum run_state state = 0; state < RUN_STATES; state++)
            known_ns += states_ns[state];
    }
    return known_ns > 0 ? (double)gil_ns / (double)known_ns : -1;
}

bool sleeps_on_lock(const struct trace *trace, uint32_t thread, int64_t time_ns)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_OS);
    size_t at = row ? row_open_from(row, time_ns) : 0;
    if (!row || at == row_count(row) || row_slice(row, at).start_ns > time_ns)
        return false;
    const char *name = trace_text(trace, trace_label(trace, row_slice(row, at).label)->name);
    return strstr(name, "_lock") || strstr(name, "rwlock");
}
