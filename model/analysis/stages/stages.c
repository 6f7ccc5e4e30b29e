/* Tallies each process in turn, and gathers the stages and the findings. A process with start-up or
 * tear-down in the span is tallied again without them, for its rates, its loads and its finding. */
#include "model/analysis/stages/stages.h"

#include <stdlib.h>

#include "model/analysis/pipelines/pipelines.h"
#include "model/analysis/stages/explain.h"
#include "model/analysis/stages/full_engine.h"
#include "model/analysis/stages/order.h"
#include "model/analysis/stages/reconcile.h"
#include "model/analysis/stages/settle.h"
#include "model/analysis/stages/sickness.h"
#include "model/analysis/stages/steady.h"
#include "model/analysis/stages/sweep.h"
#include "model/analysis/threads/holdups.h"
#include "model/trace/coverage.h"

struct gathered {
    ARRAY(struct stage) stages;
    ARRAY(struct bottleneck) findings;
    struct limit worst;
    struct holdups *holdups;
    const struct pipelines *pipelines;
};

static int64_t find_seen_ns(const struct process *process, struct span span)
{
    span = span_clip(span, process->life);
    int64_t seen_ns = max_ns(span_length_ns(span_clip(span, process->covered[SOURCE_RANGES])),
                             span_length_ns(span_clip(span, process->covered[SOURCE_ELEMENTS])));
    return seen_ns > 0 ? seen_ns : span_length_ns(span);
}

static bool tally_span(struct stage_tally *tally, struct roles *roles, struct span span)
{
    tally_clear(tally);
    tally->span = span;
    tally->seen_ns = find_seen_ns(&tally->trace->processes.items[tally->process], span);
    return sweep_process(tally, roles) && settle_tally(tally);
}

/* The names are shared with the tally, until gather takes them from it. */
static bool add_figures(struct gathered *all, struct stage_tally *tally, struct roles *roles)
{
    size_t first = all->stages.count, count = tally->stages.count;
    if (!ARRAY_RESERVE(all->stages, first + count))
        return false;
    struct stage *stages = all->stages.items + first;
    for (size_t i = 0; i < count; i++)
        stages[i] = tally->stages.items[i].figures;
    struct span steady = steady_find(tally);
    if (span_length_ns(steady) < span_length_ns(tally->span) && !tally_span(tally, roles, steady))
        return false;
    for (size_t i = 0; i < count; i++) {
        stages[i].rate_hz = tally->stages.items[i].figures.rate_hz;
        stages[i].load = tally->stages.items[i].figures.load;
    }
    all->stages.count += count;
    return true;
}

static bool gather(struct gathered *all, struct stage_tally *tally, struct roles *roles,
                   struct bottleneck *worst)
{
    struct span whole = tally->span;
    size_t first = all->stages.count;
    struct holdup holdup;
    if (!holdups_find(all->holdups, tally->process, &holdup) || !add_figures(all, tally, roles))
        return false;
    struct bottleneck finding;
    bool start_up = steady_is_start_up(tally, whole.to_ns);
    struct limit limit = start_up ? limit_of(LIMIT_START_UP) : limit_find(tally);
    sickness_time_source(all->pipelines, tally, &limit);
    explain_limit(tally, &limit, &finding);
    explain_steady(tally, whole, &finding);
    reconcile_stages(tally, &holdup, &limit, &finding);
    const char *blamed =
        finding.stage == NO_ID ? NULL : tally->stages.items[finding.stage].figures.name;
    for (size_t i = first; i < all->stages.count; i++)
        tally->stages.items[i - first].figures.name = NULL;
    if (!order_stages(tally, all->pipelines, all->stages.items + first, all->stages.count - first))
        return false;
    for (size_t i = first; i < all->stages.count; i++)
        if (all->stages.items[i].name == blamed)
            finding.stage = (uint32_t)i;
    if (all->findings.count == 0 || limit_is_before(&limit, &all->worst)) {
        all->worst = limit;
        *worst = finding;
    }
    return ARRAY_PUSH(all->findings, finding);
}

/* By process: its busiest model that has a critical path, or NULL. NULL when memory runs out. */
static const struct model **find_busiest(const struct trace *trace, const struct analysis *analysis)
{
    const struct model **busiest = calloc(trace->processes.count + 1, sizeof *busiest);
    for (size_t g = 0; busiest && analysis && g < analysis->gpus.count; g++) {
        const struct gpu_result *gpu = &analysis->gpus.items[g];
        for (const struct model *model = gpu->models.items;
             model < gpu->models.items + gpu->models.count; model++)
            if (model->path.gpu >= 0 && model->process < trace->processes.count &&
                (!busiest[model->process] || model->busy_ns > busiest[model->process]->busy_ns))
                busiest[model->process] = model;
    }
    return busiest;
}

/* By process: whether it lost records that stages are made from. NULL when memory runs out. */
static bool *find_partial(const struct trace *trace, struct span span)
{
    bool *partial = calloc(trace->processes.count + 1, sizeof *partial);
    uint32_t sources = kinds_sources_with(SOURCE_IS_HOOKED) | kinds_sources_with(SOURCE_IS_CUDA);
    for (size_t i = 0; partial && i < trace->losses.count; i++) {
        const struct loss *loss = &trace->losses.items[i];
        if (loss->process < trace->processes.count && (loss->sources & sources) &&
            loss->span.from_ns < span.to_ns && loss->span.to_ns >= span.from_ns)
            partial[loss->process] = true;
    }
    return partial;
}

/* Whether the thread's process has been judged by its stages already. */
static bool has_finding(const struct gathered *all, const struct trace *trace, uint32_t thread)
{
    for (size_t i = 0; thread != NO_ID && i < all->stages.count; i++)
        if (all->stages.items[i].process == trace->threads.items[thread].process)
            return true;
    return false;
}

/* The sickest path's process has the most pressing finding. One that is hung may have no stages. */
static void heed_paths(struct gathered *all, const struct trace *trace, struct bottleneck *worst)
{
    const struct pipeline *sickest = sickness_worst(all->pipelines, NO_ID);
    struct bottleneck *found = NULL;
    for (size_t i = 0; i < all->findings.count; i++) {
        struct bottleneck *finding = &all->findings.items[i];
        const struct pipeline *path = sickness_worst(all->pipelines, finding->process);
        if (path && finding->process != NO_ID)
            sickness_explain(trace, path, finding);
        found = path && path == sickest ? finding : found;
    }
    if (found && (sickest->state == PIPELINE_STUCK || sickest->is_outrun))
        *worst = *found;
    else if (sickest && !found)
        sickness_explain(trace, sickest, worst);
}

static void heed_engines(const struct gathered *all, const struct trace *trace,
                         const struct analysis *analysis, struct bottleneck *finding)
{
    full_engine_explain(
        trace, analysis,
        finding->stage < all->stages.count ? &all->stages.items[finding->stage] : NULL, finding);
}

bool stages_find(const struct trace *trace, struct span span, const struct analysis *analysis,
                 struct stages *stages)
{
    struct gathered all = {.pipelines = &stages->pipelines};
    span = span_clip(span, trace->window);
    span.to_ns = max_ns(span.from_ns, min_ns(span.to_ns, trace->loaded_ns));
    explain_no_stages(analysis, &stages->bottleneck);
    const struct model **busiest = find_busiest(trace, analysis);
    bool *partial = find_partial(trace, span);
    bool ok = pipelines_find(trace, span, &stages->pipelines) && partial && busiest &&
              (all.holdups = holdups_open(trace, span));
    for (uint32_t process = 0; ok && process < trace->processes.count; process++) {
        struct stage_tally tally = {.trace = trace,
                                    .process = process,
                                    .path = busiest[process] ? &busiest[process]->path : NULL,
                                    .partial = partial[process]};
        struct roles roles = {0};
        ok = tally_span(&tally, &roles, span) &&
             (tally.stages.count == 0 || gather(&all, &tally, &roles, &stages->bottleneck));
        roles_release(&roles);
        tally_release(&tally);
    }
    struct holdup holdup;
    if (ok && (all.findings.count == 0 || stages->bottleneck.kind == BOTTLENECK_UNKNOWN) &&
        (ok = holdups_find(all.holdups, NO_ID, &holdup)) &&
        (all.findings.count == 0 || !has_finding(&all, trace, holdup.culprit.thread)))
        reconcile_whole(trace, analysis, &holdup, &stages->bottleneck);
    if (ok) {
        heed_paths(&all, trace, &stages->bottleneck);
        heed_engines(&all, trace, analysis, &stages->bottleneck);
        for (size_t i = 0; i < all.findings.count; i++)
            heed_engines(&all, trace, analysis, &all.findings.items[i]);
    }
    holdups_close(all.holdups);
    free(partial);
    free(busiest);
    stages->items = all.stages.items;
    stages->count = all.stages.count;
    stages->by_process = all.findings.items;
    stages->process_count = all.findings.count;
    return ok;
}

void stages_release(struct stages *stages)
{
    for (size_t i = 0; i < stages->count; i++)
        free(stages->items[i].name);
    free(stages->items);
    free(stages->by_process);
    pipelines_release(&stages->pipelines);
    *stages = (struct stages){0};
}

bool stages_lead(const struct trace *trace, const struct analysis *analysis,
                 const struct stages *stages)
{
    for (uint32_t id = 0; id < trace->processes.count; id++)
        if (!(trace->processes.items[id].flags & PROCESS_NO_CUDA) &&
            !coverage_recorded(trace, id, SOURCE_KERNELS))
            return false;
    return analysis->gpus.count == 0 && stages->bottleneck.kind != BOTTLENECK_UNKNOWN;
}

const char *stages_kind_name(enum stage_kind kind)
{
    static const char *const names[] = {
        [STAGE_RANGE] = "range", [STAGE_ELEMENT] = "element", [STAGE_PROBE] = "probe"};
    return names[kind];
}

const char *stages_bottleneck_name(enum bottleneck_kind kind)
{
    static const char *const names[] = {
        [BOTTLENECK_UNKNOWN] = "unknown", [BOTTLENECK_STAGE] = "stage",
        [BOTTLENECK_SOURCE] = "source",   [BOTTLENECK_CLOCK] = "clock",
        [BOTTLENECK_THREAD] = "thread",   [BOTTLENECK_GPU] = "gpu",
        [BOTTLENECK_CORE] = "core",       [BOTTLENECK_GIL] = "gil",
        [BOTTLENECK_LOCK] = "lock",       [BOTTLENECK_STUCK] = "stuck",
    };
    return names[kind];
}
