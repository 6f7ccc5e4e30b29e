/* Looks only at the middle of the busiest lane, so that it costs the same in any trace. */
#include "tui/viewer/state/frames.h"

#include "model/analysis/threads/states.h"
#include "tui/viewer/state/slice_search.h"

enum {
    PERIODS_TAKEN = 9,
    STEADY_PERIODS = 5,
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
        const struct lane *lane = &trace->lanes.items[id];
        size_t count = kinds >> lane->kind & 1 ? lane_count(lane) : 0;
        if (count > most && !(lane_descriptors[lane->kind].owner == OWNER_THREAD &&
                              states_is_dstops(trace, lane->owner))) {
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

/* Shortest first. Returns how many. */
static size_t take_periods(const struct trace *trace, struct placed at,
                           int64_t periods_ns[PERIODS_TAKEN])
{
    const struct row *row = trace->lanes.items[at.lane].rows.items[at.row];
    int64_t later_ns = at.slice.start_ns;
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
    return count;
}

int64_t frames_period_ns(const struct trace *trace, struct placed at)
{
    int64_t periods_ns[PERIODS_TAKEN];
    size_t count = take_periods(trace, at, periods_ns);
    return count ? periods_ns[(count - 1) / 2] : 0;
}

int64_t frames_steady_ns(const struct trace *trace, struct placed at)
{
    int64_t periods_ns[PERIODS_TAKEN];
    size_t count = take_periods(trace, at, periods_ns);
    if (count < STEADY_PERIODS)
        return 0;
    /* One late frame makes one period long and the next short. */
    int64_t median_ns = periods_ns[(count - 1) / 2];
    return periods_ns[count - 2] - periods_ns[1] <= median_ns / 2 ? median_ns : 0;
}

struct placed frames_latest_before(const struct trace *trace, struct placed like, int64_t time_ns)
{
    const struct lane *lane = &trace->lanes.items[like.lane];
    struct placed best = like;
    /* One that is too new to have its picture whole gives way to an older one. */
    int64_t best_ns = like.slice.start_ns < time_ns ? like.slice.start_ns : TIME_MIN;
    for (uint32_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t index = row_starting_from(row, time_ns);
        for (size_t n = 0; index > 0 && n < SLICES_SEARCHED; n++) {
            struct slice slice = row_slice(row, --index);
            if (slice.start_ns <= best_ns)
                break;
            if (slice_search_is_like(trace, slice, like.slice)) {
                best = (struct placed){like.lane, r, slice};
                best_ns = slice.start_ns;
            }
        }
    }
    return best;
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
