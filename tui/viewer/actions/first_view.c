/* Shows a few frames where they can be told, and otherwise a few dozen slices. */
#include "tui/viewer/actions/first_view.h"

#include "tui/viewer/actions/move.h"
#include "tui/viewer/actions/opening_span.h"
#include "tui/viewer/state/frames.h"
#include "tui/viewer/state/lead_limit.h"

/* Less would hold only a few samples. */
#define LEAST_STATES_NS (250 * MS_NS)
/* Live, two threads that are equally to blame would change places with every answer. */
#define BLAME_HOLDS_NS (3 * SECOND_NS)

enum {
    SLICES_SHOWN = 40,
    FRAMES_ASKED = 16, /* for their threads: a scheduler hands a model from one to the next */
};

static struct span around_slices(const struct trace *trace, struct placed at)
{
    const struct row *row = trace->lanes.items[at.lane].rows.items[at.row];
    size_t index = row_starting_from(row, at.slice.start_ns), count = row_count(row);
    size_t first = index > SLICES_SHOWN / 2 ? index - SLICES_SHOWN / 2 : 0;
    size_t last = first + SLICES_SHOWN < count ? first + SLICES_SHOWN : count - 1;
    struct span span = {row_slice(row, first).start_ns, row_slice(row, last).end_ns};
    int64_t margin_ns = span_length_ns(span) / 40;
    if (trace->lanes.items[at.lane].kind == LANE_STATE)
        margin_ns = max_ns(margin_ns, (LEAST_STATES_NS - span_length_ns(span)) / 2);
    return (struct span){span.from_ns - margin_ns, span.to_ns + margin_ns};
}

/* The middle slice may be a sliver, which would say little in the details. */
static struct placed longest_in_sight(const struct trace *trace, struct placed at,
                                      struct span visible)
{
    const struct row *row = trace->lanes.items[at.lane].rows.items[at.row];
    size_t first = row_starting_from(row, visible.from_ns), end = row_open_from(row, visible.to_ns);
    if (first >= end)
        return at;
    struct slice longest = row_slice(row, row_longest(row, first, end));
    if ((longest.end_ns - longest.start_ns) / 2 > at.slice.end_ns - at.slice.start_ns)
        at.slice = longest;
    return at;
}

/* --from and --to ask for all of their time. */
static void show(struct viewer *viewer, struct span span)
{
    struct position *at = &viewer->at;
    if (viewer->options->from_ns < 0 && viewer->options->to_ns < 0)
        at->axis = axis_within(axis_over(span, at->axis.columns), viewer->extent);
    viewer->opening = viewer->fit.judged = axis_span(at->axis);
    viewer->fit.least_ns = min_ns(span_length_ns(span), span_length_ns(viewer->opening));
    viewer->fit.done = false;
    viewer->first_track = 0;
    at->cursor_ns = viewer->opening.from_ns + span_length_ns(viewer->opening) / 2;
    state_rebuild(viewer);
}

static void select_first(struct viewer *viewer, struct placed slice)
{
    if (slice.lane != NO_ID)
        move_select(viewer, slice);
    viewer->at.on_purpose = false;
    state_rebuild(viewer);
}

/* From the start of the frame that the slice lies in. Empty where ranges tell of no frame. */
static struct span frames_from(const struct viewer *viewer, struct placed frame, struct slice slice)
{
    const struct trace *trace = viewer->trace;
    int64_t period_ns = kinds_lane_is(trace->lanes.items[frame.lane].kind, LANE_HAS_RANGES)
                            ? frames_period_ns(trace, frame)
                            : 0;
    int64_t width_ns = focus_frames_ns(period_ns, viewer->at.axis.columns);
    if (period_ns == 0 || width_ns == 0)
        return (struct span){0};
    /* The launches may be frames ahead of their work. */
    int64_t from_ns = frame.slice.start_ns - period_ns / 16;
    from_ns += (slice.start_ns - from_ns) / period_ns * period_ns;
    return (struct span){from_ns, from_ns + width_ns};
}

bool first_view_place(struct viewer *viewer)
{
    const struct trace *trace = viewer->trace;
    struct position *at = &viewer->at;
    struct placed work = frames_busiest_work(trace), frame = frames_find(viewer, work);
    at->axis = axis_over(viewer->extent, at->axis.columns);
    at->cursor_ns = viewer->extent.from_ns;
    if (frame.lane == NO_ID)
        return false;
    struct placed subject = work.lane != NO_ID ? work : frame;
    struct span span = frames_from(viewer, frame, subject.slice);
    if (span_length_ns(span) == 0)
        span = opening_span_typical(viewer, around_slices(trace, subject));
    show(viewer, span);
    select_first(viewer, longest_in_sight(trace, subject, viewer->opening));
    return true;
}

static struct placed pick_lane(const struct viewer *viewer, uint32_t lane, uint32_t depth,
                               int64_t time_ns, struct span span)
{
    struct track track = {.kind = TRACK_LANE, .owner = lane, .depth = depth};
    return lane == NO_ID ? (struct placed){.lane = NO_ID}
                         : tracks_pick(viewer->trace, track, time_ns, span);
}

/* The innermost range that takes half of the thread's outermost one at that time. */
static struct placed main_range(const struct viewer *viewer, uint32_t thread, int64_t time_ns)
{
    const struct trace *trace = viewer->trace;
    uint32_t lane = trace->threads.items[thread].lanes[LANE_RANGES];
    struct placed found = pick_lane(viewer, lane, 0, time_ns, axis_span(viewer->at.axis));
    struct span outer = {found.slice.start_ns, found.slice.end_ns};
    for (uint32_t depth = 1; found.lane != NO_ID; depth++) {
        struct span span = {found.slice.start_ns, found.slice.end_ns};
        struct placed inner = pick_lane(viewer, lane, depth, TIME_MIN, span);
        if (inner.lane == NO_ID ||
            kinds_slice_is(trace_label(trace, inner.slice.label)->kind, SLICE_IS_WAIT) ||
            inner.slice.end_ns - inner.slice.start_ns < span_length_ns(outer) / 2)
            break;
        found = inner;
    }
    return found;
}

/* The stage's last instance that ends by the end of the span, where there is one. */
static struct placed instance_of(const struct trace *trace, const struct stage *stage,
                                 struct span span)
{
    struct placed at = frames_latest_before(trace, stage->slowest, span.to_ns);
    for (int n = 0; n < SLICES_SHOWN && at.slice.end_ns > span.to_ns; n++)
        at = frames_latest_before(trace, at, at.slice.start_ns);
    return at;
}

/* A thread with no frames to go by has the width of its own rhythm. */
static void open_on_thread(struct viewer *viewer, const struct focus *focus, bool framed)
{
    const struct trace *trace = viewer->trace;
    const struct thread *thread = &trace->threads.items[focus->thread];
    struct placed instance = lead_limit_instance(viewer, &focus->staged->stages.bottleneck,
                                                 framed ? viewer->opening : focus->staged->span);
    if (instance.lane == NO_ID)
        return;
    struct span span =
        span_clip(slice_span(instance.slice), framed ? viewer->opening : viewer->extent);
    int64_t middle_ns = span.from_ns + span_length_ns(span) / 2;
    int64_t width_ns = span_length_ns(viewer->opening);
    struct placed state =
        pick_lane(viewer, thread->lanes[LANE_STATE], 0, middle_ns, viewer->extent);
    if (thread->lanes[LANE_RANGES] == NO_ID && state.lane != NO_ID &&
        state.lane == thread->lanes[LANE_STATE])
        width_ns = span_length_ns(around_slices(trace, state));
    if (!framed)
        show(viewer, (struct span){middle_ns - width_ns / 2, middle_ns + width_ns / 2});
    select_first(viewer,
                 thread->lanes[LANE_RANGES] != NO_ID && state.lane != NO_ID ? state : instance);
}

static void open_on_stage(struct viewer *viewer, const struct stage *stage, bool framed)
{
    const struct trace *trace = viewer->trace;
    struct placed instance = instance_of(trace, stage, viewer->opening);
    struct span span = frames_from(viewer, instance, instance.slice);
    if (!framed && span_length_ns(span) > 0)
        show(viewer, span);
    if (instance.slice.start_ns < viewer->opening.to_ns &&
        instance.slice.end_ns > viewer->opening.from_ns)
        select_first(viewer, instance);
}

/* What the thread did at that time: its range, or else its sample, or else its state. */
static struct placed doing_at(const struct viewer *viewer, uint32_t thread, int64_t time_ns)
{
    const uint32_t *lanes = viewer->trace->threads.items[thread].lanes;
    struct placed found = main_range(viewer, thread, time_ns);
    if (found.lane == NO_ID)
        found = pick_lane(viewer, lanes[LANE_STACKS], 0, time_ns, viewer->opening);
    return found.lane != NO_ID ? found
                               : pick_lane(viewer, lanes[LANE_STATE], 0, time_ns, viewer->opening);
}

/* The longest work of the model's in the middle of the view, or else anywhere in it. */
static struct placed work_of(const struct viewer *viewer, const struct model *model)
{
    const struct trace *trace = viewer->trace;
    uint32_t id = model->streams.count ? trace->streams.items[model->streams.items[0]].lane : NO_ID;
    int64_t third_ns = span_length_ns(viewer->opening) / 3;
    struct span middle = {viewer->opening.from_ns + third_ns, viewer->opening.to_ns - third_ns};
    struct placed work = pick_lane(viewer, id, 0, TIME_MIN, middle);
    return work.lane != NO_ID ? work : pick_lane(viewer, id, 0, TIME_MIN, viewer->opening);
}

/* Where no stage is the limit, the one that comes nearest to it. */
static const struct stage *busiest_stage(const struct stages *stages)
{
    const struct stage *busiest = NULL;
    for (const struct stage *stage = stages->items; stage < stages->items + stages->count; stage++)
        if (stage->slowest.lane != NO_ID && stage->load > (busiest ? busiest->load : 0))
            busiest = stage;
    return busiest;
}

static void open_on_host(struct viewer *viewer, const struct focus *focus, bool framed)
{
    const struct stage *stage = focus->stage;
    if (!stage && focus->thread == NO_ID && framed)
        stage = busiest_stage(&focus->staged->stages);
    if (stage && stage->slowest.lane != NO_ID)
        open_on_stage(viewer, stage, framed);
    else if (focus->thread != NO_ID)
        open_on_thread(viewer, focus, framed);
}

static int64_t trouble_ns(const struct viewer *viewer, const struct focus *focus)
{
    if (focus->concern == CONCERN_STALL)
        return focus->stalls->items[0].span.from_ns +
               span_length_ns(focus->stalls->items[0].span) / 2;
    return focus->concern == CONCERN_STUCK ? viewer->opening.to_ns - 1 : viewer->at.cursor_ns;
}

static void open_on(struct viewer *viewer, const struct focus *focus)
{
    struct span span = opening_span_of(viewer, focus);
    bool framed = span_length_ns(span) > 0;
    if (framed)
        show(viewer, span);
    if (focus->concern >= CONCERN_STALL && focus->thread != NO_ID)
        select_first(viewer, doing_at(viewer, focus->thread, trouble_ns(viewer, focus)));
    else if (focus->model)
        select_first(viewer, work_of(viewer, focus->model));
    else if (focus->staged && (framed || focus->analysis->gpus.count == 0))
        open_on_host(viewer, focus, framed);
    /* What was selected before may now be out of sight. */
    struct slice selected = viewer->at.selected.slice;
    if (selected.end_ns < viewer->opening.from_ns || selected.start_ns > viewer->opening.to_ns)
        move_pick(viewer);
}

/* First stand the threads of paths, in the order in which buffers pass, and then the models'. */
static void seek_threads(struct viewer *viewer, const struct focus *focus)
{
    const struct pipelines *pipelines = &focus->staged->stages.pipelines;
    struct tracks *tracks = &viewer->tracks;
    for (size_t i = 0; i < pipelines->count; i++) {
        const struct pipeline *path = &pipelines->items[i];
        for (size_t t = 0; t < path->threads.count; t++)
            tracks_line_up(tracks, path->threads.items[t]);
        if (path->state >= PIPELINE_DROPPING)
            tracks_seek(tracks, path->thread);
    }
    tracks_seek(tracks, focus->thread);
    if (focus->concern == CONCERN_STALL) {
        tracks_seek(tracks, focus->stalls->items[0].thread);
        tracks_seek(tracks, focus->stalls->items[0].culprit);
    }
    for (size_t g = 0; g < focus->analysis->gpus.count; g++) {
        const struct gpu_result *gpu = &focus->analysis->gpus.items[g];
        for (const struct model *model = gpu->models.items;
             model < gpu->models.items + gpu->models.count; model++)
            for (size_t i = 0; i < model->each_frame.count && i < FRAMES_ASKED; i++)
                tracks_line_up(tracks, model->each_frame.items[i].thread);
    }
}

static void blame(struct viewer *viewer, const struct focus *focus)
{
    struct tracks *tracks = &viewer->tracks;
    int64_t now_ns = viewer->extent.to_ns;
    if (focus->thread == tracks->blamed)
        viewer->blamed_ns = now_ns;
    else if (viewer->mode == VIEWER_LIVE && tracks->blamed != NO_ID &&
             (focus->thread == NO_ID || viewer->steered ||
              (focus->concern <= viewer->concern && now_ns < viewer->blamed_ns + BLAME_HOLDS_NS)))
        return;
    struct placed stage = focus->stage ? focus->stage->slowest : (struct placed){.lane = NO_ID};
    if (stage.lane == NO_ID && focus->concern == CONCERN_DROPPING && focus->thread != NO_ID)
        stage = main_range(viewer, focus->thread, focus->path->at_ns);
    if (focus->thread != tracks->blamed)
        tracks->blamed_rows = 0;
    if (stage.lane != NO_ID && stage.row >= tracks->blamed_rows)
        tracks->blamed_rows = stage.row + 1;
    tracks->blamed = focus->thread;
    viewer->concern = focus->concern;
    viewer->blamed_ns = now_ns;
}

void first_view_follow(struct viewer *viewer, const struct focus *focus)
{
    bool live = viewer->mode == VIEWER_LIVE;
    struct span span = focus->staged ? focus->staged->span : (struct span){0};
    /* The verdict of a large file comes first, and its stages later. */
    int answers = focus->staged ? 2 : 1;
    if (!focus->analysis || viewer->mark.state == MARK_SET || viewer->frozen ||
        (live ? !focus->staged || span.to_ns == viewer->followed_ns : answers <= viewer->answers))
        return;
    viewer->answers = answers;
    viewer->followed_ns = span.to_ns;
    if (!live)
        viewer->failed |=
            !model_bars_take(&viewer->tracks.models, focus->analysis, viewer->projection);
    if (focus->staged) {
        seek_threads(viewer, focus);
        blame(viewer, focus);
    }
    state_rebuild(viewer);
    if (!live && !viewer->pressed)
        open_on(viewer, focus);
}
