/* Keeps a live screen rolling, or on the latest or the slowest instance of one range. */
#include "tui/viewer/actions/trigger.h"

#include "tui/viewer/actions/move.h"
#include "tui/viewer/actions/search.h"
#include "tui/viewer/state/frames.h"
#include "tui/viewer/state/slice_search.h"
#include "tui/viewer/state/steady_beat.h"

#define SEEK_NS SECOND_NS
/* A beat that has been gone for this long, and for a few periods, has stopped. */
#define STOPPED_NS (500 * MS_NS)

enum {
    STOPPED_PERIODS = 3
};

static const struct placed nothing = {.lane = NO_ID};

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
    return viewer->trigger.automatic ? viewer->trigger.held
                                     : frames_find(viewer, frames_busiest_work(trace));
}

static void arm(struct viewer *viewer, struct placed subject)
{
    int64_t frame_ns = max_ns(frames_period_ns(viewer->trace, subject),
                              subject.slice.end_ns - subject.slice.start_ns);
    /* A frozen view has the width that the user chose. */
    if (!viewer->frozen && frame_ns > 0)
        viewer->at.axis = axis_over((struct span){0, frame_ns * 9 / 4}, viewer->at.axis.columns);
    viewer->trigger = (struct trigger){.mode = TRIGGER_LATEST,
                                       .held = subject,
                                       .checked_ns = TIME_MIN,
                                       .declined = true,
                                       .period_ns = frame_ns};
    viewer->frozen = false;
    move_select(viewer, subject);
}

void trigger_turn(struct viewer *viewer, int key)
{
    (void)key;
    struct trigger *trigger = &viewer->trigger;
    if (state_running(viewer) && trigger->mode != TRIGGER_OFF && !trigger->automatic) {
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
        trigger->held = frames_latest_before(viewer->trace, trigger->held, edge_ns - width_ns);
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
    viewer->at.selected = trigger->automatic ? nothing : trigger->held;
    viewer->at.cursor_ns = slice.start_ns;
}

int64_t trigger_stopped_ns(const struct viewer *viewer)
{
    const struct trigger *trigger = &viewer->trigger;
    int64_t since_ns = viewer->extent.to_ns - trigger->held.slice.start_ns;
    bool stopped = trigger->mode == TRIGGER_LATEST &&
                   since_ns - span_length_ns(axis_span(viewer->at.axis)) >
                       max_ns(STOPPED_NS, STOPPED_PERIODS * trigger->period_ns);
    return stopped ? since_ns : 0;
}

static void let_go(struct trigger *trigger)
{
    trigger->mode = TRIGGER_OFF;
    trigger->automatic = false;
}

void trigger_seek_beat(struct viewer *viewer, const struct focus *focus)
{
    struct trigger *trigger = &viewer->trigger;
    struct axis *axis = &viewer->at.axis;
    int64_t now_ns = viewer->extent.to_ns;
    if (!state_running(viewer) || trigger->declined || viewer->rolling_ns != USUAL_ROLLING_NS ||
        !focus->staged || (trigger->sought_ns && now_ns < trigger->sought_ns + SEEK_NS))
        return;
    trigger->sought_ns = now_ns;
    if (focus->concern == CONCERN_STUCK)
        let_go(trigger);
    /* It is chosen anew only when the frames to show are of quite another length. */
    int64_t width_ns = focus_width_ns(focus, axis->columns);
    if (trigger->automatic && (width_ns == 0 || (width_ns < trigger->width_ns * 3 / 2 &&
                                                 trigger->width_ns < width_ns * 3 / 2)))
        return;
    struct steady_beat beat = steady_beat_find(viewer, focus);
    if (beat.period_ns == 0)
        return;
    *trigger = (struct trigger){.mode = TRIGGER_LATEST,
                                .held = beat.instance,
                                .automatic = true,
                                .period_ns = beat.period_ns,
                                .width_ns = width_ns,
                                .sought_ns = now_ns};
    viewer->fit.least_ns = max_ns(width_ns, focus_frames_ns(beat.period_ns, axis->columns));
    *axis = axis_over((struct span){0, viewer->fit.least_ns}, axis->columns);
}

void trigger_follow(struct viewer *viewer)
{
    if (!state_running(viewer))
        return;
    struct trigger *trigger = &viewer->trigger;
    /* Esc has switched it off. */
    trigger->declined |= trigger->automatic && trigger->mode == TRIGGER_OFF;
    if (trigger->mode != TRIGGER_OFF)
        hold(viewer);
    if (trigger->automatic && (trigger->declined || trigger_stopped_ns(viewer) > 0))
        let_go(trigger);
    if (trigger->mode != TRIGGER_OFF)
        return;
    /* Whole columns at a time, so that the picture slides and does not shimmer. */
    struct axis *axis = &viewer->at.axis;
    *axis = axis_over((struct span){0, viewer->rolling_ns}, axis->columns);
    axis->from_ns = (viewer->extent.to_ns / axis->column_ns - axis->columns) * axis->column_ns;
    viewer->at.cursor_ns = axis->from_ns + axis->columns * 3 / 4 * axis->column_ns;
    viewer->at.selected.lane = NO_ID;
    viewer->at.gap = (struct span){0};
}
