/* The shares in the gutter are of the visible time, and people take them for the program's. So of
 * the stretches that hold every model's frames, the most typical one is shown. */
#include "tui/viewer/actions/opening_span.h"

#include <math.h>

#include "model/trace/coverage.h"
#include "model/trace/hardware.h"
#include "tui/viewer/timeline/canvas.h"

/* Shares of busy time that are this close tell the same story. */
#define ALIKE_SHARE 0.02
#define FAIR_SHARE 0.1
/* For a path that never moved while it was recorded. */
#define STUCK_VIEW_NS SECOND_NS

enum {
    LEAST_FRAMES = 2,
    STRETCHES_TRIED = 64,
    WIDENINGS = 3, /* by a half each, where frames are long or uneven */
};

static struct span within(struct span span, struct span extent)
{
    int64_t length_ns = min_ns(span_length_ns(span), span_length_ns(extent));
    int64_t from_ns = max_ns(extent.from_ns, min_ns(span.from_ns, extent.to_ns - length_ns));
    return (struct span){from_ns, from_ns + length_ns};
}

static struct span around(int64_t time_ns, int64_t width_ns)
{
    return (struct span){time_ns - width_ns / 2, time_ns + width_ns / 2};
}

static double busy_share(const struct viewer *viewer, uint32_t gpu, struct span span)
{
    return (double)gpu_state_sum(viewer->gpu_state, gpu, span).busy_ns /
           (double)max_ns(1, span_length_ns(span));
}

/* Whole ones, and no more than are needed. */
static size_t frames_missing(const struct model *model, struct span span)
{
    const struct model_frame *frames = model->each_frame.items;
    size_t count = model->each_frame.count, first = 0;
    size_t missing = count < LEAST_FRAMES ? count : LEAST_FRAMES;
    for (size_t end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (frames[middle].on_gpu.from_ns < span.from_ns)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < count && missing > 0 && frames[first].on_gpu.to_ns <= span.to_ns; first++)
        missing--;
    return missing;
}

struct candidate_view {
    struct span span;
    size_t missing; /* frames, over all models */
    double error;   /* how far its busy share is from the whole's */
};

/* Counters start a little after the recording, and may have gaps. */
static bool lacks_samples(const struct viewer *viewer, uint32_t gpu, struct span span)
{
    const struct trace *trace = viewer->trace;
    uint32_t meter = hardware_counter(trace, trace->gpus.items[gpu].id, COUNTER_SM_ACTIVE);
    return meter_sums_lane(trace, meter) &&
           (double)meter_sums_over(&viewer->sums, trace, meter, span).read_ns <
               (1 - ALIKE_SHARE) * (double)span_length_ns(span);
}

static struct candidate_view judge(const struct viewer *viewer, const struct analysis *analysis,
                                   struct span span)
{
    struct candidate_view stretch = {within(span, viewer->extent), 0, 0};
    for (size_t g = 0; g < analysis->gpus.count; g++) {
        const struct gpu_result *gpu = &analysis->gpus.items[g];
        for (size_t m = 0; m < gpu->models.count; m++)
            stretch.missing += frames_missing(&gpu->models.items[m], stretch.span);
        stretch.error = fmax(
            stretch.error, fabs(busy_share(viewer, gpu->gpu, stretch.span) - gpu->use.busy_share));
        stretch.error += lacks_samples(viewer, gpu->gpu, stretch.span) ? FAIR_SHARE : 0;
    }
    if (canvas_gpu_coverage(viewer->trace, stretch.span) != COVERAGE_KNOWN)
        stretch.error = 1;
    return stretch;
}

/* Tries frames from the middle outwards. */
static struct candidate_view best_stretch(const struct viewer *viewer, const struct focus *focus,
                                          int64_t width_ns)
{
    const struct model *model = focus->model;
    int64_t period_ns = focus_model_period_ns(model);
    size_t count = model->each_frame.count, step = count / STRETCHES_TRIED + 1;
    struct candidate_view best = {.missing = SIZE_MAX};
    for (size_t n = 0; n <= STRETCHES_TRIED; n++) {
        size_t index = n % 2 ? count / 2 - (n / 2 + 1) * step : count / 2 + n / 2 * step;
        if (index >= count)
            continue;
        const struct model_frame *frame = &model->each_frame.items[index];
        /* The launches may be frames ahead of their work. */
        int64_t from_ns = max_ns(frame->span.from_ns, frame->on_gpu.from_ns - period_ns / 2);
        from_ns -= period_ns / 16;
        struct candidate_view next =
            judge(viewer, focus->analysis, (struct span){from_ns, from_ns + width_ns});
        if (next.missing < best.missing ||
            (next.missing == best.missing && next.error < best.error - ALIKE_SHARE))
            best = next;
    }
    return best;
}

static struct span of_models(const struct viewer *viewer, const struct focus *focus,
                             int64_t width_ns)
{
    struct candidate_view best = best_stretch(viewer, focus, width_ns);
    for (int n = 0; n < WIDENINGS && best.missing > 0; n++) {
        width_ns += width_ns / 2;
        struct candidate_view wider = best_stretch(viewer, focus, width_ns);
        best = wider.missing < best.missing ? wider : best;
    }
    return best.span;
}

struct span opening_span_of(const struct viewer *viewer, const struct focus *focus)
{
    int columns = viewer->at.axis.columns;
    int64_t width_ns = focus_width_ns(focus, columns);
    if (focus->concern == CONCERN_STALL) {
        const struct stall *stall = focus->stalls->items;
        int64_t side_ns = max_ns(span_length_ns(stall->span) / 4,
                                 max_ns(width_ns, focus_frames_ns(stall->usual_ns, columns)) / 2);
        return within((struct span){stall->span.from_ns - side_ns, stall->span.to_ns + side_ns},
                      viewer->extent);
    }
    /* Its last frames, and as much of the silence after them. */
    if (focus->concern == CONCERN_STUCK)
        width_ns = width_ns > 0 ? width_ns + width_ns / 2 : STUCK_VIEW_NS;
    if (width_ns == 0)
        return (struct span){0};
    if (focus->concern >= CONCERN_DROPPING || !focus->model)
        return within(around(focus->path->at_ns, width_ns), viewer->extent);
    return of_models(viewer, focus, width_ns);
}

struct span opening_span_typical(const struct viewer *viewer, struct span span)
{
    uint32_t gpu = state_gpu(viewer);
    double whole = gpu == NO_ID ? 0 : busy_share(viewer, gpu, viewer->extent);
    while (gpu != NO_ID && span_length_ns(span) < span_length_ns(viewer->extent) &&
           fabs(busy_share(viewer, gpu, span) - whole) > FAIR_SHARE)
        span = within(around(span.from_ns + span_length_ns(span) / 2, 2 * span_length_ns(span) + 2),
                      viewer->extent);
    return span;
}
