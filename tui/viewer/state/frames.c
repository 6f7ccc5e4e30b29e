/* Looks only at the middle of the busiest lane, so that it costs the same in any trace. */
#include "tui/viewer/state/frames.h"

#include "tui/viewer/state/slice_search.h"

enum {
    PERIODS_TAKEN = 9,
};

static struct placed middle_of(const struct trace *trace, uint32_t id, uint32_t r)
{
    const struct row *row = trace->lanes.items[id].rows.items[r];
    return (struct placed){id, r, row_slice(row, row_count(row) / 2)};
}

/* `kinds` has a bit for each kind of lane to look at. */
static struct placed busiest_of(const struct trace *trace, unsigned kinds)
{
    uint32_t best = NO_ID;
    size_t most = 0;
    for (uint32_t id = 0; id < trace->lanes.count; id++) {
        size_t count =
            kinds >> trace->lanes.items[id].kind & 1 ? lane_count(&trace->lanes.items[id]) : 0;
        if (count > most) {
            most = count;
            best = id;
        }
    }
    for (size_t least = 4; best != NO_ID && least > 0; least /= 4)
        for (uint32_t r = 0; r < trace->lanes.items[best].rows.count; r++)
            if (row_count(trace->lanes.items[best].rows.items[r]) >= least)
                return middle_of(trace, best, r);
    return (struct placed){.lane = NO_ID};
}

struct placed frames_busiest(const struct trace *trace)
{
    struct placed found = busiest_of(trace, kinds_lanes_with(LANE_HAS_RANGES));
    if (found.lane == NO_ID)
        found = busiest_of(trace, 1 << LANE_CALLS | 1 << LANE_STATE);
    return found.lane != NO_ID ? found
                               : busiest_of(trace, 1 << LANE_CPU | 1 << LANE_OS | 1 << LANE_STACKS);
}

int64_t frames_period_ns(const struct trace *trace, struct placed at)
{
    const struct row *row = trace->lanes.items[at.lane].rows.items[at.row];
    int64_t periods_ns[PERIODS_TAKEN], later_ns = at.slice.start_ns;
    size_t count = 0, index = row_starting_from(row, later_ns);
    for (size_t n = 0; index > 0 && n < SLICES_SEARCHED && count < PERIODS_TAKEN; n++) {
        struct slice slice = row_slice(row, --index);
        if (!slice_search_is_like(trace, slice, at.slice))
            continue;
        size_t to = count++;
        for (; to > 0 && periods_ns[to - 1] > later_ns - slice.start_ns; to--)
            periods_ns[to] = periods_ns[to - 1];
        periods_ns[to] = later_ns - slice.start_ns;
        later_ns = slice.start_ns;
    }
    return count ? periods_ns[(count - 1) / 2] : 0;
}

struct placed frames_find(struct viewer *viewer, struct placed work)
{
    const struct trace *trace = viewer->trace;
    if (work.lane == NO_ID)
        return frames_busiest(trace);
    struct placed ranges[PROJECTION_DEPTH];
    size_t count = projection_ranges(viewer->projection, trace->lanes.items[work.lane].owner,
                                     work.slice, ranges);
    for (size_t i = 0; i < count; i++)
        if (trace_label(trace, ranges[i].slice.label)->kind != SLICE_OPERATOR &&
            frames_period_ns(trace, ranges[i]) > 0)
            return ranges[i];
    return work;
}

struct placed frames_busiest_work(const struct trace *trace)
{
    return busiest_of(trace, 1 << LANE_STREAM);
}
