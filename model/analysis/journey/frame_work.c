/* A stream runs its work in the order of its launches, and correlation ids rise with them. So the
 * search of a stream ends soon after the last id that it looks for. */
#include "model/analysis/journey/frame_work.h"

#include <stdlib.h>

/* Some tracers' GPU clocks run a little behind their calls'. */
#define CLOCK_SLACK_NS MS_NS

enum {
    MOST_WORKS = 50000,
    MOST_SEARCHED = 400000,
    /* Threads that share a stream can pass each other between taking an id and launching. */
    OVERTAKERS = 256,
};

static int64_t launched_ns(const struct frame_work *work)
{
    return work->call.lane == NO_ID ? work->work.slice.start_ns : work->call.slice.start_ns;
}

static int compare_launches(const void *left, const void *right)
{
    const struct frame_work *a = left, *b = right;
    int64_t difference_ns = launched_ns(a) != launched_ns(b)
                                ? launched_ns(a) - launched_ns(b)
                                : a->work.slice.start_ns - b->work.slice.start_ns;
    if (difference_ns != 0)
        return difference_ns > 0 ? 1 : -1;
    return (a->work.lane > b->work.lane) - (a->work.lane < b->work.lane);
}

static void sort(struct frame_works *works)
{
    if (works->count > 0)
        qsort(works->items, works->count, sizeof *works->items, compare_launches);
}

static bool add(struct frame_works *works, struct placed work, struct placed call)
{
    works->cut |= works->count == MOST_WORKS;
    return works->cut || ARRAY_PUSH(*works, (struct frame_work){work, call});
}

struct work_search {
    const struct trace *trace;
    uint32_t calls; /* the thread's lane */
    struct span span;
    uint32_t first_id, last_id;
    size_t searched;
};

static bool search_row(struct work_search *search, uint32_t id, uint32_t r,
                       struct frame_works *works)
{
    const struct lane *lane = &search->trace->lanes.items[id];
    const struct row *row = lane->rows.items[r];
    size_t later = 0;
    for (size_t i = row_starting_from(row, search->span.from_ns - CLOCK_SLACK_NS);
         i < row_count(row) && later < OVERTAKERS && !works->cut; i++) {
        struct slice work = row_slice(row, i);
        works->cut = ++search->searched == MOST_SEARCHED;
        /* The ids wrap. */
        if (work.arg - search->first_id > search->last_id - search->first_id) {
            later += work.arg - search->last_id < UINT32_C(1) << 31;
            continue;
        }
        struct placed call = correlation_launch(search->trace, lane->process, work, search->calls);
        if (call.lane == search->calls && call.slice.start_ns >= search->span.from_ns &&
            call.slice.start_ns < search->span.to_ns &&
            !add(works, (struct placed){id, r, work}, call))
            return false;
    }
    return true;
}

bool frame_work_launched(const struct trace *trace, uint32_t thread, struct span span,
                         struct frame_works *works)
{
    const struct row *calls = trace_thread_row(trace, thread, LANE_CALLS);
    size_t first = calls ? row_starting_from(calls, span.from_ns) : 0;
    size_t end = calls ? row_starting_from(calls, span.to_ns) : 0;
    works->count = 0;
    works->cut = false;
    while (first < end && row_slice(calls, first).arg == 0)
        first++;
    while (first < end && row_slice(calls, end - 1).arg == 0)
        end--;
    if (first >= end)
        return true;
    struct work_search search = {trace,
                                 trace->threads.items[thread].lanes[LANE_CALLS],
                                 span,
                                 row_slice(calls, first).arg,
                                 row_slice(calls, end - 1).arg,
                                 0};
    for (uint32_t id = trace_first_lane(trace, trace->threads.items[thread].process, LANE_STREAM);
         id != NO_ID; id = trace->lanes.items[id].next)
        for (uint32_t r = 0; r < trace->lanes.items[id].rows.count; r++)
            if (!search_row(&search, id, r, works))
                return false;
    sort(works);
    return true;
}

static bool add_run(const struct trace *trace, const struct work_run *run,
                    struct frame_works *works)
{
    uint32_t id = trace->streams.items[run->stream].lane, hint = NO_ID;
    for (uint32_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
        const struct row *row = trace->lanes.items[id].rows.items[r];
        for (size_t i = row_starting_from(row, run->first_ns),
                    end = row_starting_from(row, run->last_ns + 1);
             i < end && !works->cut; i++) {
            struct placed work = {id, r, row_slice(row, i)};
            struct placed call =
                correlation_launch(trace, trace->lanes.items[id].process, work.slice, hint);
            hint = call.lane;
            if (!add(works, work, call))
                return false;
        }
    }
    return true;
}

bool frame_work_of_model(const struct trace *trace, const struct model *model, uint32_t frame,
                         struct frame_works *works)
{
    works->count = 0;
    works->cut = false;
    for (size_t i = 0; i < model->work_runs.count; i++)
        if (model->work_runs.items[i].frame == frame &&
            !add_run(trace, &model->work_runs.items[i], works))
            return false;
    sort(works);
    return true;
}
