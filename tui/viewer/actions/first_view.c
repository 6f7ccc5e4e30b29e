/* Shows a few frames where they can be told, and otherwise a few dozen slices. */
#include "tui/viewer/actions/first_view.h"

#include "tui/viewer/actions/move.h"
#include "tui/viewer/state/frames.h"
#include "tui/viewer/state/lead_limit.h"

/* Less would hold only a few samples. */
#define LEAST_STATES_NS (250 * MS_NS)

enum {
    SLICES_SHOWN = 40,
    COLUMNS_A_FRAME = 36,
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

bool first_view_place(struct viewer *viewer)
{
    const struct trace *trace = viewer->trace;
    struct position *at = &viewer->at;
    struct placed work = frames_busiest_work(trace), frame = frames_find(viewer, work);
    at->axis = axis_over(viewer->extent, at->axis.columns);
    at->cursor_ns = viewer->extent.from_ns;
    if (frame.lane == NO_ID)
        return false;
    struct placed focus = work.lane != NO_ID ? work : frame;
    if (viewer->options->from_ns < 0 && viewer->options->to_ns < 0) {
        struct span span = around_slices(trace, focus);
        int64_t frame_ns = kinds_lane_is(trace->lanes.items[frame.lane].kind, LANE_HAS_RANGES)
                               ? frames_period_ns(trace, frame)
                               : 0;
        int64_t frames = max_ns(2, (at->axis.columns + COLUMNS_A_FRAME / 2) / COLUMNS_A_FRAME);
        if (frame_ns > 0 && frame_ns < -TIME_MIN / 128) {
            /* The launches may be frames ahead of their work. */
            span.from_ns = frame.slice.start_ns - frame_ns / 16;
            span.from_ns += (focus.slice.start_ns - span.from_ns) / frame_ns * frame_ns;
            span.to_ns = span.from_ns + frame_ns * frames + frame_ns / 8;
        }
        at->axis = axis_within(axis_over(span, at->axis.columns), viewer->extent);
    }
    move_select(viewer, longest_in_sight(trace, focus, axis_span(at->axis)));
    at->on_purpose = false;
    viewer->opening = axis_span(at->axis);
    return true;
}

/* Ranges have given the view a width of a few frames. Otherwise the thread's own rhythm does. */
static void open_on(struct viewer *viewer, struct placed instance)
{
    const struct trace *trace = viewer->trace;
    struct position *at = &viewer->at;
    const struct thread *thread = &trace->threads.items[viewer->blamed];
    struct span span =
        span_clip((struct span){instance.slice.start_ns, instance.slice.end_ns}, viewer->extent);
    int64_t middle_ns = span.from_ns + span_length_ns(span) / 2;
    int64_t width_ns = span_length_ns(axis_span(at->axis));
    struct track states = {.kind = TRACK_LANE, .owner = thread->lanes[LANE_STATE]};
    if (thread->lanes[LANE_RANGES] == NO_ID && states.owner != NO_ID) {
        struct placed state = tracks_pick(trace, states, middle_ns, viewer->extent);
        if (state.lane == states.owner)
            width_ns = span_length_ns(around_slices(trace, state));
    }
    if (viewer->options->from_ns < 0 && viewer->options->to_ns < 0) {
        span = (struct span){middle_ns - width_ns / 2, middle_ns + width_ns / 2};
        at->axis = axis_within(axis_over(span, at->axis.columns), viewer->extent);
    }
    /* Its ranges say more than samples that are folded away. */
    if (thread->lanes[LANE_RANGES] != NO_ID && states.owner != NO_ID)
        instance = tracks_pick(trace, states, middle_ns, viewer->extent);
    if (instance.lane != NO_ID)
        move_select(viewer, instance);
    at->on_purpose = false;
    viewer->opening = axis_span(at->axis);
}

void first_view_follow_blame(struct viewer *viewer)
{
    const struct cached_analysis *staged =
        lead_limit_find(viewer, state_analysis(viewer, ANALYSIS_VERDICT));
    const struct bottleneck *bottleneck = staged ? &staged->stages.bottleneck : NULL;
    if (!staged || !lead_limit_is_thread(&staged->stages) || bottleneck->thread == viewer->blamed)
        return;
    viewer->blamed = bottleneck->thread;
    tracks_seek(&viewer->tracks, viewer->blamed);
    state_rebuild(viewer);
    struct placed instance = lead_limit_instance(viewer, bottleneck, staged->span);
    if (instance.lane != NO_ID && !viewer->pressed && viewer->mode != VIEWER_LIVE)
        open_on(viewer, instance);
}
