/* Tallies each process in turn, and gathers the stages and the findings. */
#include "model/analysis/stages/stages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/stages/explain.h"
#include "model/analysis/stages/settle.h"
#include "model/analysis/stages/sweep.h"

struct gathered {
    ARRAY(struct stage) stages;
    ARRAY(struct bottleneck) findings;
    struct limit worst;
};

static int64_t find_seen_ns(const struct process *process, struct span span)
{
    span = span_clip(span, process->life);
    int64_t seen_ns = max_ns(span_length_ns(span_clip(span, process->covered[SOURCE_RANGES])),
                             span_length_ns(span_clip(span, process->covered[SOURCE_ELEMENTS])));
    return seen_ns > 0 ? seen_ns : span_length_ns(span);
}

static int compare_stages(const void *left, const void *right)
{
    const struct stage *a = left, *b = right;
    if (a->self_ns != b->self_ns)
        return a->self_ns > b->self_ns ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : (int)a->kind - (int)b->kind;
}

/* The names move from the tally to the result. */
static bool gather(struct gathered *all, struct stage_tally *tally, struct bottleneck *worst)
{
    struct bottleneck finding;
    struct limit limit = limit_find(tally);
    explain_limit(tally, &limit, &finding);
    const char *blamed =
        finding.stage == NO_ID ? NULL : tally->stages.items[finding.stage].figures.name;
    size_t first = all->stages.count;
    for (size_t i = 0; i < tally->stages.count; i++) {
        if (!ARRAY_PUSH(all->stages, tally->stages.items[i].figures))
            return false;
        tally->stages.items[i].figures.name = NULL;
    }
    if (all->stages.count > first)
        qsort(all->stages.items + first, tally->stages.count, sizeof(struct stage), compare_stages);
    for (size_t i = first; i < all->stages.count; i++)
        if (all->stages.items[i].name == blamed)
            finding.stage = (uint32_t)i;
    if (all->findings.count == 0 || limit_is_before(&limit, &all->worst)) {
        all->worst = limit;
        *worst = finding;
    }
    return ARRAY_PUSH(all->findings, finding);
}

static void explain_none(struct bottleneck *bottleneck)
{
    *bottleneck = (struct bottleneck){.stage = NO_ID, .process = NO_ID};
    snprintf(bottleneck->sentence, sizeof bottleneck->sentence,
             "No stages were recorded, so no bottleneck can be named.");
    snprintf(bottleneck->evidence, sizeof bottleneck->evidence,
             "Stages are GStreamer elements and NVTX ranges. Put a range around each step.");
}

bool stages_find(const struct trace *trace, struct span span, struct stages *stages)
{
    struct gathered all = {0};
    explain_none(&stages->bottleneck);
    span = span_clip(span, trace->window);
    span.to_ns = max_ns(span.from_ns, min_ns(span.to_ns, trace->loaded_ns));
    bool ok = true;
    for (uint32_t process = 0; ok && process < trace->processes.count; process++) {
        struct stage_tally tally = {
            .trace = trace,
            .process = process,
            .span = span,
            .seen_ns = find_seen_ns(&trace->processes.items[process], span),
        };
        ok = sweep_process(&tally);
        if (ok && tally.stages.count > 0) {
            settle_tally(&tally);
            ok = gather(&all, &tally, &stages->bottleneck);
        }
        tally_release(&tally);
    }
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
    *stages = (struct stages){0};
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
        [BOTTLENECK_UNKNOWN] = "unknown",
        [BOTTLENECK_STAGE] = "stage",
        [BOTTLENECK_SOURCE] = "source",
        [BOTTLENECK_CLOCK] = "clock",
    };
    return names[kind];
}
