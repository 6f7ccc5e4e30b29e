/* Finds the range that repeats with each frame, and holds the screen on its instances. */
#include "tui/viewer/actions/trigger.h"

#include "model/naming/caption.h"
#include "tui/viewer/actions/move.h"
#include "tui/viewer/actions/search.h"
#include "tui/viewer/state/slice_search.h"

enum {
    PERIODS_TAKEN = 9,
    SLICES_SEARCHED = 5000,
    SLICES_SHOWN = 40,
    COLUMNS_A_FRAME = 36,
};

static const struct placed nothing = {.lane = NO_ID};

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
    return nothing;
}

struct placed beat_busiest(const struct trace *trace)
{
    struct placed found = busiest_of(trace, 1 << LANE_RANGES | 1 << LANE_SPANS);
    return found.lane != NO_ID ? found
                               : busiest_of(trace, 1 << LANE_CALLS | 1 << LANE_CPU | 1 << LANE_OS);
}

/* The median time from one instance to the next, up to this one; 0 if it does not repeat. */
static int64_t period_ns(const struct trace *trace, struct placed at)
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

/* The outermost repeating range behind the busiest stream's work, or else any that repeats. */
static struct placed find_beat(struct viewer *viewer, struct placed work)
{
    const struct trace *trace = viewer->trace;
    if (work.lane == NO_ID)
        return beat_busiest(trace);
    struct placed ranges[PROJECTION_DEPTH];
    size_t count = projection_ranges(viewer->projection, trace->lanes.items[work.lane].owner,
                                     work.slice, ranges);
    for (size_t i = 0; i < count; i++)
        if (trace_label(trace, ranges[i].slice.label)->kind != SLICE_OPERATOR &&
            period_ns(trace, ranges[i]) > 0)
            return ranges[i];
    return work;
}

static struct span around_slices(const struct trace *trace, struct placed at)
{
    const struct row *row = trace->lanes.items[at.lane].rows.items[at.row];
    size_t index = row_starting_from(row, at.slice.start_ns), count = row_count(row);
    size_t first = index > SLICES_SHOWN / 2 ? index - SLICES_SHOWN / 2 : 0;
    size_t last = first + SLICES_SHOWN < count ? first + SLICES_SHOWN : count - 1;
    struct span span = {row_slice(row, first).start_ns, row_slice(row, last).end_ns};
    int64_t margin_ns = span_length_ns(span) / 40;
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

bool beat_first_view(struct viewer *viewer)
{
    const struct trace *trace = viewer->trace;
    struct position *at = &viewer->at;
    struct placed work = busiest_of(trace, 1 << LANE_STREAM), beat = find_beat(viewer, work);
    at->axis = axis_over(viewer->extent, at->axis.columns);
    at->cursor_ns = viewer->extent.from_ns;
    if (beat.lane == NO_ID)
        return false;
    struct placed focus = work.lane != NO_ID ? work : beat;
    if (viewer->options->from_ns < 0 && viewer->options->to_ns < 0) {
        struct span span = around_slices(trace, focus);
        int64_t frame_ns =
            trace->lanes.items[beat.lane].kind <= LANE_SPANS ? period_ns(trace, beat) : 0;
        int64_t frames = max_ns(2, (at->axis.columns + COLUMNS_A_FRAME / 2) / COLUMNS_A_FRAME);
        if (frame_ns > 0 && frame_ns < -TIME_MIN / 128) {
            /* The launches may be frames ahead of their work. */
            span.from_ns = beat.slice.start_ns - frame_ns / 16;
            span.from_ns += (focus.slice.start_ns - span.from_ns) / frame_ns * frame_ns;
            span.to_ns = span.from_ns + frame_ns * frames + frame_ns / 8;
        }
        at->axis = axis_within(axis_over(span, at->axis.columns), viewer->extent);
    }
    move_select(viewer, longest_in_sight(trace, focus, axis_span(at->axis)));
    at->on_purpose = false;
    return true;
}

static struct placed latest_before(const struct trace *trace, struct placed like, int64_t time_ns)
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

static struct placed trigger_subject(struct viewer *viewer)
{
    const struct trace *trace = viewer->trace;
    struct track track = viewer->at.track;
    if (viewer->at.selected.lane != NO_ID)
        return viewer->at.selected;
    if (track.kind == TRACK_LANE && trace->lanes.items[track.owner].kind <= LANE_SPANS) {
        struct placed found =
            tracks_pick(trace, track, viewer->extent.to_ns, axis_span(viewer->at.axis));
        if (found.lane != NO_ID)
            return found;
    }
    return find_beat(viewer, busiest_of(trace, 1 << LANE_STREAM));
}

static void arm(struct viewer *viewer, struct placed subject)
{
    int64_t frame_ns =
        max_ns(period_ns(viewer->trace, subject), subject.slice.end_ns - subject.slice.start_ns);
    /* A frozen view has the width that the user chose. */
    if (!viewer->frozen && frame_ns > 0)
        viewer->at.axis = axis_over((struct span){0, frame_ns * 9 / 4}, viewer->at.axis.columns);
    viewer->trigger = (struct trigger){TRIGGER_LATEST, subject, TIME_MIN};
    viewer->frozen = false;
    move_select(viewer, subject);
}

void beat_trigger(struct viewer *viewer, int key)
{
    (void)key;
    struct trigger *trigger = &viewer->trigger;
    if (state_running(viewer) && trigger->mode != TRIGGER_OFF) {
        trigger->mode = trigger->mode == TRIGGER_LATEST ? TRIGGER_SLOWEST : TRIGGER_OFF;
    } else {
        struct placed subject = trigger_subject(viewer);
        if (subject.lane == NO_ID || viewer->trace->lanes.items[subject.lane].kind == LANE_METER)
            viewer_say(viewer, "Select a range first");
        else if (viewer->mode == VIEWER_LIVE && !viewer->news.ended)
            arm(viewer, subject);
        else
            search_slowest(viewer, subject);
    }
    beat_follow(viewer);
}

static void hold(struct viewer *viewer)
{
    struct trigger *trigger = &viewer->trigger;
    struct axis *axis = &viewer->at.axis;
    int64_t width_ns = span_length_ns(axis_span(*axis)), edge_ns = viewer->extent.to_ns;
    if (trigger->mode == TRIGGER_LATEST) {
        trigger->held = latest_before(viewer->trace, trigger->held, edge_ns - width_ns);
    } else {
        bool gone = trigger->held.slice.start_ns < viewer->extent.from_ns;
        struct span fresh = {gone ? TIME_MIN : max_ns(TIME_MIN, trigger->checked_ns - SECOND_NS),
                             edge_ns};
        trigger->held = slice_search_slowest_in(viewer->trace, trigger->held,
                                                gone ? nothing : trigger->held, fresh);
        trigger->checked_ns = edge_ns;
    }
    struct slice slice = trigger->held.slice;
    if (trigger->mode == TRIGGER_SLOWEST && slice.start_ns != viewer->at.selected.slice.start_ns)
        axis->column_ns =
            max_ns(axis->column_ns, (slice.end_ns - slice.start_ns) * 5 / 4 / axis->columns);
    axis->from_ns = slice.start_ns - axis->columns / 20 * axis->column_ns;
    viewer->at.selected = trigger->held;
    viewer->at.cursor_ns = slice.start_ns;
}

void beat_follow(struct viewer *viewer)
{
    if (!state_running(viewer))
        return;
    if (viewer->trigger.mode != TRIGGER_OFF) {
        hold(viewer);
        return;
    }
    /* Whole columns at a time, so that the picture slides and does not shimmer. */
    struct axis *axis = &viewer->at.axis;
    *axis = axis_over((struct span){0, viewer->rolling_ns}, axis->columns);
    axis->from_ns = (viewer->extent.to_ns / axis->column_ns - axis->columns) * axis->column_ns;
    viewer->at.cursor_ns = axis->from_ns + axis->columns * 3 / 4 * axis->column_ns;
    viewer->at.selected.lane = NO_ID;
    viewer->at.gap = (struct span){0};
}
