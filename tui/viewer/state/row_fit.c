/* Rows must not jump: zooming in past a few frames changes nothing, nor does freezing, and a live
 * screen only ever gets denser. */
#include "tui/viewer/state/row_fit.h"

enum {
    GPU_PART = 3 /* of the rows, which GPUs may have while others are out of sight */
};

void row_fit_time(struct viewer *viewer)
{
    struct row_fit *fit = &viewer->fit;
    struct span visible = axis_span(viewer->at.axis);
    bool moved = visible.from_ns != fit->visible.from_ns || visible.to_ns != fit->visible.to_ns;
    fit->visible = visible;
    if (!moved || state_running(viewer))
        return;
    int64_t width_ns = max_ns(span_length_ns(visible), fit->least_ns);
    struct span within = span_clip(visible, fit->judged);
    if (span_length_ns(within) == span_length_ns(visible) &&
        span_length_ns(fit->judged) <= width_ns + width_ns / 8)
        return;
    struct span extent = viewer->extent;
    int64_t from_ns = visible.from_ns - (width_ns - span_length_ns(visible)) / 2;
    from_ns = max_ns(extent.from_ns, min_ns(from_ns, extent.to_ns - width_ns));
    fit->judged = (struct span){from_ns, from_ns + width_ns};
    state_rebuild(viewer);
}

/* How many tracks come before the first of that kind. */
static size_t rows_before(const struct tracks *tracks, enum track_kind kind)
{
    size_t count = 0;
    while (count < tracks->list.count && tracks->list.items[count].kind != kind &&
           tracks->list.items[count].kind != TRACK_METERS)
        count++;
    return count;
}

/* Every stream must be in sight, and under them a thread that is in trouble. Engines need not. */
static size_t rows_for_streams(const struct viewer *viewer)
{
    size_t last = viewer->concern >= CONCERN_STALL ? state_last_blamed_track(viewer) : SIZE_MAX;
    if (last != SIZE_MAX)
        return last + 1;
    size_t count = rows_before(&viewer->tracks, TRACK_PROCESS);
    while (count > viewer->tracks.gpu_tracks &&
           viewer->tracks.list.items[count - 1].kind == TRACK_LANE &&
           viewer->trace->lanes.items[viewer->tracks.list.items[count - 1].owner].kind ==
               LANE_ENGINE)
        count--;
    return count;
}

static void set_density(struct viewer *viewer, enum density *density, enum density value)
{
    if (*density == value)
        return;
    *density = value;
    state_rebuild(viewer);
}

void row_fit_height(struct viewer *viewer, int rows)
{
    struct tracks *tracks = &viewer->tracks;
    struct row_fit *fit = &viewer->fit;
    bool follows = state_running(viewer) ? !viewer->steered : !viewer->pressed;
    if (fit->done && !(follows && (rows != fit->rows || tracks->list.count != fit->tracks)))
        return;
    if (!fit->done || !state_running(viewer)) {
        set_density(viewer, &tracks->hardware_density, DENSITY_ROOMY);
        set_density(viewer, &tracks->stream_density, DENSITY_ROOMY);
        set_density(viewer, &tracks->thread_density, DENSITY_ROOMY);
    }
    size_t room = (size_t)max_ns(0, rows);
    if (tracks->hardware_density == DENSITY_ROOMY && tracks->gpu_tracks > room / GPU_PART &&
        rows_before(tracks, TRACK_METERS) > room)
        set_density(viewer, &tracks->hardware_density, DENSITY_SNUG);
    /* Counters give way before the rows that name the models do. */
    for (enum density density = DENSITY_SNUG; density <= DENSITY_TIGHT; density++) {
        if (tracks->hardware_density < density && rows_for_streams(viewer) > room)
            set_density(viewer, &tracks->hardware_density, density);
        if (tracks->gpu_count > 0 && tracks->stream_density < density &&
            rows_for_streams(viewer) > room)
            set_density(viewer, &tracks->stream_density, density);
    }
    bool was_tight = tracks->thread_density == DENSITY_TIGHT;
    while (tracks->thread_density < DENSITY_TIGHT && rows_before(tracks, TRACK_METERS) > room)
        set_density(viewer, &tracks->thread_density, tracks->thread_density + 1);
    /* Whoever has to scroll anyway may as well see the ranges. */
    if (!was_tight && rows_before(tracks, TRACK_METERS) > room)
        set_density(viewer, &tracks->thread_density, DENSITY_SNUG);
    fit->done = true;
    fit->rows = rows;
    fit->tracks = tracks->list.count;
}
