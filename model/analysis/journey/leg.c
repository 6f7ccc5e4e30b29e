/* Ranges and waits are the landmarks of a leg, and the launches between two of them are one step.
 */
#include "model/analysis/journey/leg.h"

#include <stdlib.h>

#include "model/analysis/journey/gpu_steps.h"
#include "model/naming/caption.h"
#include "model/naming/frameworks.h"
#include "model/naming/sites.h"
#include "model/trace/coverage.h"

/* A wait that ends later than this after the frame's work was for something else too. It allows for
 * a thread that slept in the call and had to be woken. */
#define WAKE_NS (500 * US_NS)

enum {
    /* Deeper ranges, such as a network's layers, are left out where they would pass this many. */
    MOST_RANGES = 24,
    MOST_DEPTH = 16,
};

typedef ARRAY(struct journey_step) landmarks;

/* A leg that lies deeper is already under its operator's step. */
static bool is_landmark(const struct trace *trace, struct leg leg, struct slice slice)
{
    const struct label *label = trace_label(trace, slice.label);
    unsigned unwanted = RANGE_NOT_WORK | RANGE_IN_TO_OUT | (leg.depth > 0 ? RANGE_SCHEDULED : 0);
    return (label_is_range(label) || label->kind == SLICE_OPERATOR) &&
           slice.end_ns <= leg.span.to_ns && !(frameworks_traits(trace, slice.label) & unwanted);
}

static void add_landmark(struct itinerary *itinerary, landmarks *marks, enum step_kind kind,
                         uint32_t thread, struct placed at)
{
    const struct trace *trace = itinerary->trace;
    char buffer[CAPTION_BYTES];
    bool turn = kind == STEP_RANGE && frameworks_traits(trace, at.slice.label) & RANGE_SCHEDULED;
    const char *name = turn ? frameworks_stage(trace, at.slice, buffer, sizeof buffer)
                            : caption_slice(trace, at.slice, buffer);
    struct journey_step step =
        itinerary_step(turn ? STEP_ELEMENT : kind, name, slice_span(at.slice));
    step.thread = thread;
    step.at = at;
    step.site = sites_of(trace, trace_label(trace, at.slice.label)->stack);
    itinerary->parts.failed |= !ARRAY_PUSH(*marks, step);
}

static void find_ranges(struct itinerary *itinerary, struct leg leg, enum lane_kind kind,
                        landmarks *marks)
{
    const struct trace *trace = itinerary->trace;
    uint32_t id = trace->threads.items[leg.thread].lanes[kind];
    for (uint32_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
        const struct row *row = trace->lanes.items[id].rows.items[r];
        size_t before = marks->count;
        for (size_t i = row_starting_from(row, leg.span.from_ns),
                    end = row_starting_from(row, leg.span.to_ns);
             i < end && marks->count <= MOST_RANGES; i++)
            if (is_landmark(trace, leg, row_slice(row, i)))
                add_landmark(itinerary, marks, STEP_RANGE, leg.thread,
                             (struct placed){id, r, row_slice(row, i)});
        if (marks->count > MOST_RANGES) {
            marks->count = before;
            return;
        }
    }
}

static void find_waits(struct itinerary *itinerary, struct leg leg, landmarks *marks)
{
    const struct trace *trace = itinerary->trace;
    const struct row *row = trace_thread_row(trace, leg.thread, LANE_CALLS);
    uint32_t id = trace->threads.items[leg.thread].lanes[LANE_CALLS];
    for (size_t i = row ? row_starting_from(row, leg.span.from_ns) : 0,
                end = row ? row_starting_from(row, leg.span.to_ns) : 0;
         i < end; i++)
        if (time_parts_call_waits(trace, row_slice(row, i)))
            add_landmark(itinerary, marks, STEP_GPU_WAIT, leg.thread,
                         (struct placed){id, 0, row_slice(row, i)});
}

static int compare_landmarks(const void *left, const void *right)
{
    const struct journey_step *a = left, *b = right;
    if (a->span.from_ns != b->span.from_ns)
        return a->span.from_ns < b->span.from_ns ? -1 : 1;
    if (a->span.to_ns != b->span.to_ns)
        return a->span.to_ns > b->span.to_ns ? -1 : 1;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : (int)a->at.row - (int)b->at.row;
}

struct leg_walk {
    struct itinerary *itinerary;
    struct leg leg;
    const struct frame_work *works, *end;
    int64_t ends_ns[MOST_DEPTH]; /* of the ranges that are open */
    uint32_t open;
};

/* Returns whether there were any. */
static bool add_launches_before(struct leg_walk *walk, int64_t time_ns)
{
    const struct frame_work *first = walk->works;
    while (walk->works < walk->end && walk->works->call.slice.start_ns < time_ns)
        walk->works++;
    gpu_steps_add(walk->itinerary, first, (size_t)(walk->works - first),
                  walk->leg.depth + walk->open);
    return walk->works > first;
}

static void walk_to(struct leg_walk *walk, int64_t time_ns)
{
    for (; walk->open > 0 && walk->ends_ns[walk->open - 1] <= time_ns; walk->open--)
        add_launches_before(walk, walk->ends_ns[walk->open - 1]);
    add_launches_before(walk, time_ns);
}

static void pass_landmark(struct leg_walk *walk, struct journey_step step)
{
    walk_to(walk, step.span.from_ns);
    if (step.kind == STEP_GPU_WAIT && add_launches_before(walk, step.span.to_ns))
        return;
    step.depth = walk->leg.depth + walk->open;
    step.site = step.site ? step.site : itinerary_site(walk->itinerary, step.thread, step.span);
    itinerary_add(walk->itinerary, step);
    if (step.kind != STEP_GPU_WAIT && walk->open < MOST_DEPTH)
        walk->ends_ns[walk->open++] = step.span.to_ns;
}

/* GXF and Holoscan each put a range around it. */
static bool is_same_turn(const struct journey_step *outer, const struct journey_step *inner)
{
    return outer->kind == STEP_ELEMENT && inner->kind == STEP_ELEMENT &&
           inner->span.to_ns <= outer->span.to_ns;
}

void leg_add_with(struct itinerary *itinerary, struct leg leg, const struct frame_work *works,
                  size_t count)
{
    struct leg_walk walk = {itinerary, leg, works, count ? works + count : works, {0}, 0};
    landmarks marks = {0};
    time_parts_add_thread(&itinerary->parts, itinerary->trace, leg.thread, leg.span);
    find_ranges(itinerary, leg, LANE_RANGES, &marks);
    find_ranges(itinerary, leg, LANE_SPANS, &marks);
    find_waits(itinerary, leg, &marks);
    if (marks.count > 0)
        qsort(marks.items, marks.count, sizeof *marks.items, compare_landmarks);
    for (size_t i = 0; i < marks.count; i++)
        if (i == 0 || !is_same_turn(&marks.items[i - 1], &marks.items[i]))
            pass_landmark(&walk, marks.items[i]);
    walk_to(&walk, TIME_MAX);
    free(marks.items);
}

static void remark_on_coverage(struct itinerary *itinerary, struct leg leg)
{
    const struct trace *trace = itinerary->trace;
    uint32_t process = trace->threads.items[leg.thread].process;
    if (trace->processes.items[process].flags & PROCESS_NO_CUDA)
        return;
    if (!coverage_recorded(trace, process, SOURCE_KERNELS))
        itinerary_remark(itinerary, "GPU work was not recorded.");
    else if (!coverage_recorded(trace, process, SOURCE_CALLS))
        itinerary_remark(itinerary, "CUDA calls were not recorded, so no GPU work is tied to it.");
    else if (coverage_of(trace, process, NO_ID, SOURCE_KERNELS, leg.span) == COVERAGE_UNKNOWN)
        itinerary_remark(itinerary, "Not all the GPU work of this time was recorded.");
}

void leg_add(struct itinerary *itinerary, struct leg leg)
{
    struct frame_works works = {0};
    if (span_length_ns(leg.span) == 0)
        return;
    itinerary->parts.failed |= !frame_work_launched(itinerary->trace, leg.thread, leg.span, &works);
    if (works.cut)
        itinerary_remark(itinerary, "It has more GPU work than is shown and counted here.");
    remark_on_coverage(itinerary, leg);
    leg_add_with(itinerary, leg, works.items, works.count);
    free(works.items);
}

void leg_add_last_wait(struct itinerary *itinerary, struct leg leg)
{
    const struct trace *trace = itinerary->trace;
    const struct row *row = trace_thread_row(trace, leg.thread, LANE_CALLS);
    int64_t end_ns = itinerary->journey->span.to_ns;
    size_t after = row ? row_starting_from(row, end_ns) : 0;
    if (after == 0 || end_ns <= leg.span.to_ns)
        return;
    struct slice call = row_slice(row, after - 1);
    if (call.start_ns >= leg.span.to_ns && call.end_ns >= end_ns &&
        call.end_ns <= end_ns + WAKE_NS && time_parts_call_waits(trace, call))
        leg_add_with(itinerary, (struct leg){leg.thread, {call.start_ns, call.end_ns}, leg.depth},
                     NULL, 0);
}
