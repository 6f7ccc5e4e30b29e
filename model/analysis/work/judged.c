/* Starts from the span and takes away start-up, what is not covered and what was lost. */
#include "model/analysis/work/judged.h"

#include <stdlib.h>

#include "model/trace/merge.h"

enum {
    STRETCHES = 8
};

/* A program's own start-up and exit say nothing of its pipeline. Other tools' files hold them. */
static struct span without_start_up(const struct trace *trace, const bool *uses, struct span span,
                                    struct span active)
{
    struct span lives = SPAN_NONE;
    for (size_t i = 0; i < trace->processes.count; i++)
        if (uses[i])
            lives = span_hull(lives, trace->processes.items[i].life);
    bool foreign = trace->origin != ORIGIN_DSTOP;
    if (foreign || lives.from_ns >= span.from_ns)
        span.from_ns = active.from_ns;
    if (foreign || lives.to_ns <= span.to_ns)
        span.to_ns = active.to_ns;
    return span;
}

/* Appends in no order, which makes `holes` a plain list until spans_merge has run. */
static bool add_uncovered(struct spans *holes, const struct process *process)
{
    struct span covered = process->covered[SOURCE_KERNELS];
    return ARRAY_PUSH(*holes, span_clip(process->life, (struct span){TIME_MIN, covered.from_ns})) &&
           ARRAY_PUSH(*holes, span_clip(process->life, (struct span){covered.to_ns, TIME_MAX}));
}

static bool take_away(struct spans *spans, struct spans *holes)
{
    struct spans rest = {0};
    spans_merge(holes);
    bool ok = spans_subtract(&rest, spans, holes);
    free(spans->items);
    *spans = rest;
    holes->count = 0;
    return ok;
}

/* Keeps the middle `share` of each eighth of the span. */
static bool add_unsampled(struct spans *holes, struct span span, double share)
{
    int64_t step_ns = span_length_ns(span) / STRETCHES;
    int64_t margin_ns = (int64_t)((double)step_ns * (1 - share) / 2);
    for (int64_t i = 0; i <= STRETCHES; i++) {
        int64_t at_ns = span.from_ns + i * step_ns;
        if (!ARRAY_PUSH(*holes, (struct span){at_ns - margin_ns, at_ns + margin_ns}))
            return false;
    }
    return true;
}

bool judged_find(const struct trace *trace, uint32_t gpu, struct span span, struct span active,
                 size_t work_limit, struct judged *judged)
{
    *judged = (struct judged){0};
    bool *uses = calloc(trace->processes.count + 1, sizeof *uses);
    if (!uses)
        return false;
    for (size_t i = 0; i < trace->streams.count; i++)
        if (trace->streams.items[i].gpu == gpu && trace->streams.items[i].lane != NO_ID)
            uses[trace->streams.items[i].process] = true;

    struct spans holes = {0};
    bool ok = spans_add(&judged->spans, without_start_up(trace, uses, span, active));
    for (size_t i = 0; ok && i < trace->processes.count; i++)
        ok = !uses[i] || add_uncovered(&holes, &trace->processes.items[i]);
    ok = ok && take_away(&judged->spans, &holes);

    int64_t covered_ns = spans_length_ns(&judged->spans);
    for (size_t i = 0; ok && i < trace->losses.count; i++) {
        const struct loss *loss = &trace->losses.items[i];
        /* A process may have lost every one of its kernels. */
        if (loss->sources >> SOURCE_KERNELS & 1 &&
            (trace->gpus.count == 1 || loss->process >= trace->processes.count ||
             uses[loss->process]))
            ok = ARRAY_PUSH(holes, loss->span);
    }
    ok = ok && take_away(&judged->spans, &holes);
    judged->mostly_lost =
        spans_length_ns(&judged->spans) < covered_ns - spans_length_ns(&judged->spans);

    struct merge merge = {0};
    ok = (work_limit == SIZE_MAX || merge_add_gpu(&merge, trace, gpu, NO_ID, span)) && ok;
    judged->sampled = merge.total > work_limit;
    if (ok && judged->sampled)
        ok = add_unsampled(&holes, active, (double)work_limit / (double)merge.total) &&
             take_away(&judged->spans, &holes);
    merge_release(&merge);
    free(holes.items);
    free(uses);
    return ok;
}
