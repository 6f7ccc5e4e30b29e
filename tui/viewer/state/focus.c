/* A path that is stuck or drops frames comes first, then a stall that matters, then what limits the
 * rate. */
#include "tui/viewer/state/focus.h"

#include "tui/viewer/state/lead_limit.h"

/* Keeps multiples of a period from overflowing. */
#define MOST_PERIOD_NS (INT64_C(1) << 50)

enum {
    SAME_RATE_PART = 10, /* periods that differ by less are equal, and the first path is taken */
    FRAMES_SHOWN = 3,
    COLUMNS_A_FRAME = 48, /* a wide screen shows more frames, and not wider ones */
    MOST_WIDENING = 4,    /* for a slower model's sake: past this, a sick path's frames blur */
};

int64_t focus_model_period_ns(const struct model *model)
{
    if (!model || !(model->rate_hz > (double)SECOND_NS / (double)MOST_PERIOD_NS))
        return 0;
    return (int64_t)((double)SECOND_NS / model->rate_hz);
}

int64_t focus_shortest_period_ns(const struct focus *focus)
{
    int64_t shortest_ns = TIME_MAX;
    for (size_t g = 0; focus->analysis && g < focus->analysis->gpus.count; g++) {
        const struct gpu_result *gpu = &focus->analysis->gpus.items[g];
        for (size_t m = 0; m < gpu->models.count; m++)
            if (focus_model_period_ns(&gpu->models.items[m]) > 0)
                shortest_ns = min_ns(shortest_ns, focus_model_period_ns(&gpu->models.items[m]));
    }
    const struct pipelines *paths = focus->staged ? &focus->staged->stages.pipelines : NULL;
    for (size_t i = 0; paths && i < paths->count; i++)
        if (paths->items[i].period_ns > 0)
            shortest_ns = min_ns(shortest_ns, paths->items[i].period_ns);
    return shortest_ns < TIME_MAX ? shortest_ns : 0;
}

int64_t focus_frames_ns(int64_t period_ns, int columns)
{
    if (period_ns <= 0 || period_ns > MOST_PERIOD_NS)
        return 0;
    return period_ns * max_ns(FRAMES_SHOWN, columns / COLUMNS_A_FRAME) + period_ns / 8;
}

int64_t focus_width_ns(const struct focus *focus, int columns)
{
    int64_t model_ns = focus_frames_ns(focus_model_period_ns(focus->model), columns);
    int64_t path_ns = focus->path ? focus_frames_ns(focus->path->period_ns, columns) : 0;
    if (focus->concern >= CONCERN_DROPPING && path_ns > 0)
        return max_ns(path_ns, min_ns(model_ns, path_ns * MOST_WIDENING));
    return model_ns > 0 ? model_ns : path_ns;
}

static const struct model *slowest_model(const struct analysis *analysis)
{
    const struct model *slowest = NULL;
    for (size_t g = 0; g < analysis->gpus.count; g++) {
        for (size_t m = 0; m < analysis->gpus.items[g].models.count; m++) {
            const struct model *model = &analysis->gpus.items[g].models.items[m];
            if (model->each_frame.count >= 2 &&
                focus_model_period_ns(model) > focus_model_period_ns(slowest))
                slowest = model;
        }
    }
    return slowest;
}

static const struct pipeline *slowest_path(const struct pipelines *pipelines)
{
    const struct pipeline *slowest = NULL;
    for (size_t i = 0; i < pipelines->count; i++)
        if (pipelines->items[i].state == PIPELINE_OK &&
            pipelines->items[i].period_ns >
                (slowest ? slowest->period_ns + slowest->period_ns / SAME_RATE_PART : 0))
            slowest = &pipelines->items[i];
    return slowest;
}

/* With GPU work the headline names a cause, and otherwise the bottleneck. */
static void find_limit(const struct trace *trace, struct focus *focus)
{
    const struct analysis *analysis = focus->analysis;
    const struct stages *stages = &focus->staged->stages;
    const struct gpu_result *gpu =
        analysis->gpus.count > 0 ? &analysis->gpus.items[analysis->lead] : NULL;
    if (gpu && gpu->causes.count > 0)
        focus->thread = trace_lane_thread(trace, gpu->causes.items[0].lane);
    if (focus->thread == NO_ID && stages->bottleneck.stage != NO_ID &&
        stages->bottleneck.kind == BOTTLENECK_STAGE) {
        focus->stage = &stages->items[stages->bottleneck.stage];
        focus->thread = trace_lane_thread(trace, focus->stage->slowest.lane);
    }
    if (focus->thread == NO_ID && stages->bottleneck.kind != BOTTLENECK_UNKNOWN &&
        lead_limit_is_thread(stages))
        focus->thread = stages->bottleneck.thread;
    focus->concern = focus->thread == NO_ID ? CONCERN_NONE : CONCERN_LIMIT;
}

struct focus focus_find(struct viewer *viewer)
{
    static const struct stalls none;
    struct focus focus = {.stalls = &none, .thread = NO_ID};
    const struct cached_analysis *verdict = state_analysis(viewer, ANALYSIS_VERDICT);
    const struct cached_analysis *staged =
        verdict && !verdict->failed ? state_analysis(viewer, ANALYSIS_STAGES) : NULL;
    focus.settled = verdict && (verdict->failed || staged);
    if (!verdict || verdict->failed)
        return focus;
    focus.analysis = verdict->analysis;
    focus.model = slowest_model(focus.analysis);
    if (!staged || staged->failed)
        return focus;
    focus.staged = staged;
    focus.stalls = state_stalls(viewer, staged);
    const struct bottleneck *bottleneck = &staged->stages.bottleneck;
    const struct pipeline *sick = pipelines_sick(&staged->stages.pipelines);
    const struct stall *stall = focus.stalls->count > 0 ? focus.stalls->items : NULL;
    focus.path = sick ? sick : slowest_path(&staged->stages.pipelines);
    if (sick) {
        focus.concern = sick->state == PIPELINE_STUCK ? CONCERN_STUCK : CONCERN_DROPPING;
        focus.thread = sick->thread;
    } else if (stall && bottleneck->kind != BOTTLENECK_STUCK &&
               (bottleneck_is_paced(bottleneck->kind) ||
                span_length_ns(stall->span) >= FOCUS_SEEN_STALL_NS)) {
        focus.concern = CONCERN_STALL;
        bool at_home = stall->culprit != NO_ID &&
                       viewer->trace->threads.items[stall->culprit].process == stall->process;
        focus.thread = at_home ? stall->culprit : stall->thread;
    } else {
        find_limit(viewer->trace, &focus);
    }
    return focus;
}
