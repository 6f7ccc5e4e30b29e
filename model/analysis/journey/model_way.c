/* A thread has the frame from its first launch to its last, or throughout a range that launches
 * nothing for any other frame. */
#include "model/analysis/journey/model_way.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/analysis/journey/gpu_steps.h"
#include "model/analysis/journey/leg.h"
#include "model/analysis/journey/range_way.h"

static uint32_t frame_with(const struct model *model, uint32_t stream, int64_t start_ns)
{
    for (size_t i = 0; i < model->work_runs.count; i++) {
        const struct work_run *run = &model->work_runs.items[i];
        if (run->stream == stream && run->first_ns <= start_ns && start_ns <= run->last_ns)
            return run->frame;
    }
    return NO_ID;
}

struct frame_of_model model_way_find(const struct trace *trace, const struct analysis *analysis,
                                     struct placed work)
{
    for (size_t g = 0; analysis && work.lane != NO_ID && g < analysis->gpus.count; g++) {
        const struct gpu_result *gpu = &analysis->gpus.items[g];
        for (size_t m = 0; m < gpu->models.count; m++) {
            uint32_t frame = frame_with(&gpu->models.items[m], trace->lanes.items[work.lane].owner,
                                        work.slice.start_ns);
            if (frame != NO_ID)
                return (struct frame_of_model){&gpu->models.items[m], frame};
        }
    }
    return (struct frame_of_model){NULL, NO_ID};
}

bool model_way_repeats_in(const struct analysis *analysis, uint32_t thread, struct span span)
{
    for (size_t g = 0; analysis && g < analysis->gpus.count; g++) {
        for (size_t m = 0; m < analysis->gpus.items[g].models.count; m++) {
            const struct model *model = &analysis->gpus.items[g].models.items[m];
            size_t begun = 0;
            for (size_t i = 0; i < model->each_frame.count; i++) {
                const struct model_frame *frame = &model->each_frame.items[i];
                begun += frame->thread == thread && frame->span.from_ns >= span.from_ns &&
                         frame->span.from_ns < span.to_ns;
            }
            if (begun > 1)
                return true;
        }
    }
    return false;
}

static struct span widened(struct itinerary *itinerary, uint32_t thread, struct span launching,
                           size_t launched)
{
    const struct trace *trace = itinerary->trace;
    struct frame_works works = {0};
    struct span span = launching;
    /* The first launch and the last may lie in different ranges. */
    for (int end = 0; end < 2; end++) {
        struct placed ranges[RANGE_WAY_MOST];
        int64_t time_ns = end ? launching.to_ns - 1 : launching.from_ns;
        size_t count =
            range_way_around(trace, thread, (struct span){time_ns, time_ns + 1}, true, ranges);
        while (count-- > 0 && range_way_has_thread(trace, ranges[count])) {
            struct span wider = span_hull(span, slice_span(ranges[count].slice));
            itinerary->parts.failed |= !frame_work_launched(trace, thread, wider, &works);
            if (works.cut || works.count != launched)
                break;
            span = wider;
        }
    }
    free(works.items);
    return span;
}

/* Takes the works of the first one's thread out of the list. Returns that thread's leg. */
static struct leg add_thread(struct itinerary *itinerary, struct frame_works *works)
{
    const struct trace *trace = itinerary->trace;
    struct leg leg = {frame_work_thread(trace, works->items), SPAN_NONE, 0};
    struct frame_works own = {0};
    size_t kept = 0;
    for (size_t i = 0; i < works->count; i++) {
        struct frame_work work = works->items[i];
        if (frame_work_thread(trace, &work) != leg.thread) {
            works->items[kept++] = work;
            continue;
        }
        itinerary->parts.failed |= !ARRAY_PUSH(own, work);
        leg.span = span_hull(leg.span, slice_span(work.call.slice));
    }
    works->count = kept;
    if (leg.thread == NO_ID) {
        gpu_steps_add(itinerary, own.items, own.count, 0);
        itinerary_remark(itinerary, "Launches were not recorded, so the host's part is missing.");
    } else {
        leg.span = widened(itinerary, leg.thread, leg.span, own.count);
        leg_add_with(itinerary, leg, own.items, own.count);
    }
    free(own.items);
    return leg;
}

static struct placed work_at(const struct trace *trace, uint32_t stream, int64_t from_ns,
                             bool before)
{
    uint32_t id = trace->streams.items[stream].lane;
    if (id == NO_ID || trace->lanes.items[id].rows.count == 0)
        return (struct placed){.lane = NO_ID};
    const struct row *row = trace->lanes.items[id].rows.items[0];
    size_t at = row_starting_from(row, from_ns) - before;
    return at < row_count(row) ? (struct placed){id, 0, row_slice(row, at)}
                               : (struct placed){.lane = NO_ID};
}

/* Work of the frame beside this one; or where the analysis ends, the next in its stream. */
static struct placed work_beside(const struct trace *trace, struct frame_of_model found, bool after)
{
    const struct model *model = found.model;
    const struct work_run *own = NULL;
    uint32_t later = found.frame + after;
    bool judged =
        later > 0 && later < model->each_frame.count && model->each_frame.items[later].follows;
    for (size_t i = 0; i < model->work_runs.count; i++) {
        const struct work_run *run = &model->work_runs.items[i];
        if (judged && run->frame == (after ? later : later - 1))
            return work_at(trace, run->stream, run->first_ns, false);
        own = run->frame == found.frame && (after || !own) ? run : own;
    }
    return own ? work_at(trace, own->stream, after ? own->last_ns + 1 : own->first_ns, !after)
               : (struct placed){.lane = NO_ID};
}

void model_way_add(struct itinerary *itinerary, struct frame_of_model found)
{
    const struct trace *trace = itinerary->trace;
    struct journey *journey = itinerary->journey;
    struct frame_works works = {0};
    struct leg first = {.thread = NO_ID};
    itinerary->parts.failed |= !frame_work_of_model(trace, found.model, found.frame, &works);
    if (works.count > 0) {
        snprintf(journey->title, sizeof journey->title, "%.199s", found.model->name);
        journey->process = found.model->process;
        journey->ending = JOURNEY_DONE;
        journey->neighbours[0] = work_beside(trace, found, false);
        journey->neighbours[1] = work_beside(trace, found, true);
    }
    if (works.cut)
        itinerary_remark(itinerary, "It has more GPU work than is shown and counted here.");
    while (works.count > 0) {
        struct leg leg = add_thread(itinerary, &works);
        first = first.thread == NO_ID ? leg : first;
    }
    if (first.thread != NO_ID)
        leg_add_last_wait(itinerary, first);
    free(works.items);
}
