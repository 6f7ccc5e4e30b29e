/* A thread is shown if, in the judged time, it is traced, it works, or it moves as a link in the
 * program's own chain: another waits for it, or it waits for input. */
#include "tui/viewer/state/quiet_threads.h"

#include "model/analysis/threads/states.h"
#include "model/trace/coverage.h"

enum {
    QUIET_PART = 50,
    STAYING_PART = 200, /* one that is shown needs less, or it would come and go */
    MOVING_STACKS = 4,  /* a thread that has this many in turn does more than sleep */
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

bool quiet_threads_lane_shows(const struct track_sources *sources, uint32_t id)
{
    const struct trace *trace = sources->trace;
    struct span span = sources->judged;
    if (!quiet_threads_lane_stirs(trace, id, sources->recent) &&
        !quiet_threads_lane_stirs(trace, id, span))
        return false;
    const struct lane *lane = &trace->lanes.items[id];
    for (size_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t at = row_open_from(row, span.from_ns);
        if (at < row_count(row) && row_slice(row, at).start_ns <= span.to_ns)
            return true;
    }
    if (lane->open.count > 0 && lane->open.items[0].start_ns <= span.to_ns)
        return true;
    enum source source = lane_descriptors[lane->kind].source;
    if (source == SOURCE_RANGES && coverage_recorded(trace, lane->process, SOURCE_ELEMENTS))
        source = SOURCE_ELEMENTS;
    return coverage_of(trace, lane->process, trace_lane_thread(trace, id), source, span) !=
           COVERAGE_KNOWN;
}

static bool stirs(const struct track_sources *sources, uint32_t thread, enum lane_kind kind)
{
    return quiet_threads_lane_stirs(
        sources->trace, sources->trace->threads.items[thread].lanes[kind], sources->recent);
}

static bool is_traced(const struct track_sources *sources, uint32_t thread)
{
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
        if (kinds_lane_is(kind, LANE_IS_ACTIVITY) &&
            quiet_threads_lane_shows(sources, sources->trace->threads.items[thread].lanes[kind]))
            return true;
    return false;
}

static int64_t running_ns(const struct track_sources *sources, uint32_t thread)
{
    if (stirs(sources, thread, LANE_CPU))
        return correlation_cpu_ns(sources->trace, thread, sources->judged);
    if (stirs(sources, thread, LANE_STATE))
        return thread_digest_states(sources->digest, thread, sources->judged).ns[STATE_RUNNING];
    return 0;
}

static bool works(const struct track_sources *sources, uint32_t thread, bool shown)
{
    return running_ns(sources, thread) >
           span_length_ns(sources->judged) / (shown ? STAYING_PART : QUIET_PART);
}

/* Without wake-ups, states are samples too, and a brief turn falls between them. */
static bool moves(const struct track_sources *sources, uint32_t thread)
{
    const struct trace *trace = sources->trace;
    uint32_t process = trace->threads.items[thread].process;
    return running_ns(sources, thread) > 0 ||
           coverage_of(trace, process, thread, SOURCE_WAKEUPS, sources->judged) != COVERAGE_KNOWN ||
           coverage_of(trace, process, thread, SOURCE_STATES, sources->judged) != COVERAGE_KNOWN;
}

/* Beside traced threads, only the user's own code counts: libraries have many such helpers. */
static bool is_link(const struct track_sources *sources, uint32_t thread, bool any_traced)
{
    const struct trace *trace = sources->trace;
    const struct thread_traits *traits = thread_digest_traits(sources->digest, thread);
    if (!traits->own_code && (any_traced || traits->library_code))
        return false;
    if (max_ns(traits->woke_ns, traits->fed_ns) >= sources->judged.from_ns)
        return moves(sources, thread);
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
    for (uint32_t thread = 0; thread < count && !any_traced; thread++)
        any_traced = is_traced(sources, thread);
    for (uint32_t thread = 0; thread < count; thread++) {
        bool shown = thread < quiet->count && !quiet->items[thread];
        quiet->items[thread] = states_is_dstops(sources->trace, thread) ||
                               !(is_traced(sources, thread) || works(sources, thread, shown) ||
                                 is_link(sources, thread, any_traced));
        any_shown |= !quiet->items[thread];
    }
    quiet->count = count;
    /* Where nothing moves, the question is where the program's own code stands. */
    for (uint32_t thread = 0; !any_shown && thread < count; thread++)
        quiet->items[thread] = !thread_digest_traits(sources->digest, thread)->own_code ||
                               !stirs(sources, thread, LANE_STACKS);
    return true;
}
