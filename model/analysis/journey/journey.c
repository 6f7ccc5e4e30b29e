/* Chooses which frame is meant, and which of the three kinds it is. */
#include "model/analysis/journey/journey.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/journey/buffer_way.h"
#include "model/analysis/journey/frame_work.h"
#include "model/analysis/journey/model_way.h"
#include "model/analysis/journey/range_way.h"
#include "model/analysis/verdict/analysis.h"

enum {
    /* Some ten frames of a large network, which are analysed within a key's time. */
    NEARBY_WORKS = 12000,
    /* How many calls are looked through for one that launched something. */
    CALLS_SEARCHED = 64,
};

struct question {
    struct journey_finder *finder;
    const struct analysis *analysis;
    struct itinerary itinerary;
    uint32_t thread; /* NO_ID for work whose launch was not recorded */
    int64_t time_ns; /* on that thread */
    struct placed work;
};

static size_t works_in(const struct trace *trace, uint32_t process, struct span span)
{
    size_t count = 0;
    for (uint32_t id = trace_first_lane(trace, process, LANE_STREAM); id != NO_ID;
         id = trace->lanes.items[id].next) {
        for (size_t r = 0; r < trace->lanes.items[id].rows.count; r++) {
            const struct row *row = trace->lanes.items[id].rows.items[r];
            count += row_starting_from(row, span.to_ns) - row_starting_from(row, span.from_ns);
        }
    }
    return count;
}

static bool is_amid(const struct analysis *analysis, int64_t time_ns)
{
    int64_t margin_ns = analysis ? span_length_ns(analysis->span) / 4 : 0;
    return analysis && time_ns >= analysis->span.from_ns + margin_ns &&
           time_ns <= analysis->span.to_ns - margin_ns;
}

static bool has_judged(const struct analysis *analysis, int64_t time_ns)
{
    for (size_t i = 0; analysis && i < analysis->warnings.count; i++)
        if (strcmp(analysis->warnings.items[i].id, "sampled") == 0)
            return false;
    return analysis && time_ns >= analysis->span.from_ns && time_ns < analysis->span.to_ns;
}

/* A frame that an edge of the analysis cuts may be whole in the trace. */
static bool is_settled(const struct question *question, uint32_t process, int64_t time_ns)
{
    const struct analysis *analysis = question->analysis;
    struct span window = question->finder->trace->window;
    return (question->finder->process == process && is_amid(question->finder->nearby, time_ns)) ||
           (has_judged(analysis, time_ns) &&
            (is_amid(analysis, time_ns) ||
             span_length_ns(analysis->span) == span_length_ns(window)));
}

static void analyse_nearby(struct question *question, uint32_t process, int64_t time_ns)
{
    struct journey_finder *finder = question->finder;
    struct analysis_options options = finder->options;
    struct error error;
    int64_t reach_ns = span_length_ns(finder->trace->window);
    while (reach_ns > 1 &&
           works_in(finder->trace, process, (struct span){time_ns - reach_ns, time_ns + reach_ns}) >
               NEARBY_WORKS)
        reach_ns -= reach_ns / 4 + 1;
    options.span = (struct span){time_ns - reach_ns, time_ns + reach_ns};
    options.only_frames = true;
    options.process = finder->process = process;
    options.work_limit = SIZE_MAX;
    analysis_close(finder->nearby);
    finder->nearby = analysis_open(finder->trace, options, &error);
    question->itinerary.parts.failed |= !finder->nearby;
}

/* A large trace is analysed in stretches, or not yet; then the time around the work is. */
static struct frame_of_model frame_of(struct question *question, struct placed work)
{
    struct journey_finder *finder = question->finder;
    struct frame_of_model found = model_way_find(finder->trace, question->analysis, work);
    if (!found.model)
        found = model_way_find(finder->trace, finder->nearby, work);
    if (found.model || work.lane == NO_ID)
        return found;
    uint32_t process = finder->trace->lanes.items[work.lane].process;
    if (is_settled(question, process, work.slice.start_ns))
        return found;
    analyse_nearby(question, process, work.slice.start_ns);
    return model_way_find(finder->trace, finder->nearby, work);
}

/* The work of the thread's nearest launch before that time, or with a direction of 1 after it. */
static struct placed work_near(struct question *question, int direction)
{
    const struct trace *trace = question->finder->trace;
    const struct row *row = trace_thread_row(trace, question->thread, LANE_CALLS);
    size_t count = row ? row_count(row) : 0;
    size_t at = row ? row_starting_from(row, question->time_ns + 1) : 0;
    size_t first = direction > 0 ? at : at > CALLS_SEARCHED ? at - CALLS_SEARCHED : 0;
    size_t end = direction < 0 ? at : at + CALLS_SEARCHED < count ? at + CALLS_SEARCHED : count;
    struct frame_works works = {0};
    struct placed work = {.lane = NO_ID};
    if (first < end)
        question->itinerary.parts.failed |= !frame_work_launched(
            trace, question->thread,
            (struct span){row_slice(row, first).start_ns, row_slice(row, end - 1).start_ns + 1},
            &works);
    if (works.count > 0)
        work = works.items[direction > 0 ? 0 : works.count - 1].work;
    free(works.items);
    return work;
}

static bool was_found(const struct question *question)
{
    return question->itinerary.journey->ending != JOURNEY_NONE;
}

static void try_model(struct question *question, struct placed work)
{
    struct frame_of_model found =
        was_found(question) ? (struct frame_of_model){0} : frame_of(question, work);
    if (found.model)
        model_way_add(&question->itinerary, found);
}

/* A range around many frames of a model, such as an epoch, is no frame. */
static void try_range(struct question *question, bool repeating)
{
    struct placed ranges[RANGE_WAY_MOST];
    size_t count = was_found(question)
                       ? 0
                       : range_way_around(question->finder->trace, question->thread,
                                          (struct span){question->time_ns, question->time_ns},
                                          repeating, ranges);
    for (size_t i = 0; i < count && !was_found(question); i++) {
        struct span span = slice_span(ranges[i].slice);
        if (!model_way_repeats_in(question->analysis, question->thread, span) &&
            !model_way_repeats_in(question->finder->nearby, question->thread, span))
            range_way_add(&question->itinerary, ranges[i]);
    }
}

/* From the thread's time to the frame that has the work; TIME_MAX where none has. */
static int64_t distance_ns(struct question *question, struct placed work)
{
    struct frame_of_model found = frame_of(question, work);
    if (!found.model)
        return TIME_MAX;
    struct span span = found.model->each_frame.items[found.frame].span;
    return max_ns(0, max_ns(span.from_ns - question->time_ns, question->time_ns - span.to_ns));
}

static void try_launches(struct question *question)
{
    if (was_found(question))
        return;
    struct placed before = work_near(question, -1), after = work_near(question, 1);
    int64_t before_ns = distance_ns(question, before);
    try_model(question,
              before_ns == 0 || before_ns <= distance_ns(question, after) ? before : after);
}

/* The next of the thread's outermost ranges, for a time between two. */
static void try_next_range(struct question *question)
{
    const struct row *row =
        trace_thread_row(question->finder->trace, question->thread, LANE_RANGES);
    if (was_found(question) || !row)
        return;
    size_t at = row_starting_from(row, question->time_ns);
    int64_t asked_ns = question->time_ns;
    question->time_ns = row_slice(row, at < row_count(row) ? at : at - 1).start_ns;
    try_range(question, true);
    question->time_ns = asked_ns;
}

static void answer(struct question *question, struct placed at)
{
    const struct trace *trace = question->finder->trace;
    if (question->thread == NO_ID) {
        try_model(question, question->work);
        return;
    }
    struct placed buffer = trace->lanes.items[at.lane].kind == LANE_BUFFERS
                               ? at
                               : buffer_way_find(trace, question->thread, question->time_ns);
    if (buffer.lane != NO_ID)
        buffer_way_add(&question->itinerary, buffer);
    try_model(question, question->work);
    try_range(question, true);
    if (question->work.lane == NO_ID)
        try_launches(question);
    try_range(question, false);
    if (question->work.lane == NO_ID)
        try_next_range(question);
}

static void pose(struct question *question, struct placed at)
{
    const struct trace *trace = question->finder->trace;
    const struct lane *lane = &trace->lanes.items[at.lane];
    enum slice_kind kind = at.row == NO_ID ? SLICE_KINDS : trace_label(trace, at.slice.label)->kind;
    if (lane->kind == LANE_STREAM && at.row != NO_ID) {
        struct placed call = correlation_launch(trace, lane->process, at.slice, NO_ID);
        question->work = at;
        question->thread = call.lane == NO_ID ? NO_ID : trace->lanes.items[call.lane].owner;
        question->time_ns = call.lane == NO_ID ? at.slice.start_ns : call.slice.start_ns;
    } else {
        question->thread = trace_lane_thread(trace, at.lane);
    }
    if (kind == SLICE_CALL)
        question->work = correlation_work(trace, lane->process, at.slice);
    /* It lies on the thread that sends the buffer on, and ends as that begins to. */
    if (kind == SLICE_TRANSIT)
        question->time_ns = at.slice.end_ns;
}

static bool holds(const struct trace *trace, const struct journey_step *step, struct placed at,
                  int64_t time_ns)
{
    const struct lane *lane = &trace->lanes.items[at.lane];
    bool there = lane->kind == LANE_STREAM
                     ? step->kind == STEP_GPU_WORK && step->stream == lane->owner
                     : step->thread == lane->owner;
    return there && step->span.from_ns <= time_ns && time_ns <= step->span.to_ns;
}

/* Its own step, or else the innermost that holds it. */
static void select_step(struct question *question, struct placed at, int64_t time_ns)
{
    const struct trace *trace = question->finder->trace;
    struct journey *journey = question->itinerary.journey;
    bool held = false;
    for (size_t i = 0; i < journey->steps.count; i++) {
        const struct journey_step *step = &journey->steps.items[i];
        bool own = step->kind != STEP_GPU_QUEUE && step->at.lane == at.lane && at.row != NO_ID &&
                   memcmp(&step->at.slice, &at.slice, sizeof at.slice) == 0;
        if (own || holds(trace, step, at, time_ns)) {
            journey->selected = i;
            held = true;
        }
        if (own)
            break;
    }
    if (!held && was_found(question) &&
        (time_ns < journey->span.from_ns || time_ns > journey->span.to_ns))
        itinerary_remark(&question->itinerary,
                         "The cursor is %s this frame, and in no other of "
                         "that thread's.",
                         time_ns < journey->span.from_ns ? "before" : "after");
}

bool journey_find(struct journey_finder *finder, const struct analysis *analysis, struct placed at,
                  int64_t time_ns, struct journey *journey)
{
    const struct placed nothing = {.lane = NO_ID};
    *journey = (struct journey){.span = SPAN_NONE, .neighbours = {nothing, nothing}};
    struct question question = {finder, analysis, {.trace = finder->trace, .journey = journey},
                                NO_ID,  time_ns,  nothing};
    pose(&question, at);
    answer(&question, at);
    select_step(&question, at, time_ns);
    if (!was_found(&question))
        itinerary_remark(&question.itinerary, "%s",
                         question.work.lane != NO_ID
                             ? "This work is in no whole frame of a model, and in no range"
                             : "This thread has no buffer, no GPU frame and no range here");
    return itinerary_finish(&question.itinerary);
}

void journey_finder_release(struct journey_finder *finder)
{
    analysis_close(finder->nearby);
    finder->nearby = NULL;
}
