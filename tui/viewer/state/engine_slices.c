/* One process's turns are found by walking, which is quick at a thousand turns a second. */
#include "tui/viewer/state/engine_slices.h"

static bool is_shown(const struct trace *trace, struct slice slice, uint32_t depth)
{
    return depth == 0 ||
           (slice.arg == depth - 1 && trace_label(trace, slice.label)->kind == SLICE_RESIDENT);
}

static bool holds(struct slice slice, int64_t time_ns)
{
    return slice.start_ns <= time_ns && time_ns < slice.end_ns;
}

static int rank_of(const struct trace *trace, struct slice slice, int64_t time_ns)
{
    return 2 * holds(slice, time_ns) + (trace_label(trace, slice.label)->kind != SLICE_ENGINE_LOST);
}

/* Its index, or the row's count. */
static size_t pick_in_row(const struct trace *trace, const struct row *row, uint32_t depth,
                          int64_t time_ns, struct span span)
{
    size_t at = row_open_from(row, time_ns);
    if (at < row_count(row) && holds(row_slice(row, at), time_ns) &&
        is_shown(trace, row_slice(row, at), depth))
        return at;
    size_t end = row_starting_from(row, span.to_ns);
    at = row_open_from(row, span.from_ns);
    while (at < end && !is_shown(trace, row_slice(row, at), depth))
        at++;
    if (at >= end)
        return row_count(row);
    size_t longest = row_longest(row, at, end);
    return is_shown(trace, row_slice(row, longest), depth) ? longest : at;
}

struct placed engine_slices_pick(const struct trace *trace, uint32_t id, uint32_t depth,
                                 int64_t time_ns, struct span span)
{
    const struct lane *lane = &trace->lanes.items[id];
    struct placed best = {.lane = NO_ID};
    for (uint32_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t at = pick_in_row(trace, row, depth, time_ns, span);
        if (at < row_count(row) &&
            (best.lane == NO_ID ||
             rank_of(trace, row_slice(row, at), time_ns) > rank_of(trace, best.slice, time_ns)))
            best = (struct placed){id, r, row_slice(row, at)};
    }
    return best;
}

struct placed engine_slices_next(const struct trace *trace, struct placed from, uint32_t depth,
                                 int direction)
{
    const struct lane *lane = &trace->lanes.items[from.lane];
    struct placed best = {.lane = NO_ID};
    for (uint32_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        bool earlier_row = direction > 0 ? r <= from.row : r < from.row;
        size_t at = row_starting_from(row, from.slice.start_ns + earlier_row) - (direction < 0);
        while (at < row_count(row) && !is_shown(trace, row_slice(row, at), depth))
            at = direction > 0 ? at + 1 : at - 1;
        if (at >= row_count(row))
            continue;
        struct slice slice = row_slice(row, at);
        if (best.lane == NO_ID || (slice.start_ns < best.slice.start_ns) == (direction > 0))
            best = (struct placed){from.lane, r, slice};
    }
    return best;
}
