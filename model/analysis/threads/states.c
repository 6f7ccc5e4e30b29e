/* Walks the state lane and the outermost calls side by side. */
#include "model/analysis/threads/states.h"

#include <string.h>

#include "model/naming/cuda_calls.h"

/* Moves `wait` on to the first call that waits and ends after the time. */
static void find_wait(struct state_cursor *cursor, int64_t time_ns)
{
    const struct trace *trace = cursor->trace;
    while (cursor->wait.end_ns <= time_ns) {
        if (!cursor->calls || cursor->call_at == row_count(cursor->calls) ||
            row_slice(cursor->calls, cursor->call_at).start_ns >= cursor->left.to_ns) {
            cursor->wait = (struct slice){TIME_MAX, TIME_MAX, NO_ID, 0};
            return;
        }
        struct slice call = row_slice(cursor->calls, cursor->call_at++);
        if (call.end_ns - call.start_ns < CUDA_CALLS_BLOCKED_NS)
            continue;
        enum call_kind kind =
            cuda_calls_kind(trace_text(trace, trace_label(trace, call.label)->name));
        if (kind == CALL_SYNC || kind == CALL_COPY || kind == CALL_MEMORY)
            cursor->wait = call;
    }
}

struct state_cursor states_open(const struct trace *trace, uint32_t thread, struct span span)
{
    struct state_cursor cursor = {.trace = trace,
                                  .states = trace_thread_row(trace, thread, LANE_STATE),
                                  .calls = trace_thread_row(trace, thread, LANE_CALLS),
                                  .left = span,
                                  .wait = {.end_ns = TIME_MIN}};
    cursor.state_at = cursor.states ? row_open_from(cursor.states, span.from_ns) : 0;
    cursor.call_at = cursor.calls ? row_open_from(cursor.calls, span.from_ns) : 0;
    return cursor;
}

bool states_next(struct state_cursor *cursor, struct state_run *run)
{
    for (; cursor->states && cursor->state_at < row_count(cursor->states); cursor->state_at++) {
        struct slice slice = row_slice(cursor->states, cursor->state_at);
        if (slice.start_ns >= cursor->left.to_ns)
            break;
        struct span span = span_clip(slice_span(slice), cursor->left);
        if (span_length_ns(span) == 0)
            continue;
        find_wait(cursor, span.from_ns);
        bool in_call = cursor->wait.start_ns <= span.from_ns;
        span.to_ns = min_ns(span.to_ns, in_call ? cursor->wait.end_ns : cursor->wait.start_ns);
        *run = (struct state_run){span,
                                  in_call ? STATE_GPU : states_of(cursor->trace, slice),
                                  slice,
                                  in_call ? cursor->wait.label : NO_ID,
                                  {cursor->wait.start_ns, cursor->wait.end_ns}};
        cursor->left.from_ns = span.to_ns;
        return true;
    }
    return false;
}

static bool goes_on(const struct trace *trace, struct slice piece, struct slice next)
{
    return piece.end_ns == next.start_ns && states_of(trace, piece) == states_of(trace, next) &&
           (states_of(trace, piece) == STATE_RUNNING ||
            (trace_label(trace, piece.label)->flags & LABEL_CUT_END));
}

struct slice states_whole(const struct trace *trace, const struct row *row, size_t index)
{
    size_t first = index, last = index;
    while (first > 0 && goes_on(trace, row_slice(row, first - 1), row_slice(row, first)))
        first--;
    while (last + 1 < row_count(row) &&
           goes_on(trace, row_slice(row, last), row_slice(row, last + 1)))
        last++;
    struct slice whole = row_slice(row, last);
    whole.start_ns = row_slice(row, first).start_ns;
    return whole;
}

size_t states_turns(const struct trace *trace, uint32_t thread, struct span span)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_CPU);
    size_t first = row ? row_starting_from(row, span.from_ns + 1) : 0;
    size_t end = row ? row_open_from(row, span.to_ns - 1) : 0;
    return end > first ? end - first : 0;
}

bool states_sum(const struct trace *trace, uint32_t thread, struct span span,
                int64_t time_ns[RUN_STATES])
{
    struct state_cursor cursor = states_open(trace, thread, span);
    bool any = false;
    memset(time_ns, 0, RUN_STATES * sizeof *time_ns);
    for (struct state_run run; states_next(&cursor, &run); any = true)
        time_ns[run.state] += span_length_ns(run.span);
    return any;
}

uint32_t states_waker(const struct trace *trace, uint32_t thread, struct slice wait)
{
    if (wait.arg == WAKER_UNKNOWN || wait.arg >= WAKER_OUTSIDE)
        return NO_ID;
    uint32_t waker =
        trace_find_thread(trace, trace->threads.items[thread].process, (int32_t)wait.arg);
    /* From the last, since a process that has called exec is followed by one with its tids. */
    for (uint32_t process = (uint32_t)trace->processes.count; waker == NO_ID && process-- > 0;)
        if (trace->processes.items[process].life.from_ns <= wait.end_ns)
            waker = trace_find_thread(trace, process, (int32_t)wait.arg);
    return waker;
}

const char *states_thread_name(const struct trace *trace, uint32_t thread)
{
    const struct thread *own = &trace->threads.items[thread];
    const struct process *process = &trace->processes.items[own->process];
    return trace_text(trace, own->tid == process->pid && process->name ? process->name : own->name);
}

bool states_is_dstops(const struct trace *trace, uint32_t thread)
{
    return strcmp(trace_text(trace, trace->threads.items[thread].name), "dstop-agent") == 0;
}

const char *states_name(enum run_state state)
{
    static const char *const names[RUN_STATES] = {
        [STATE_RUNNING] = "running", [STATE_CORE] = "core",  [STATE_GIL] = "gil",
        [STATE_LOCK] = "lock",       [STATE_IO] = "io",      [STATE_SLEEP] = "sleep",
        [STATE_GPU] = "gpu",         [STATE_OTHER] = "other"};
    return names[state];
}
