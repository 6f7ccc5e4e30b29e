/* Keeps a live screen rolling, or on the latest or the slowest instance of one range. */
#include "tui/viewer/actions/trigger.h"

#include "tui/viewer/actions/move.h"
#include "tui/viewer/actions/search.h"
#include "tui/viewer/state/frames.h"
#include "tui/viewer/state/slice_search.h"

static const struct placed nothing = {.lane = NO_ID};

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
    if (track.kind == TRACK_LANE &&
        kinds_lane_is(trace->lanes.items[track.owner].kind, LANE_HAS_RANGES)) {
        struct placed found =
            tracks_pick(trace, track, viewer->extent.to_ns, axis_span(viewer->at.axis));
        if (found.lane != NO_ID)
            return found;
    }
    return frames_find(viewer, frames_busiest_work(trace));
}

static void arm(struct viewer *viewer, struct placed subject)
{
    int64_t frame_ns = max_ns(frames_period_ns(viewer->trace, subject),
                              subject.slice.end_ns - subject.slice.start_ns);
    /* A frozen view has the width that the user chose. */
    if (!viewer->frozen && frame_ns > 0)
        viewer->at.axis = axis_over((struct span){0, frame_ns * 9 / 4}, viewer->at.axis.columns);
    viewer->trigger = (struct trigger){TRIGGER_LATEST, subject, TIME_MIN};
    viewer->frozen = false;
    move_select(viewer, subject);
}

void trigger_turn(struct viewer *viewer, int key)
{
    (void)key;
    struct trigger *trigger = &viewer->trigger;
    if (state_running(viewer) && trigger->mode != TRIGGER_OFF) {
        trigger->mode = trigger->mode == TRIGGER_LATEST ? TRIGGER_SLOWEST : TRIGGER_OFF;
    } else {
        struct placed subject = trigger_subject(viewer);
        if (subject.lane == NO_ID || viewer->trace->lanes.items[subject.lane].kind == LANE_METER)
            state_say(viewer, "Select a range first");
        else if (viewer->mode == VIEWER_LIVE && !viewer->news.ended)
            arm(viewer, subject);
        else
            search_slowest(viewer, subject);
    }
    trigger_follow(viewer);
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

void trigger_follow(struct viewer *viewer)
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
