/* The cursor is always on the screen, and the screen always inside the extent. */
#include "tui/viewer/actions/move.h"

#include <string.h>

#include "tui/viewer/state/engine_slices.h"
#include "tui/viewer/state/whole_wait.h"
#include "tui/viewer/timeline/timeline.h"

enum {
    FAR_ROWS = 1 << 24
};

static int direction_of(int key)
{
    return key % 2 ? 1 : -1;
}

static int64_t middle_ns(struct span span)
{
    return span.from_ns + span_length_ns(span) / 2;
}

/* What a mark takes in at the cursor: a slice or gap that was gone to, or else one instant. */
static struct span cursor_span(const struct position *at)
{
    if (span_length_ns(at->gap) > 0)
        return at->gap;
    return at->on_purpose && at->selected.lane != NO_ID
               ? slice_span(at->selected.slice)
               : (struct span){at->cursor_ns, at->cursor_ns};
}

static void settle(struct viewer *viewer)
{
    struct position *at = &viewer->at;
    at->axis = axis_within(at->axis, viewer->extent);
    struct span visible = axis_span(at->axis), here = cursor_span(at);
    at->cursor_ns = max_ns(visible.from_ns, min_ns(at->cursor_ns, visible.to_ns - 1));
    if (viewer->mark.state == MARK_GROWING)
        viewer->mark.span = (struct span){min_ns(viewer->mark.anchor.from_ns, here.from_ns),
                                          max_ns(viewer->mark.anchor.to_ns, here.to_ns)};
}

void move_pick(struct viewer *viewer)
{
    struct position *at = &viewer->at;
    if (state_running(viewer))
        return;
    at->on_purpose = viewer->mark.fresh = false;
    if (at->cursor_ns < at->gap.from_ns || at->cursor_ns >= at->gap.to_ns)
        at->gap = (struct span){0};
    settle(viewer);
    int column = axis_column(at->axis, at->cursor_ns);
    at->selected = tracks_pick(viewer->trace, at->track, at->cursor_ns,
                               axis_columns(at->axis, column, column + 1));
}

/* Whether the chosen track is one of several on which the lane's slices show. */
static bool shows_lane(const struct viewer *viewer, uint32_t id)
{
    const struct lane *lane = &viewer->trace->lanes.items[id];
    struct track track = viewer->at.track;
    return track.kind == TRACK_GIL
               ? lane->kind == LANE_GIL && lane->process == track.owner
               : track.kind == TRACK_LANE && track.owner == id && lane->kind == LANE_STACKS;
}

/* Whether the chosen track is that of the turn's own process. */
static bool shows_turn(const struct viewer *viewer, struct placed turn)
{
    struct track track = viewer->at.track;
    return track.kind == TRACK_LANE && track.owner == turn.lane &&
           track.depth == turn.slice.arg + 1 &&
           trace_label(viewer->trace, turn.slice.label)->kind == SLICE_RESIDENT;
}

/* The row of sampled stacks that shows the sample's site. */
static uint32_t depth_of_site(struct viewer *viewer, struct placed sample)
{
    uint32_t depth = 0;
    struct stack_path path = thread_digest_path(viewer->digest, sample.slice.label);
    for (size_t i = 0; i < viewer->tracks.list.count; i++) {
        struct track track = viewer->tracks.list.items[i];
        if (track.kind == TRACK_LANE && track.owner == sample.lane &&
            track.skipped + track.depth < path.count)
            depth = track.depth;
    }
    return depth;
}

void move_select(struct viewer *viewer, struct placed slice)
{
    struct position *at = &viewer->at;
    uint32_t lift = tracks_lift(&viewer->trace->lanes.items[slice.lane], slice.slice.start_ns);
    struct track track = {.kind = TRACK_LANE, .owner = slice.lane, .depth = slice.row + lift};
    if (shows_lane(viewer, slice.lane) || shows_turn(viewer, slice))
        track = at->track;
    else if (viewer->trace->lanes.items[slice.lane].kind == LANE_ENGINE)
        track.depth = 0;
    else if (viewer->trace->lanes.items[slice.lane].kind == LANE_STACKS)
        track.depth = depth_of_site(viewer, slice);
    while (tracks_index(&viewer->tracks, track) == SIZE_MAX &&
           tracks_uncover(&viewer->tracks, viewer->trace, slice.lane))
        state_rebuild(viewer);
    if (tracks_index(&viewer->tracks, track) != SIZE_MAX)
        at->track = track;
    at->selected = slice = whole_wait_join(viewer->trace, slice);
    at->on_purpose = viewer->steered = true;
    viewer->mark.fresh = false;
    at->gap = (struct span){0};
    struct span seen = span_clip(slice_span(slice.slice), axis_span(at->axis));
    at->cursor_ns = middle_ns(seen.to_ns >= seen.from_ns ? seen : slice_span(slice.slice));
}

/* Pans, if need be, to bring the span on to the screen. */
static void pan_to(struct viewer *viewer, struct span span)
{
    struct axis *axis = &viewer->at.axis;
    struct span visible = axis_span(*axis);
    int64_t width_ns = span_length_ns(visible);
    if (span.from_ns < visible.from_ns || span.to_ns >= visible.to_ns)
        axis->from_ns = span.from_ns - max_ns(width_ns / 16, (width_ns - span_length_ns(span)) / 2);
    *axis = axis_within(*axis, viewer->extent);
    viewer->at.cursor_ns = middle_ns(span_clip(span, axis_span(*axis)));
    settle(viewer);
}

/* Also zooms: out until it fits, or in until it is `least` columns wide. */
static void zoom_to(struct viewer *viewer, struct span span, int least)
{
    struct axis axis = viewer->at.axis;
    int64_t length_ns = span_length_ns(span);
    int64_t column_ns = length_ns > 0 ? min_ns(axis.column_ns, length_ns / least) : axis.column_ns;
    column_ns = max_ns(column_ns, length_ns / axis.columns * 5 / 4);
    if (column_ns != axis.column_ns) {
        viewer->at.axis = axis_scaled(axis, column_ns, axis.from_ns);
        viewer->at.axis.from_ns = span.to_ns + 1;
    }
    pan_to(viewer, span);
}

static void remember(struct viewer *viewer)
{
    state_freeze(viewer);
    if (viewer->earlier_count == PLACES_KEPT)
        memmove(viewer->earlier, viewer->earlier + 1,
                --viewer->earlier_count * sizeof(struct position));
    viewer->earlier[viewer->earlier_count++] = viewer->at;
    viewer->at.view = VIEW_TIMELINE;
}

void move_jump(struct viewer *viewer, struct placed slice)
{
    struct span span = slice_span(slice.slice);
    if (span.to_ns < viewer->extent.from_ns || span.from_ns > viewer->extent.to_ns) {
        state_say(viewer, "That lies outside the time that is loaded");
        return;
    }
    remember(viewer);
    if (slice.row == NO_ID) {
        viewer->at.track = (struct track){.kind = TRACK_LANE, .owner = slice.lane};
        slice = tracks_pick(viewer->trace, viewer->at.track, middle_ns(span),
                            (struct span){span.from_ns, span.to_ns + 1});
        state_rebuild(viewer);
    }
    if (slice.lane != NO_ID)
        move_select(viewer, slice);
    zoom_to(viewer, span, 2);
}

void move_pan_to(struct viewer *viewer, struct placed slice, struct span span)
{
    remember(viewer);
    move_select(viewer, slice);
    pan_to(viewer, span);
}

/* The longest slice in the span, on the first of the thread's lanes that has one. */
static struct placed slice_of_thread(const struct trace *trace, uint32_t thread, struct span span)
{
    static const enum lane_kind kinds[] = {LANE_RANGES, LANE_STATE, LANE_STACKS, LANE_CALLS,
                                           LANE_CPU};
    for (size_t i = 0; thread != NO_ID && i < COUNT_OF(kinds); i++) {
        const struct row *row = trace_thread_row(trace, thread, kinds[i]);
        size_t first = row ? row_open_from(row, span.from_ns) : 0;
        size_t end = row ? row_starting_from(row, span.to_ns + 1) : 0;
        if (first < end)
            return (struct placed){trace->threads.items[thread].lanes[kinds[i]], 0,
                                   row_slice(row, row_longest(row, first, end))};
    }
    return (struct placed){.lane = NO_ID};
}

void move_to_span(struct viewer *viewer, struct span span, struct placed slice, uint32_t thread)
{
    if (span.to_ns < viewer->extent.from_ns || span.from_ns > viewer->extent.to_ns) {
        state_say(viewer, "That lies outside the time that is loaded");
        return;
    }
    remember(viewer);
    int64_t margin_ns = span_length_ns(span) / 2;
    if (margin_ns > 0)
        viewer->at.axis = axis_over((struct span){span.from_ns - margin_ns, span.to_ns + margin_ns},
                                    viewer->at.axis.columns);
    pan_to(viewer, span);
    state_rebuild(viewer);
    if (slice.lane == NO_ID || slice.row == NO_ID)
        slice = slice_of_thread(viewer->trace, thread, span);
    if (slice.lane == NO_ID)
        move_pick(viewer);
    else
        move_select(viewer, slice);
    pan_to(viewer, span);
}

void move_back(struct viewer *viewer, int key)
{
    (void)key;
    if (viewer->earlier_count == 0) {
        state_say(viewer, "There has been no jump to go back from");
        return;
    }
    int columns = viewer->at.axis.columns;
    state_freeze(viewer);
    viewer->at = viewer->earlier[--viewer->earlier_count];
    viewer->at.axis = axis_over(axis_span(viewer->at.axis), columns);
    state_rebuild(viewer);
    settle(viewer);
}

void move_cursor(struct viewer *viewer, int key)
{
    struct position *at = &viewer->at;
    int column = axis_column(at->axis, at->cursor_ns) + direction_of(key);
    at->cursor_ns = middle_ns(axis_columns(at->axis, column, column + 1));
    if (column < 0 || column >= at->axis.columns)
        at->axis.from_ns += direction_of(key) * at->axis.column_ns * (at->axis.columns / 4 + 1);
    move_pick(viewer);
}

static void choose_track(struct viewer *viewer, int64_t index, int direction)
{
    const struct tracks *tracks = &viewer->tracks;
    int64_t last = (int64_t)tracks->list.count - 1;
    if (last < 0)
        return;
    index = max_ns(0, min_ns(index, last));
    /* A stream's ranges are only a caption to the work under them. */
    while (tracks->list.items[index].kind == TRACK_PROJECTION && (index > 0 || direction > 0)) {
        index += index < last ? direction : -1;
        direction = index == 0 ? 1 : direction;
    }
    viewer->at.track = tracks->list.items[index];
    viewer->steered = true;
    move_pick(viewer);
}

static void move_by(struct viewer *viewer, int rows)
{
    if (viewer->at.view == VIEW_TIMELINE)
        choose_track(viewer, (int64_t)state_track(viewer) + rows, rows > 0 ? 1 : -1);
    else
        page_move(&viewer->scrolls[viewer->at.view], rows);
}

void move_row(struct viewer *viewer, int key)
{
    move_by(viewer, direction_of(key));
}

void move_rows(struct viewer *viewer, int key)
{
    move_by(viewer, direction_of(key) * (viewer->layout.rows / 2 + 1));
}

void move_to_end(struct viewer *viewer, int key)
{
    move_by(viewer, direction_of(key) * FAR_ROWS);
}

static void zoom_about(struct viewer *viewer, int direction, int64_t fixed_ns)
{
    struct axis axis = viewer->at.axis;
    int64_t column_ns = direction > 0 ? axis.column_ns + axis.column_ns / 2 + 1
                                      : axis.column_ns - (axis.column_ns + 2) / 3;
    viewer->at.axis = axis_scaled(axis, column_ns, fixed_ns);
    if (!state_running(viewer))
        settle(viewer);
    else if (viewer->trigger.mode == TRIGGER_OFF)
        viewer->rolling_ns = min_ns(span_length_ns(axis_span(viewer->at.axis)), 600 * SECOND_NS);
    else
        viewer->at.axis = axis_within(viewer->at.axis, viewer->extent);
}

void move_zoom(struct viewer *viewer, int key)
{
    zoom_about(viewer, direction_of(key), viewer->at.cursor_ns);
}

void move_pan(struct viewer *viewer, int key)
{
    struct position *at = &viewer->at;
    int64_t step_ns = direction_of(key) * at->axis.column_ns * (at->axis.columns / 5 + 1);
    at->axis.from_ns += step_ns;
    at->cursor_ns += step_ns;
    move_pick(viewer);
}

/* The nearest hold of the GIL, by any thread, that starts on that side of the time. */
static struct placed next_hold(const struct trace *trace, uint32_t process, int64_t time_ns,
                               int direction)
{
    struct placed best = {.lane = NO_ID};
    for (uint32_t id = trace_first_lane(trace, process, LANE_GIL); id != NO_ID;
         id = trace->lanes.items[id].next) {
        const struct row *row = trace_thread_row(trace, trace->lanes.items[id].owner, LANE_GIL);
        size_t index =
            row ? row_starting_from(row, time_ns + (direction > 0)) - (direction < 0) : 0;
        if (row && index < row_count(row) &&
            (best.lane == NO_ID ||
             (row_slice(row, index).start_ns - best.slice.start_ns) * direction < 0))
            best = (struct placed){id, 0, row_slice(row, index)};
    }
    return best;
}

static void step_to(struct viewer *viewer, struct placed next, int key)
{
    if (next.lane == NO_ID || next.slice.start_ns > viewer->extent.to_ns ||
        next.slice.end_ns < viewer->extent.from_ns) {
        state_say(viewer, "There is nothing %s on this row", key % 2 ? "later" : "earlier");
        return;
    }
    move_select(viewer, next);
    pan_to(viewer, slice_span(next.slice));
}

void move_step(struct viewer *viewer, int key)
{
    struct position *at = &viewer->at;
    if (at->track.kind == TRACK_GIL) {
        int64_t from_ns = at->selected.lane != NO_ID ? at->selected.slice.start_ns : at->cursor_ns;
        step_to(viewer, next_hold(viewer->trace, at->track.owner, from_ns, direction_of(key)), key);
        return;
    }
    const struct lane *lane =
        at->track.kind == TRACK_LANE ? &viewer->trace->lanes.items[at->track.owner] : NULL;
    if (lane && lane->kind == LANE_ENGINE) {
        struct placed from = {at->track.owner, 0, {.start_ns = at->cursor_ns}};
        from = at->selected.lane == at->track.owner ? at->selected : from;
        step_to(viewer, engine_slices_next(viewer->trace, from, at->track.depth, direction_of(key)),
                key);
        return;
    }
    uint32_t r = lane ? tracks_row(lane, at->track, at->cursor_ns) : 0;
    if (!lane || r >= lane->rows.count) {
        state_say(viewer, "This row has nothing to step through; j and k choose another");
        return;
    }
    const struct row *row = lane->rows.items[r];
    bool held = at->selected.lane == at->track.owner;
    size_t index = row_starting_from(row, held ? at->selected.slice.start_ns : at->cursor_ns);
    /* Slices of no length can share a start. */
    for (size_t same = index; held && same < row_count(row); same++) {
        struct slice slice = row_slice(row, same);
        if (slice.start_ns != at->selected.slice.start_ns)
            break;
        if (memcmp(&slice, &at->selected.slice, sizeof slice) == 0 && (key % 2 || same > index)) {
            index = same;
            if (key % 2 == 0)
                break;
        }
    }
    index = key % 2 ? index + held : index - 1;
    /* A wait is selected with all its parts. */
    while (held && key % 2 && lane->kind == LANE_STATE && index < row_count(row) &&
           row_slice(row, index).start_ns < at->selected.slice.end_ns)
        index++;
    struct placed next = {.lane = NO_ID};
    if (index < row_count(row))
        next = (struct placed){at->track.owner, r, row_slice(row, index)};
    step_to(viewer, next, key);
}

void move_fit(struct viewer *viewer, int key)
{
    (void)key;
    struct position *at = &viewer->at;
    struct span span = viewer->mark.state != MARK_NONE ? viewer->mark.span : at->gap;
    if (span_length_ns(span) == 0 && at->selected.lane != NO_ID)
        span = slice_span(at->selected.slice);
    if (span_length_ns(span) == 0) {
        state_say(viewer, "Select a slice or mark some time first");
        return;
    }
    remember(viewer);
    zoom_to(viewer, span, at->axis.columns * 4 / 5 + 1);
}

void move_all(struct viewer *viewer, int key)
{
    (void)key;
    if (viewer->at.view == VIEW_TIMELINE)
        remember(viewer);
    viewer->at.axis = axis_over(viewer->extent, viewer->at.axis.columns);
    settle(viewer);
}

void move_to_gap(struct viewer *viewer, uint32_t gpu, struct span gap, int least_columns)
{
    remember(viewer);
    viewer->at.track = (struct track){.kind = TRACK_BUSY, .owner = gpu};
    viewer->at.selected.lane = NO_ID;
    viewer->at.gap = gap;
    zoom_to(viewer, gap, least_columns);
}

void move_mark(struct viewer *viewer, int key)
{
    (void)key;
    struct mark *mark = &viewer->mark;
    if (mark->state == MARK_NONE)
        *mark =
            (struct mark){MARK_GROWING, cursor_span(&viewer->at), cursor_span(&viewer->at), false};
    else
        mark->state =
            mark->state == MARK_GROWING && span_length_ns(mark->span) > 0 ? MARK_SET : MARK_NONE;
    mark->fresh = true;
}

void move_mouse(struct viewer *viewer, struct key_event event)
{
    struct position *at = &viewer->at;
    int column = event.x - viewer->layout.gutter;
    bool wheel = event.code == INPUT_WHEEL_UP || event.code == INPUT_WHEEL_DOWN;
    int direction = event.code == INPUT_WHEEL_UP ? -1 : 1;
    bool in_time = at->view == VIEW_TIMELINE && column >= 0 && column < at->axis.columns;
    int64_t time_ns = in_time ? middle_ns(axis_columns(at->axis, column, column + 1)) : 0;
    if (wheel && in_time) {
        zoom_about(viewer, direction, time_ns);
    } else if (wheel) {
        move_by(viewer, direction * 3);
    } else if (at->view != VIEW_TIMELINE) {
        viewer->scrolls[at->view].click_row = event.y;
    } else if (in_time && event.y == viewer->layout.ruler_y - 1) {
        time_ns = middle_ns(
            axis_columns(axis_over(viewer->extent, at->axis.columns), column, column + 1));
        state_freeze(viewer);
        pan_to(viewer, (struct span){time_ns, time_ns});
        move_pick(viewer);
    } else if (in_time && event.code == INPUT_DRAG && time_ns != at->cursor_ns) {
        viewer->mark =
            (struct mark){.state = MARK_SET,
                          .fresh = true,
                          .span = {min_ns(time_ns, at->cursor_ns), max_ns(time_ns, at->cursor_ns)}};
    } else if (event.code == INPUT_CLICK && event.y >= viewer->layout.ruler_y) {
        size_t index = timeline_track_at(viewer, event.y);
        if (in_time)
            state_freeze(viewer);
        at->cursor_ns = in_time ? time_ns : at->cursor_ns;
        choose_track(viewer, (int64_t)(index == SIZE_MAX ? state_track(viewer) : index), 1);
    }
}
