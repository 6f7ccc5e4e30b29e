/* A thread's correlation ids rise with time, so its calls can be searched by id as well as by time.
 * Calls that have no id are stepped over. */
#include "model/trace/correlation.h"

#include "model/trace/callers.h"
#include "model/trace/coverage.h"

enum {
    /* A launch queue holds about a thousand entries, but each may be a graph. */
    WORK_SEARCHED = 200000,
    UNNUMBERED_SKIPPED = 64,
    /* In a steady loop, a few guesses by proportion find an id. Halving bounds the other cases. */
    GUESSES = 6,
    /* So few are searched faster than a table is asked. */
    FEW_LANES = 8
};

static const struct placed nothing = {.lane = NO_ID};

/* Where the id would be in [low, high), if ids rose evenly. Differences are modulo 2^32, because
 * the ids wrap. */
static size_t guess_call(const struct row *row, size_t low, size_t high, uint32_t correlation)
{
    uint32_t first = row->cells.items[low].arg, last = row->cells.items[high - 1].arg;
    if (first == 0 || last == 0 || first == last)
        return low + (high - low) / 2;
    if (correlation - first > last - first)
        return correlation - first < UINT32_C(1) << 31 ? high - 1 : low;
    return low + (size_t)((uint64_t)(correlation - first) * (high - 1 - low) / (last - first));
}

static size_t find_call(const struct row *row, uint32_t correlation)
{
    size_t low = 0, high = row_count(row);
    for (int step = 0; low < high; step++) {
        size_t middle =
            step < GUESSES ? guess_call(row, low, high, correlation) : low + (high - low) / 2;
        size_t at = middle;
        while (at + 1 < high && at - middle < UNNUMBERED_SKIPPED && row_slice(row, at).arg == 0)
            at++;
        uint32_t found = row_slice(row, at).arg;
        if (found == correlation)
            return at;
        if (found != 0 && correlation - found < UINT32_C(1) << 31)
            low = at + 1;
        else
            high = middle;
    }
    return SIZE_MAX;
}

static struct placed launch_in(const struct trace *trace, uint32_t id, uint32_t process,
                               uint32_t correlation)
{
    const struct lane *lane = &trace->lanes.items[id];
    if (lane->kind != LANE_CALLS || lane->process != process)
        return nothing;
    for (uint32_t r = 0; r < lane->rows.count; r++) {
        size_t index = find_call(lane->rows.items[r], correlation);
        if (index != SIZE_MAX)
            return (struct placed){id, r, row_slice(lane->rows.items[r], index)};
    }
    return nothing;
}

struct placed correlation_launch(const struct trace *trace, uint32_t process, struct slice work,
                                 uint32_t hint)
{
    if (work.arg == 0)
        return nothing;
    struct placed found = hint == NO_ID ? nothing : launch_in(trace, hint, process, work.arg);
    size_t searched = 0;
    for (uint32_t id = trace_first_lane(trace, process, LANE_CALLS), known;
         found.lane == NO_ID && id != NO_ID; id = trace->lanes.items[id].next) {
        if (searched++ == FEW_LANES &&
            callers_find(trace->callers, trace->lanes.items, process, work.arg, &known))
            return known == NO_ID ? nothing : launch_in(trace, known, process, work.arg);
        found = launch_in(trace, id, process, work.arg);
    }
    if (searched > FEW_LANES)
        callers_searched(trace->callers, trace->lanes.items, trace->lanes.count, searched);
    return found;
}

struct placed correlation_work(const struct trace *trace, uint32_t process, struct slice call)
{
    struct placed first = nothing;
    for (uint32_t id = trace_first_lane(trace, process, LANE_STREAM); call.arg != 0 && id != NO_ID;
         id = trace->lanes.items[id].next) {
        const struct lane *lane = &trace->lanes.items[id];
        for (uint32_t r = 0; r < lane->rows.count; r++) {
            const struct row *row = lane->rows.items[r];
            /* Some tracers' GPU clocks run a little behind their calls'. */
            size_t from = row_starting_from(row, call.start_ns - MS_NS);
            for (size_t i = from; i < row_count(row) && i - from < WORK_SEARCHED; i++) {
                struct slice work = row_slice(row, i);
                if (first.lane != NO_ID && work.start_ns >= first.slice.start_ns)
                    break;
                if (work.arg == call.arg)
                    first = (struct placed){id, r, work};
            }
        }
    }
    return first;
}

static bool is_outside(struct slice a, struct slice b)
{
    return a.start_ns < b.start_ns || (a.start_ns == b.start_ns && a.end_ns > b.end_ns);
}

size_t correlation_around(const struct trace *trace, uint32_t thread, struct span span,
                          struct placed *around, size_t capacity)
{
    static const enum lane_kind kinds[] = {LANE_RANGES, LANE_SPANS};
    size_t count = 0;
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        uint32_t id = trace->threads.items[thread].lanes[kinds[k]];
        for (uint32_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
            const struct row *row = trace->lanes.items[id].rows.items[r];
            size_t after = row_starting_from(row, span.from_ns + 1);
            if (after == 0 || count == capacity)
                continue;
            struct slice slice = row_slice(row, after - 1);
            if (slice.end_ns < span.to_ns || slice.end_ns <= span.from_ns)
                continue;
            size_t at = count++;
            for (; at > 0 && is_outside(slice, around[at - 1].slice); at--)
                around[at] = around[at - 1];
            around[at] = (struct placed){id, r, slice};
        }
    }
    return count;
}

int64_t correlation_cpu_ns(const struct trace *trace, uint32_t thread, struct span span)
{
    const struct thread *owner = &trace->threads.items[thread];
    if (!coverage_recorded(trace, owner->process, SOURCE_CPU))
        return -1;
    uint32_t id = owner->lanes[LANE_CPU];
    int64_t total_ns = 0;
    for (size_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
        const struct row *row = trace->lanes.items[id].rows.items[r];
        size_t first = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
        if (first >= end)
            continue;
        /* A thread's lane is exact or sampled throughout. */
        if (trace_label(trace, row_slice(row, first).label)->kind != SLICE_CPU_SAMPLED) {
            total_ns += row_busy_ns(row, span);
            continue;
        }
        for (size_t i = first; i < end; i++) {
            struct slice bin = row_slice(row, i);
            int64_t part_ns =
                span_length_ns(span_clip(span, (struct span){bin.start_ns, bin.end_ns}));
            if (part_ns > 0)
                total_ns += (int64_t)((double)bin.arg * US_NS * (double)part_ns /
                                      (double)(bin.end_ns - bin.start_ns));
        }
    }
    return total_ns;
}
