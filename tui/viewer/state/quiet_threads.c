/* A thread is shown if it is traced, if it works, or if it is a link in the program's own chain:
 * another waits for it, or it waits for input. */
#include "tui/viewer/state/quiet_threads.h"

#include "model/analysis/threads/states.h"
#include "model/trace/coverage.h"

enum {
    QUIET_PERCENT = 2,
    MOVING_STACKS = 4, /* a thread that has this many in turn does more than sleep */
};

bool quiet_threads_lane_stirs(const struct trace *trace, uint32_t id, struct span recent)
{
    if (id == NO_ID)
        return false;
    const struct lane *lane = &trace->lanes.items[id];
    for (size_t r = 0; r < lane->rows.count; r++)
        if (row_end_ns(lane->rows.items[r]) >= recent.from_ns)
            return true;
    return lane->open.count > 0;
}

static bool stirs(const struct track_sources *sources, uint32_t thread, enum lane_kind kind)
{
    return quiet_threads_lane_stirs(
        sources->trace, sources->trace->threads.items[thread].lanes[kind], sources->recent);
}

static bool is_traced(const struct track_sources *sources, uint32_t thread)
{
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
        if (kinds_lane_is(kind, LANE_IS_ACTIVITY) && stirs(sources, thread, kind))
            return true;
    return false;
}

static bool works(const struct track_sources *sources, uint32_t thread)
{
    int64_t running_ns = 0;
    if (stirs(sources, thread, LANE_CPU))
        running_ns = correlation_cpu_ns(sources->trace, thread, sources->recent);
    else if (stirs(sources, thread, LANE_STATE))
        running_ns =
            thread_digest_states(sources->digest, thread, sources->recent).ns[STATE_RUNNING];
    return running_ns > 0 && running_ns >= span_length_ns(sources->recent) / 100 * QUIET_PERCENT;
}

/* Beside traced threads, only the user's own code counts: libraries have many such helpers. */
static bool is_link(const struct track_sources *sources, uint32_t thread, bool any_traced)
{
    const struct trace *trace = sources->trace;
    const struct thread_traits *traits = thread_digest_traits(sources->digest, thread);
    if (states_is_dstops(trace, thread))
        return false;
    if (!traits->own_code && (any_traced || traits->library_code))
        return false;
    if (max_ns(traits->woke_ns, traits->fed_ns) >= sources->recent.from_ns)
        return true;
    const struct row *stacks = trace_thread_row(trace, thread, LANE_STACKS);
    return stacks &&
           !coverage_recorded(trace, trace->threads.items[thread].process, SOURCE_WAKEUPS) &&
           row_open_from(stacks, sources->recent.from_ns) + MOVING_STACKS <= row_count(stacks);
}

bool quiet_threads_find(const struct track_sources *sources, flag_list *quiet)
{
    size_t count = sources->trace->threads.count;
    bool any_traced = false, any_shown = false;
    if (!ARRAY_RESERVE(*quiet, count))
        return false;
    quiet->count = count;
    for (uint32_t thread = 0; thread < count; thread++) {
        quiet->items[thread] = !is_traced(sources, thread);
        any_traced |= !quiet->items[thread];
    }
    for (uint32_t thread = 0; thread < count; thread++) {
        if (quiet->items[thread])
            quiet->items[thread] = !works(sources, thread) && !is_link(sources, thread, any_traced);
        any_shown |= !quiet->items[thread];
    }
    /* Where nothing moves, the question is where the program's own code stands. */
    for (uint32_t thread = 0; !any_shown && thread < count; thread++)
        quiet->items[thread] = !thread_digest_traits(sources->digest, thread)->own_code ||
                               !stirs(sources, thread, LANE_STACKS);
    return true;
}
