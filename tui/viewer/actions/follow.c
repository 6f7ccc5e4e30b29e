/* Where a link is missing, the key says why and goes nowhere. */
#include "tui/viewer/actions/follow.h"

#include <string.h>

#include "model/analysis/threads/states.h"
#include "model/trace/coverage.h"
#include "model/trace/hardware.h"
#include "model/trace/submission.h"
#include "tui/viewer/actions/move.h"
#include "tui/viewer/state/whole_wait.h"

#define WAKE_SLACK_NS MS_NS

static bool is_job(const struct trace *trace, struct placed at)
{
    return at.lane != NO_ID && trace_label(trace, at.slice.label)->kind == SLICE_JOB;
}

static void go_to_submitter(struct viewer *viewer, struct slice job)
{
    struct placed to = submission_origin(viewer->trace, job);
    struct job_submitter submitter = hardware_submitter(viewer->trace, job);
    if (to.lane == NO_ID)
        state_say(viewer, submitter.tid ? "What its thread did then was not recorded"
                                        : "Its submission was not recorded");
    else if (submitter.time_ns < viewer->extent.from_ns)
        state_say(viewer, "That lies outside the time that is loaded");
    else
        move_pan_to(viewer, to, (struct span){submitter.time_ns, submitter.time_ns});
}

/* The job from which the user has just come to this slice; an element may launch kernels too. */
static struct placed job_left(const struct viewer *viewer, struct placed from)
{
    struct placed none = {.lane = NO_ID};
    struct placed job =
        viewer->earlier_count > 0 ? viewer->earlier[viewer->earlier_count - 1].selected : none;
    struct placed origin =
        is_job(viewer->trace, job) ? submission_origin(viewer->trace, job.slice) : none;
    return origin.lane == from.lane && origin.slice.start_ns == from.slice.start_ns ? job : none;
}

static struct placed work_of(const struct viewer *viewer, struct placed from)
{
    const struct trace *trace = viewer->trace;
    const struct lane *lane = &trace->lanes.items[from.lane];
    struct placed job = job_left(viewer, from);
    struct launched_work launched;
    if (job.lane != NO_ID)
        return job;
    if (lane->kind == LANE_CALLS)
        return correlation_work(trace, lane->process, from.slice);
    if (projection_launched(trace, lane->owner, slice_span(from.slice), &launched) &&
        launched.count > 0)
        return launched.first;
    return submission_first_job(trace, lane->owner, slice_span(from.slice));
}

void follow_launch(struct viewer *viewer, int key)
{
    const struct trace *trace = viewer->trace;
    struct placed from = viewer->at.selected;
    const struct lane *lane = from.lane == NO_ID ? NULL : &trace->lanes.items[from.lane];
    (void)key;
    if (is_job(trace, from)) {
        go_to_submitter(viewer, from.slice);
        return;
    }
    if (!lane || lane_descriptors[lane->kind].owner == OWNER_METER) {
        state_say(viewer, "Select a kernel, a job, a call or a range first");
        return;
    }
    struct placed to = lane->kind == LANE_STREAM
                           ? correlation_launch(trace, lane->process, from.slice, NO_ID)
                           : work_of(viewer, from);
    if (to.lane == NO_ID) {
        state_say(viewer, lane->kind == LANE_STREAM ? "Its launch was not recorded"
                                                    : "No GPU work of it was found");
    } else if (to.slice.end_ns < viewer->extent.from_ns ||
               to.slice.start_ns > viewer->extent.to_ns) {
        state_say(viewer, "That lies outside the time that is loaded");
    } else {
        move_pan_to(viewer, to, slice_span(to.slice));
    }
}

/* The slice of the thread's state lane that holds the time. */
static struct placed state_at(const struct trace *trace, uint32_t thread, int64_t time_ns)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    size_t at = row ? row_open_from(row, time_ns) : 0;
    if (!row || at == row_count(row) || row_slice(row, at).start_ns > time_ns)
        return (struct placed){.lane = NO_ID};
    return (struct placed){trace->threads.items[thread].lanes[LANE_STATE], 0, row_slice(row, at)};
}

/* A wait may be recorded a little past its wake-up, when the waker has already stopped. */
static struct placed run_before(const struct trace *trace, uint32_t thread, int64_t time_ns)
{
    struct placed found = state_at(trace, thread, time_ns), at = found;
    while (at.lane != NO_ID && states_of(trace, at.slice) != STATE_RUNNING &&
           at.slice.start_ns > time_ns - WAKE_SLACK_NS)
        at = state_at(trace, thread, at.slice.start_ns - 1);
    return at.lane != NO_ID && states_of(trace, at.slice) == STATE_RUNNING ? at : found;
}

static void go_to_waker(struct viewer *viewer, uint32_t thread, struct waking waking)
{
    const struct trace *trace = viewer->trace;
    char woken[CAPTION_BYTES], waker[CAPTION_BYTES];
    int64_t time_ns = waking.wait.slice.end_ns - 1;
    struct placed to = run_before(trace, waking.waker, time_ns);
    whole_wait_party(trace, thread, woken);
    whole_wait_party(trace, waking.waker, waker);
    if (to.lane == NO_ID || time_ns < viewer->extent.from_ns || time_ns >= viewer->extent.to_ns) {
        state_say(viewer, "%s woke %s, at a time of which nothing more is here", waker, woken);
        return;
    }
    time_ns = min_ns(time_ns, to.slice.end_ns - 1);
    move_pan_to(viewer, to, (struct span){time_ns, time_ns});
    state_say(viewer, "%s woke %s here. u goes on, b back", waker, woken);
}

void follow_waker(struct viewer *viewer, int key)
{
    const struct trace *trace = viewer->trace;
    const struct position *at = &viewer->at;
    uint32_t id = at->track.kind == TRACK_LANE ? at->track.owner : at->selected.lane;
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    char name[CAPTION_BYTES];
    (void)key;
    if (!lane || lane_descriptors[lane->kind].owner != OWNER_THREAD) {
        state_say(viewer, "Choose a row of a thread first");
        return;
    }
    struct placed from = lane->kind == LANE_STATE && at->selected.lane == id
                             ? at->selected
                             : state_at(trace, lane->owner, at->cursor_ns);
    struct waking waking = {.wait = {.lane = NO_ID}};
    if (from.lane != NO_ID)
        waking = whole_wait_find(trace, lane->owner, from.slice);
    struct slice wait = waking.wait.slice;
    whole_wait_party(trace, lane->owner, name);
    if (!coverage_recorded(trace, lane->process, SOURCE_WAKEUPS)) {
        state_say(viewer, "Who woke whom was not recorded. 5 says why");
    } else if (waking.wait.lane == NO_ID) {
        state_say(viewer, "No wait of %s was recorded before this", name);
    } else if (waking.waker != NO_ID) {
        go_to_waker(viewer, lane->owner, waking);
    } else {
        /* The chain ends in this wait, which is then the one to look at. */
        if (wait.end_ns <= from.slice.start_ns && wait.end_ns > viewer->extent.from_ns)
            move_pan_to(viewer, waking.wait, slice_span(wait));
        state_say(viewer, "%s was %s %s", name,
                  waking.cut & LABEL_CUT_END ? "not woken" : "woken by", waking.otherwise);
    }
}

void follow_path(struct viewer *viewer, int place)
{
    const struct cached_analysis *cached = state_analysis(viewer, ANALYSIS_STAGES);
    const char *filter = viewer->table_filter;
    for (size_t i = 0; cached && !cached->failed && i < cached->stages.pipelines.count; i++) {
        const struct pipeline *path = &cached->stages.pipelines.items[i];
        if ((filter[0] && !strcasestr(path->title, filter)) || place-- > 0)
            continue;
        int64_t reach_ns = max_ns(path->period_ns, 0) * 3 / 4;
        move_to_span(viewer, (struct span){path->at_ns - reach_ns, path->at_ns + reach_ns},
                     (struct placed){.lane = NO_ID}, path->thread);
        return;
    }
}
