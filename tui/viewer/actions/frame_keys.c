/* Where no frame is found, the key says why and the view stays as it is. */
#include "tui/viewer/actions/frame_keys.h"

#include <stdlib.h>

#include "model/trace/hardware.h"
#include "model/trace/submission.h"
#include "tui/viewer/actions/move.h"

static int64_t middle_ns(struct slice slice)
{
    return slice.start_ns + (slice.end_ns - slice.start_ns) / 2;
}

static int64_t distance_ns(struct slice slice, int64_t time_ns)
{
    return max_ns(0, max_ns(slice.start_ns - time_ns, time_ns - slice.end_ns));
}

static bool belongs_to(const struct trace *trace, const struct lane *lane, struct track track)
{
    if (track.kind == TRACK_PROCESS || track.kind == TRACK_GIL)
        return lane->process == track.owner;
    if (track.kind == TRACK_BUSY || track.kind == TRACK_AT_ONCE)
        return lane->kind == LANE_STREAM && trace->streams.items[lane->owner].gpu == track.owner;
    if (track.kind == TRACK_LANE && trace->lanes.items[track.owner].kind == LANE_STREAM)
        return lane == &trace->lanes.items[track.owner];
    return true;
}

/* For a row that is no thread's: the nearest buffer, else GPU work, else range, under its heading.
 */
static struct placed nearest_slice(const struct viewer *viewer)
{
    static const enum lane_kind kinds[] = {LANE_BUFFERS, LANE_STREAM, LANE_RANGES};
    const struct trace *trace = viewer->trace;
    int64_t time_ns = viewer->at.cursor_ns;
    struct placed best = {.lane = NO_ID};
    for (size_t k = 0; k < COUNT_OF(kinds) && best.lane == NO_ID; k++) {
        for (uint32_t id = 0; id < trace->lanes.count; id++) {
            const struct lane *lane = &trace->lanes.items[id];
            if (lane->kind != kinds[k] || lane->rows.count == 0 ||
                !belongs_to(trace, lane, viewer->at.track))
                continue;
            const struct row *row = lane->rows.items[0];
            size_t after = row_starting_from(row, time_ns);
            for (size_t i = after - (after > 0); i <= after && i < row_count(row); i++)
                if (trace_label(trace, row_slice(row, i).label)->kind != SLICE_LINK &&
                    (best.lane == NO_ID ||
                     distance_ns(row_slice(row, i), time_ns) < distance_ns(best.slice, time_ns)))
                    best = (struct placed){id, 0, row_slice(row, i)};
        }
    }
    return best;
}

/* With a direction, only a frame on that side of the one that is shown will do. */
static bool follow(struct viewer *viewer, struct placed at, int64_t time_ns, int direction)
{
    struct followed *followed = &viewer->followed;
    const struct cached_analysis *cached = state_analysis(viewer, ANALYSIS_VERDICT);
    struct journey journey;
    followed->finder.trace = viewer->trace;
    followed->finder.options = (struct analysis_options){
        .models = viewer->options->models.items, .model_count = viewer->options->models.count};
    bool ok =
        journey_find(&followed->finder, cached ? cached->analysis : NULL, at, time_ns, &journey);
    if (!ok || journey.ending == JOURNEY_NONE ||
        (direction && (journey.span.from_ns - followed->journey.span.from_ns) * direction <= 0)) {
        state_say(viewer, "%s", ok ? journey.remark : "Memory ran out");
        free(journey.steps.items);
        return false;
    }
    free(followed->journey.steps.items);
    followed->journey = journey;
    return true;
}

/* The lane is NO_ID where there is nothing to go by. */
static struct placed subject_of(const struct viewer *viewer, int64_t *time_ns)
{
    const struct trace *trace = viewer->trace;
    const struct position *at = &viewer->at;
    bool in_time = at->view == VIEW_TIMELINE || at->view == VIEW_DETAILS;
    struct placed subject = in_time ? at->selected : viewer->scrolls[at->view].target;
    *time_ns = at->cursor_ns;
    if (in_time && subject.lane != NO_ID &&
        trace_label(trace, subject.slice.label)->kind == SLICE_JOB) {
        *time_ns = hardware_submitter(trace, subject.slice).time_ns;
        return submission_origin(trace, subject.slice);
    }
    if (in_time && (subject.lane == NO_ID || trace->lanes.items[subject.lane].process == NO_ID)) {
        if (at->track.kind == TRACK_LANE && trace_lane_thread(trace, at->track.owner) != NO_ID)
            return (struct placed){.lane = at->track.owner, .row = NO_ID};
        subject = nearest_slice(viewer);
    }
    if (subject.lane != NO_ID && (!in_time || distance_ns(subject.slice, *time_ns) > 0))
        *time_ns = middle_ns(subject.slice);
    /* A page's item may be only a lane and a time. */
    if (subject.lane != NO_ID && subject.row == NO_ID &&
        trace_lane_thread(trace, subject.lane) == NO_ID)
        subject =
            tracks_pick(trace, (struct track){.kind = TRACK_LANE, .owner = subject.lane}, *time_ns,
                        (struct span){subject.slice.start_ns, subject.slice.end_ns + 1});
    return subject;
}

void frame_keys_follow(struct viewer *viewer, int key)
{
    int64_t time_ns;
    (void)key;
    if (viewer->at.view == VIEW_FRAME) {
        viewer->at.view = viewer->under;
        return;
    }
    struct placed subject = subject_of(viewer, &time_ns);
    if (subject.lane == NO_ID) {
        state_say(viewer, "Select something that a thread or the GPU did first");
        return;
    }
    if (!follow(viewer, subject, time_ns, 0))
        return;
    if (view_is_tab(viewer->at.view))
        viewer->under = viewer->at.view;
    viewer->at.view = VIEW_FRAME;
    viewer->source_site = 0;
    viewer->scrolls[VIEW_FRAME] =
        (struct scroll){.chosen = (int)viewer->followed.journey.selected, .follow = true};
}

void frame_keys_step(struct viewer *viewer, int key)
{
    const struct journey *journey = &viewer->followed.journey;
    struct placed next = journey->neighbours[key % 2];
    if (journey->ending == JOURNEY_NONE || next.lane == NO_ID ||
        next.slice.end_ns < viewer->extent.from_ns || next.slice.start_ns > viewer->extent.to_ns ||
        !follow(viewer, next, middle_ns(next.slice), key % 2 ? 1 : -1))
        state_say(viewer, "There is no %s frame", key % 2 ? "later" : "earlier");
}

void frame_keys_enter(struct viewer *viewer)
{
    const struct journey *journey = &viewer->followed.journey;
    size_t chosen = (size_t)viewer->scrolls[VIEW_FRAME].chosen;
    if (chosen >= journey->steps.count)
        return;
    const struct journey_step *step = &journey->steps.items[chosen];
    struct span span = step->span;
    /* A step of no length is shown in its frame. */
    int64_t reach_ns = span_length_ns(span) > 0 ? 0 : span_length_ns(journey->span) / 2;
    move_to_span(viewer, (struct span){span.from_ns - reach_ns, span.to_ns + reach_ns}, step->at,
                 step->thread);
}
