/* A beat is steady if its last periods agree and it has gone on for most of a second, which a burst
 * of equal slices has not. */
#include "tui/viewer/state/steady_beat.h"

#include "tui/viewer/state/frames.h"

/* A few longer frames are no easier to read than a rolling second. */
#define LONGEST_PERIOD_NS (500 * MS_NS)
#define LOOK_NS (200 * MS_NS)

enum {
    LOOKS = 4,
    PERIODS_MISSED = 3, /* at each look, an instance has begun within this many periods */
    WORK_TRIED = 32,    /* of a frame's first kernels and copies */
};

static const struct steady_beat none = {.instance = {.lane = NO_ID}};

/* `least_ns` tells a frame's own slice from one that comes several times in it. */
static struct steady_beat try_slice(const struct viewer *viewer, struct placed at, int64_t least_ns)
{
    int64_t period_ns = at.lane == NO_ID ? 0 : frames_steady_ns(viewer->trace, at);
    if (period_ns <= least_ns || period_ns > LONGEST_PERIOD_NS)
        return none;
    for (int look = 0; look < LOOKS; look++) {
        int64_t time_ns = viewer->extent.to_ns - (look + 1) * LOOK_NS;
        int64_t start_ns = frames_latest_before(viewer->trace, at, time_ns).slice.start_ns;
        if (start_ns >= time_ns || start_ns < time_ns - PERIODS_MISSED * period_ns)
            return none;
    }
    return (struct steady_beat){at, period_ns};
}

/* The newest slices may still wait for the range around them, and so lie in another row. */
static struct steady_beat of_thread(const struct viewer *viewer, uint32_t thread)
{
    uint32_t id = thread == NO_ID ? NO_ID : viewer->trace->threads.items[thread].lanes[LANE_RANGES];
    const struct lane *lane = id == NO_ID ? NULL : &viewer->trace->lanes.items[id];
    struct steady_beat found = none;
    for (uint32_t r = 0; lane && r < lane->rows.count && !found.period_ns; r++) {
        const struct row *row = lane->rows.items[r];
        size_t next = row_starting_from(row, viewer->extent.to_ns - LONGEST_PERIOD_NS / 2);
        if (next > 0)
            found = try_slice(viewer, (struct placed){id, r, row_slice(row, next - 1)}, 0);
    }
    return found;
}

static struct steady_beat of_path(const struct viewer *viewer, const struct pipeline *path)
{
    struct steady_beat found = of_thread(viewer, path->thread);
    for (size_t i = 0; i < path->threads.count && !found.period_ns; i++)
        found = of_thread(viewer, path->threads.items[i]);
    return found;
}

static struct steady_beat of_model(struct viewer *viewer, const struct model *model)
{
    const struct trace *trace = viewer->trace;
    uint32_t id = model->streams.count ? trace->streams.items[model->streams.items[0]].lane : NO_ID;
    if (id == NO_ID || trace->lanes.items[id].rows.count == 0)
        return none;
    const struct row *row = trace->lanes.items[id].rows.items[0];
    struct span frame = model->each_frame.items[model->each_frame.count - 1].on_gpu;
    size_t first = row_starting_from(row, frame.from_ns), end = row_starting_from(row, frame.to_ns);
    int64_t least_ns = focus_model_period_ns(model) / 4 * 3;
    struct steady_beat found = none;
    for (size_t i = first; i < end && i < first + WORK_TRIED && !found.period_ns; i++) {
        struct placed work = {id, 0, row_slice(row, i)};
        if (i == first)
            found = try_slice(viewer, frames_find(viewer, work), least_ns);
        if (!found.period_ns)
            found = try_slice(viewer, work, least_ns);
    }
    return found;
}

struct steady_beat steady_beat_find(struct viewer *viewer, const struct focus *focus)
{
    /* Only a rolling screen shows for how long nothing has come. */
    if (focus->concern == CONCERN_STUCK)
        return none;
    if (focus->path && (focus->concern == CONCERN_DROPPING || !focus->model))
        return of_path(viewer, focus->path);
    if (focus->model)
        return of_model(viewer, focus->model);
    struct steady_beat found = of_thread(viewer, focus->thread);
    uint32_t busiest = frames_busiest(viewer->trace).lane;
    if (!found.period_ns && busiest != NO_ID)
        found = of_thread(viewer, viewer->trace->lanes.items[busiest].owner);
    return found;
}
