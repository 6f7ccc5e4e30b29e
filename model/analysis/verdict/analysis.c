/* Runs the steps for each GPU: figures, judged time, launches, forks, models, use, the graph,
 * its replays, pairs and causes.
 * Each is linear in the work, but for a search of the index for each launch. */
#include "model/analysis/verdict/analysis.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/graph/critical.h"
#include "model/analysis/graph/graph.h"
#include "model/analysis/hardware/engine_use.h"
#include "model/analysis/hardware/saturation.h"
#include "model/analysis/hardware/slicing.h"
#include "model/analysis/models/forks.h"
#include "model/analysis/models/frame_times.h"
#include "model/analysis/verdict/causes.h"
#include "model/analysis/verdict/cost.h"
#include "model/analysis/verdict/figures.h"
#include "model/analysis/verdict/hardware_words.h"
#include "model/analysis/verdict/headline.h"
#include "model/analysis/verdict/pairs.h"
#include "model/analysis/verdict/utilization.h"
#include "model/analysis/verdict/warnings.h"
#include "model/analysis/work/stream_kinds.h"
#include "model/trace/coverage.h"

enum {
    DEFAULT_WORK_LIMIT = 1000000,
    /* A replay runs some dozens of times, so it gets this part of the limit: 40 frames of two
     * networks in a report, and a dozen on a screen. */
    REPLAYED_DIVISOR = 40,
    FEWEST_REPLAYED = 8000,
};

struct run {
    const struct trace *trace;
    struct analysis_options options;
    struct warning_list warnings;
    bool *matched; /* by --model */
};

static void drop_changes(struct gpu_result *result)
{
    while (result->changes.count > 0)
        free(result->changes.items[--result->changes.count].rates_hz);
}

static void give_up(struct gpu_result *result, const char *sentence)
{
    result->verdict = VERDICT_UNKNOWN;
    result->parallel_share = UNMEASURED;
    result->sentence = sentence;
    result->pairs.count = result->causes.count = 0;
    result->advice = result->counters_advice = NULL;
    result->gain = UNMEASURED;
    drop_changes(result);
    for (size_t m = 0; m < result->models.count; m++)
        result->models.items[m].alone_hz = UNMEASURED;
}

static void give_up_and_warn(struct run *run, struct gpu_result *result, const char *sentence)
{
    give_up(result, warnings_add(run->warnings, "too-little", NO_ID, sentence));
}

/* A process that may use CUDA and whose kernels were not recorded, or NO_ID. */
static uint32_t untraced_process(const struct trace *trace)
{
    for (uint32_t id = 0; trace->origin == ORIGIN_DSTOP && id < trace->processes.count; id++)
        if (!(trace->processes.items[id].flags & PROCESS_NO_CUDA) &&
            !coverage_recorded(trace, id, SOURCE_KERNELS))
            return id;
    return NO_ID;
}

static bool diagnose(struct run *run, struct diagnosis *found, struct gpu_result *result)
{
    const struct graph *graph = found->graph;
    struct texts *texts = run->warnings.texts;
    const char *reason = NULL;
    for (size_t m = 0; m < result->models.count; m++)
        result->models.items[m].path = m < HOLDS_MOST_MODELS
                                           ? critical_path_of(graph, &graph->lineup->items[m])
                                           : NO_CRITICAL_PATH;
    found->setting = changes_setting(graph, result->models.items[0].process);
    size_t replayed = run->options.work_limit / REPLAYED_DIVISOR;
    if (!predict_all(graph, found->setting, replayed > FEWEST_REPLAYED ? replayed : FEWEST_REPLAYED,
                     texts, result, &found->forecast))
        return false;
    /* What tracing adds to a whole graph does not show in the gaps. */
    if (found->forecast.refusal == REFUSAL_NO_CALLS && run->trace->origin == ORIGIN_DSTOP &&
        result->graphs == 0)
        result->slowdown = cost_unreplayed_slowdown(graph);
    /* What that profiler adds to each operator is not known. */
    if (run->trace->origin == ORIGIN_PYTORCH)
        result->slowdown = UNMEASURED;
    if (result->models.count == 1)
        result->verdict = VERDICT_SINGLE;
    else if (!holds_find(graph, &found->holds) ||
             !pairs_judge(graph, &found->holds, result, &found->lost_ns) ||
             !causes_explain(found, texts, result, &reason))
        return false;
    headline_write(run->trace, graph->lineup, &found->forecast, reason, texts, result);
    result->counters_advice = hardware_words_advice(graph->load, result, &found->forecast, texts);
    return true;
}

static bool time_frames(const struct workload *load, const struct lineup *lineup,
                        struct gpu_result *result)
{
    for (size_t m = 0; m < lineup->count; m++)
        if (!frame_times_find(load, &lineup->items[m].works, &result->models.items[m]))
            return false;
    return true;
}

static bool judge_work(struct run *run, const struct judged *judged, struct gpu_result *result)
{
    struct workload load;
    struct lineup lineup = {0};
    struct graph graph = {0};
    struct diagnosis found = {.graph = &graph};
    int64_t stalled_ns = 0;
    uint32_t process = run->options.only_frames ? run->options.process : NO_ID;
    bool ok =
        workload_open(&load, run->trace, result->gpu, process, &judged->spans) &&
        forks_follow(&load) &&
        lineup_open(&lineup, &load, &run->options, run->matched, run->warnings.texts, result) &&
        time_frames(&load, &lineup, result);
    if (ok && run->options.only_frames)
        give_up(result, "only the frames were asked for");
    else
        ok = ok && utilization_measure(&load, result, &stalled_ns) &&
             saturation_measure(&load, result) &&
             (lineup.count == 0 ||
              (stream_kinds_infer(&load) && graph_open(&graph, &load, &lineup) &&
               diagnose(run, &found, result)));
    if (ok && !run->options.only_frames)
        warnings_of_gpu(run->warnings, &load, judged, &found.forecast.sharing, result, stalled_ns);
    ok = ok && !waits_failed(load.waits);
    graph_close(&graph);
    lineup_close(&lineup);
    workload_close(&load);
    return ok;
}

static bool judge(struct run *run, struct span active, struct gpu_result *result)
{
    struct judged judged;
    bool ok = judged_find(run->trace, result->gpu, run->warnings.analysis->span, active,
                          run->options.work_limit, &judged);
    result->judged_ns = spans_length_ns(&judged.spans);
    if (judged.spans.count > 0)
        result->judged =
            span_hull(judged.spans.items[0], judged.spans.items[judged.spans.count - 1]);
    ok = ok && (result->judged_ns == 0 || judge_work(run, &judged, result));
    free(judged.spans.items);
    uint32_t untraced = untraced_process(run->trace);
    if (judged.mostly_lost)
        give_up_and_warn(run, result, "kernels were lost for most of this time");
    else if (result->judged_ns == 0)
        give_up_and_warn(run, result, "no time here is known for every process that uses the GPU");
    else if (result->models.count == 0 && run->options.model_count > 0)
        give_up(result, "none of the named models ran on this GPU");
    else if (result->models.count == 0)
        give_up_and_warn(run, result, "no kernel ran for any time here");
    else if (result->verdict == VERDICT_SINGLE && untraced != NO_ID)
        give_up_and_warn(
            run, result,
            texts_format(run->warnings.texts,
                         "%s is the only model seen, but the kernels of %s were not recorded",
                         result->models.items[0].name,
                         texts_process(run->warnings.texts, run->trace, untraced)));
    return ok;
}

static bool add_gpu(struct run *run, uint32_t gpu)
{
    struct analysis *analysis = run->warnings.analysis;
    struct gpu_result result = {.gpu = gpu,
                                .parallel_share = UNMEASURED,
                                .gain = UNMEASURED,
                                .replay_error = UNMEASURED,
                                .slowdown = UNMEASURED,
                                .counters = NO_COUNTER_FIGURES,
                                .use = {.busy_share = UNMEASURED,
                                        .copy_ns = UNMEASURED,
                                        .copy_hidden_ns = UNMEASURED,
                                        .fill = UNMEASURED,
                                        .gain_bound = UNMEASURED}};
    for (enum idle_reason reason = 0; reason < IDLE_REASONS; reason++)
        result.use.idle_ns[reason] = UNMEASURED;
    if (analysis->slicing.known_ns > 0 && preemption_applies(run->trace, gpu))
        result.slicing = &analysis->slicing;
    struct span active = analysis->span;
    if (!run->options.only_frames && !figures_find(run->trace, analysis->span, &result, &active))
        return false;
    if (active.to_ns < active.from_ns)
        return true;
    if (!ARRAY_PUSH(analysis->gpus, result))
        return false;
    const struct gpu *gpus = run->trace->gpus.items;
    size_t at = analysis->gpus.count - 1;
    for (; at > 0 && gpus[analysis->gpus.items[at - 1].gpu].id > gpus[gpu].id; at--)
        analysis->gpus.items[at] = analysis->gpus.items[at - 1];
    analysis->gpus.items[at] = result;
    return judge(run, active, &analysis->gpus.items[at]);
}

/* With a model missing, the rest would answer another question than the one that was asked. */
static void check_named_models(struct run *run)
{
    struct analysis *analysis = run->warnings.analysis;
    for (size_t i = 0; analysis->gpus.count > 0 && i < run->options.model_count; i++) {
        if (run->matched[i])
            continue;
        const char *text = warnings_add(
            run->warnings, "no-such-model", NO_ID,
            texts_format(
                run->warnings.texts,
                "--model '%s' names no range, stream, thread or site that launched kernels here",
                run->options.models[i]));
        for (size_t g = 0; g < analysis->gpus.count; g++)
            give_up(&analysis->gpus.items[g], text);
    }
}

static const char *explain_no_work(const struct run *run)
{
    const struct trace *trace = run->trace;
    bool recorded = false;
    for (uint32_t id = 0; id < trace->processes.count; id++)
        recorded |= coverage_recorded(trace, id, SOURCE_KERNELS);
    if (trace->origin == ORIGIN_CHROME)
        return "dstop cannot tell which of this trace's events ran on a GPU";
    if (untraced_process(trace) != NO_ID || (!recorded && trace->origin != ORIGIN_DSTOP))
        return "no GPU work was recorded";
    if (run->warnings.analysis->lost > 0)
        return "no GPU work arrived, and records were lost";
    return recorded ? "no GPU work is seen in this time" : "no traced process uses CUDA";
}

/* What is seen of the GPU from outside needs no kernels. */
static const char *add_outside_view(const struct run *run, const char *sentence)
{
    const struct analysis *analysis = run->warnings.analysis;
    struct texts *texts = run->warnings.texts;
    const char *holders = hardware_words_holders(&analysis->slicing, false, texts);
    if (holders)
        sentence =
            texts_format(texts, "%s; the GPU was held, busy or not, by %s", sentence, holders);
    if (analysis->unseen_gpus.count != 1)
        return sentence;
    const struct counter_figures *counters = &analysis->unseen_gpus.items[0].counters;
    const char *bound = hardware_words_bound(counters, span_length_ns(analysis->span), texts);
    if (!bound && counters->mean.of[COUNTER_SM_ACTIVE] >= SATURATION_OUTSIDE)
        bound = texts_format(texts, "%.0f%% of the SMs are active",
                             100 * counters->mean.of[COUNTER_SM_ACTIVE]);
    return bound ? texts_format(texts, "%s; by the counters, %s", sentence, bound) : sentence;
}

static bool has_warning(const struct analysis *analysis, const char *id)
{
    for (size_t i = 0; i < analysis->warnings.count; i++)
        if (strcmp(analysis->warnings.items[i].id, id) == 0)
            return true;
    return false;
}

static void choose_headline(struct run *run)
{
    static const int news[VERDICTS] = {
        [VERDICT_SINGLE] = 1,          [VERDICT_UNCONTENDED] = 2, [VERDICT_PARALLEL] = 3,
        [VERDICT_PARTLY_PARALLEL] = 4, [VERDICT_TIME_SLICED] = 5, [VERDICT_SERIAL] = 5};
    struct analysis *analysis = run->warnings.analysis;
    if (analysis->gpus.count == 0) {
        analysis->sentence = add_outside_view(run, explain_no_work(run));
        if (!has_warning(analysis, "no-kernels"))
            warnings_add(run->warnings, "no-kernels", NO_ID, analysis->sentence);
        return;
    }
    const struct gpu_result *gpus = analysis->gpus.items;
    for (size_t i = 1; i < analysis->gpus.count; i++)
        if (news[gpus[i].verdict] > news[gpus[analysis->lead].verdict])
            analysis->lead = i;
    const struct gpu_result *lead = &gpus[analysis->lead];
    analysis->verdict = lead->verdict;
    analysis->advice = lead->advice;
    analysis->cost.slowdown = lead->slowdown;
    analysis->sentence = analysis->gpus.count == 1
                             ? lead->sentence
                             : texts_format(run->warnings.texts, "on GPU %d, %s",
                                            run->trace->gpus.items[lead->gpu].id, lead->sentence);
}

static bool is_listed(const struct run *run, int32_t gpu_id)
{
    const struct analysis *analysis = run->warnings.analysis;
    for (size_t i = 0; i < analysis->gpus.count; i++)
        if (run->trace->gpus.items[analysis->gpus.items[i].gpu].id == gpu_id)
            return true;
    for (size_t i = 0; i < analysis->unseen_gpus.count; i++)
        if (analysis->unseen_gpus.items[i].id == gpu_id)
            return true;
    return false;
}

static bool add_unseen_gpus(const struct run *run)
{
    struct analysis *analysis = run->warnings.analysis;
    for (uint32_t meter = 0; meter < run->trace->meters.count; meter++) {
        struct unseen_gpu gpu;
        enum counter counter;
        if (!hardware_is_counter(run->trace, meter, &gpu.id, &counter) || is_listed(run, gpu.id))
            continue;
        if (!saturation_of_span(run->trace, gpu.id, analysis->span, &gpu.counters) ||
            (gpu.counters.sampled_ns > 0 && !ARRAY_PUSH(analysis->unseen_gpus, gpu)))
            return false;
    }
    return true;
}

static bool analyse(struct run *run)
{
    const struct trace *trace = run->trace;
    struct analysis *analysis = run->warnings.analysis;
    struct span span = span_clip(run->options.span, trace->window);
    span.to_ns = max_ns(span.from_ns, min_ns(span.to_ns, trace->loaded_ns));
    analysis->span = span;
    analysis->complete = coverage_complete(trace, span);
    analysis->lost = coverage_lost(trace, span);
    if (!run->options.only_frames &&
        !(cost_estimate(trace, span, &analysis->cost) &&
          slicing_measure(trace, span, run->warnings.texts, &analysis->slicing) &&
          engine_use_measure(trace, span, run->warnings.texts, &analysis->engines)))
        return false;
    warnings_of_trace(run->warnings, trace);
    for (uint32_t gpu = 0; gpu < trace->gpus.count; gpu++)
        if (!add_gpu(run, gpu))
            return false;
    if (!run->options.only_frames && !add_unseen_gpus(run))
        return false;
    check_named_models(run);
    choose_headline(run);
    return !run->warnings.texts->failed;
}

struct analysis *analysis_open(const struct trace *trace, struct analysis_options options,
                               struct error *error)
{
    struct analysis *analysis = calloc(1, sizeof *analysis);
    struct texts texts = {intern_open(), false};
    struct run run = {
        trace, options, {analysis, &texts}, calloc(options.model_count + 1, sizeof(bool))};
    run.options.work_limit = options.work_limit ? options.work_limit : DEFAULT_WORK_LIMIT;
    bool ok = analysis && texts.table && run.matched && analyse(&run);
    free(run.matched);
    if (ok) {
        analysis->texts = texts.table;
        return analysis;
    }
    intern_close(texts.table);
    analysis_close(analysis);
    error_set(error, "out of memory in the analysis. Take less time with --from and --to");
    return NULL;
}

void analysis_close(struct analysis *analysis)
{
    if (!analysis)
        return;
    for (size_t i = 0; i < analysis->gpus.count; i++) {
        struct gpu_result *gpu = &analysis->gpus.items[i];
        for (size_t m = 0; m < gpu->models.count; m++) {
            free(gpu->models.items[m].streams.items);
            free(gpu->models.items[m].each_frame.items);
            free(gpu->models.items[m].work_runs.items);
        }
        free(gpu->models.items);
        drop_changes(gpu);
        free(gpu->changes.items);
        free(gpu->untraced_hz);
        free(gpu->pairs.items);
        free(gpu->causes.items);
        free(gpu->use.queue_waits.items);
        free(gpu->use.kernels.items);
    }
    free(analysis->gpus.items);
    free(analysis->warnings.items);
    free(analysis->slicing.holders.items);
    engine_use_release(&analysis->engines);
    free(analysis->unseen_gpus.items);
    intern_close(analysis->texts);
    free(analysis);
}
