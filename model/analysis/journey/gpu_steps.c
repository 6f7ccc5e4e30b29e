/* A few pieces of work get a step each. A network's hundreds get one for each stream and kind. */
#include "model/analysis/journey/gpu_steps.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/naming/caption.h"
#include "model/naming/sites.h"

enum {
    /* So many steps and their launch fit on a small screen. */
    MOST_SINGLE = 10
};

static enum slice_kind kind_of(const struct trace *trace, const struct frame_work *work)
{
    return trace_label(trace, work->work.slice.label)->kind;
}

static void add_launch(struct itinerary *itinerary, const struct frame_work *works, size_t count,
                       uint32_t depth)
{
    const struct trace *trace = itinerary->trace;
    char buffer[CAPTION_BYTES];
    struct journey_step step =
        itinerary_step(STEP_LAUNCH, caption_family(trace, works->call.slice, buffer),
                       slice_span(works->call.slice));
    step.depth = depth;
    step.thread = frame_work_thread(trace, works);
    step.at = works->call;
    for (size_t i = 0; i < count; i++) {
        struct slice call = works[i].call.slice;
        step.site = step.site ? step.site : sites_of(trace, trace_label(trace, call.label)->stack);
        if (i == 0 || call.start_ns == works[i - 1].call.slice.start_ns)
            continue;
        step.count++;
        step.busy_ns += call.end_ns - call.start_ns;
        step.span.to_ns = max_ns(step.span.to_ns, call.end_ns);
    }
    if (step.count > 1)
        snprintf(step.name, sizeof step.name, "%u launches", step.count);
    /* A copy that waits is its own launch. */
    else if (time_parts_call_waits(trace, works->call.slice))
        step.kind = STEP_GPU_WAIT;
    step.site = step.site ? step.site : itinerary_site(itinerary, step.thread, step.span);
    itinerary_add(itinerary, step);
}

static void add_queue(struct itinerary *itinerary, const struct frame_work *works, size_t count,
                      uint32_t depth)
{
    const struct frame_work *first = works;
    for (size_t i = 1; i < count; i++)
        first = works[i].work.slice.start_ns < first->work.slice.start_ns ? &works[i] : first;
    struct journey_step step =
        itinerary_step(STEP_GPU_QUEUE, "queued on the GPU",
                       (struct span){first->call.slice.end_ns, first->work.slice.start_ns});
    step.depth = depth;
    step.stream = itinerary->trace->lanes.items[first->work.lane].owner;
    step.at = first->work;
    if (step.busy_ns > 0)
        itinerary_add(itinerary, step);
}

static struct journey_step step_of(const struct trace *trace, const struct frame_work *work,
                                   uint32_t depth)
{
    char buffer[CAPTION_BYTES];
    struct journey_step step =
        itinerary_step(STEP_GPU_WORK, caption_slice(trace, work->work.slice, buffer),
                       slice_span(work->work.slice));
    step.depth = depth;
    step.stream = trace->lanes.items[work->work.lane].owner;
    step.at = work->work;
    if (work->call.lane != NO_ID)
        step.site = sites_of(trace, trace_label(trace, work->call.slice.label)->stack);
    return step;
}

/* A step of many selects the longest of them. */
static void fold_into(struct journey_step *step, const struct frame_work *work)
{
    struct span span = slice_span(work->work.slice);
    step->count++;
    step->busy_ns += span_length_ns(span);
    step->span = span_hull(step->span, span);
    if (span_length_ns(span) > span_length_ns(slice_span(step->at.slice)))
        step->at = work->work;
}

static void add_folded(struct itinerary *itinerary, const struct frame_work *works, size_t count,
                       uint32_t depth)
{
    const struct trace *trace = itinerary->trace;
    ARRAY(struct journey_step) steps = {0};
    for (size_t i = 0; i < count && !itinerary->parts.failed; i++) {
        size_t at = 0;
        while (at < steps.count && (steps.items[at].at.lane != works[i].work.lane ||
                                    trace_label(trace, steps.items[at].at.slice.label)->kind !=
                                        kind_of(trace, &works[i])))
            at++;
        if (at < steps.count)
            fold_into(&steps.items[at], &works[i]);
        else
            itinerary->parts.failed = !ARRAY_PUSH(steps, step_of(trace, &works[i], depth));
    }
    for (struct journey_step *step = steps.items; step < steps.items + steps.count; step++) {
        enum slice_kind kind = trace_label(trace, step->at.slice.label)->kind;
        if (step->count > 1)
            snprintf(step->name, sizeof step->name, "%u %s%s", step->count,
                     kind == SLICE_COPY ? "copies" : caption_kind(kind),
                     kind == SLICE_COPY ? "" : "s");
        itinerary_add(itinerary, *step);
    }
    free(steps.items);
}

void gpu_steps_add(struct itinerary *itinerary, const struct frame_work *works, size_t count,
                   uint32_t depth)
{
    if (count == 0)
        return;
    if (works->call.lane != NO_ID) {
        add_launch(itinerary, works, count, depth++);
        add_queue(itinerary, works, count, depth);
    }
    for (size_t i = 0; i < count; i++) {
        time_parts_add(&itinerary->parts, slice_span(works[i].work.slice), PART_GPU);
        if (works[i].call.lane != NO_ID)
            time_parts_add(&itinerary->parts,
                           (struct span){works[i].call.slice.end_ns, works[i].work.slice.start_ns},
                           PART_GPU_QUEUE);
        if (count <= MOST_SINGLE)
            itinerary_add(itinerary, step_of(itinerary->trace, &works[i], depth));
    }
    if (count > MOST_SINGLE)
        add_folded(itinerary, works, count, depth);
}
