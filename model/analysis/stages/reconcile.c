/* A stage is the user's own name for the work, so it stays wherever the waits agree with it. They
 * replace a finding that names nothing, or that they refute. */
#include "model/analysis/stages/reconcile.h"

#include <stdlib.h>

#include "model/analysis/stages/explain.h"
#include "model/analysis/stages/explain_holdup.h"
#include "model/analysis/stages/sentences.h"
#include "model/analysis/threads/samples.h"
#include "model/naming/sites.h"

static bool is_contention(const struct holdup *holdup)
{
    return holdup->kind == HOLDUP_GIL || holdup->kind == HOLDUP_LOCK;
}

static bool is_waiter(const struct holdup *holdup, uint32_t thread)
{
    for (size_t i = 0; i < holdup->waiter_count && i < HOLDUP_WAITERS; i++)
        if (holdup->waiters[i].thread == thread && holdup->waiters[i].share >= MOSTLY)
            return true;
    return false;
}

static bool is_refuted(const struct stage_tally *tally, const struct holdup *holdup,
                       const struct limit *limit, enum bottleneck_kind kind)
{
    bool element = limit->stage != NO_ID && tally_is_element(&tally->stages.items[limit->stage]);
    bool involved =
        limit->thread == holdup->culprit.thread || limit->thread == holdup->other.thread;
    bool works = holdup->kind != HOLDUP_SOURCE && holdup->culprit.state == STATE_RUNNING;
    /* What an element waits for is recorded, and a GStreamer thread at rest looks stuck. */
    if (element || holdup->streaming)
        return holdup->streaming;
    switch (limit->reason) {
    case LIMIT_THREAD:
        return is_contention(holdup) && involved;
    case LIMIT_ASLEEP:
        return is_contention(holdup)
                   ? involved || is_waiter(holdup, limit->thread)
                   : is_waiter(holdup, limit->thread) && (works || holdup->backed_up);
    case LIMIT_SOURCE:
        return is_contention(holdup) || holdup->backed_up ||
               (works && holdup->culprit.share >= FULL && is_waiter(holdup, limit->thread));
    default:
        return kind == BOTTLENECK_UNKNOWN;
    }
}

/* Where samples found the stage's threads most, inside that stage. */
static uint32_t site_in_stage(const struct stage_tally *tally, const struct limit *limit)
{
    const struct trace *trace = tally->trace;
    const struct tally_stage *stage = &tally->stages.items[limit->stage];
    struct site_tally stacks = {0};
    site_times sites = {0};
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        if (share->stage != limit->stage || !trace_thread_row(trace, share->thread, LANE_STACKS))
            continue;
        const struct tally_call *calls = stage->calls[share->side].items + share->first_call;
        for (size_t k = 0; k < share->calls; k++) {
            struct span span = {calls[k].from_ns, calls[k].to_ns};
            /* A sample in a call that is mostly other stages is as a rule theirs. */
            if ((double)calls[k].self_ns >= MOSTLY * (double)span_length_ns(span))
                samples_tally_within(&stacks, trace, share->thread, span);
        }
    }
    uint32_t site = samples_tally_finish(&stacks, trace, &sites) && sites.count
                        ? samples_top_site(trace, &sites)->site
                        : 0;
    free(sites.items);
    return site;
}

static void add_stage_site(const struct stage_tally *tally, const struct limit *limit,
                           struct bottleneck *finding)
{
    finding->thread = limit->thread;
    finding->site = tally->stages.items[limit->stage].figures.site;
    uint32_t sampled = site_in_stage(tally, limit);
    if (sampled && (!finding->site || !sites_is_library(tally->trace, sampled)))
        finding->site = sampled;
    if (sampled && finding->site == sampled)
        sentences_show(finding, "Samples find it most in %s.",
                       sites_describe(tally->trace, sampled).text);
}

/* A process's finding stays its own. The other process has one too, or else the whole trace does.
 */
static void point_abroad(const struct stage_tally *tally, const struct holdup *holdup,
                         struct limit *limit, struct bottleneck *finding)
{
    if (limit->stage == NO_ID || limit->reason == LIMIT_HELD)
        return;
    limit->reason = LIMIT_HELD;
    limit->holder = holdup->culprit.thread;
    explain_limit(tally, limit, finding);
}

void reconcile_stages(const struct stage_tally *tally, const struct holdup *holdup,
                      struct limit *limit, struct bottleneck *finding)
{
    bool found = holdup->culprit.thread != NO_ID;
    bool at_home =
        found && tally->trace->threads.items[holdup->culprit.thread].process == tally->process;
    bool refuted = found && is_refuted(tally, holdup, limit, finding->kind);
    if (refuted && !at_home) {
        point_abroad(tally, holdup, limit, finding);
    } else if (refuted) {
        uint32_t workers = finding->workers;
        explain_holdup(tally->trace, holdup, finding);
        finding->workers = workers;
        limit->reason = holdup->streaming       ? LIMIT_STUCK
                        : is_contention(holdup) ? LIMIT_CONTENDED
                                                : LIMIT_WAITS;
    } else if (finding->kind == BOTTLENECK_STAGE) {
        add_stage_site(tally, limit, finding);
    } else if (finding->kind == BOTTLENECK_SOURCE && at_home && !is_contention(holdup) &&
               holdup->culprit.state != STATE_RUNNING && holdup->kind != HOLDUP_STUCK) {
        explain_holdup_site(tally->trace, holdup, finding);
    }
}

static const struct model *busiest_model(const struct analysis *analysis)
{
    const struct gpu_result *gpu =
        analysis && analysis->gpus.count ? &analysis->gpus.items[analysis->lead] : NULL;
    return gpu && gpu->models.count ? gpu->models.items : NULL;
}

void reconcile_whole(const struct trace *trace, const struct analysis *analysis,
                     const struct holdup *holdup, struct bottleneck *finding)
{
    const struct model *model = busiest_model(analysis);
    if (holdup->kind == HOLDUP_NONE && finding->process == NO_ID) {
        sentences_say(finding, "No thread is busy or keeps another waiting, so no bottleneck can "
                               "be named.");
        finding->evidence[0] = '\0';
        sentences_show(finding, "A thread that polls, and a queue that drops or never fills, leave "
                                "no wait to follow. A range around each step would show its rate.");
    } else if (holdup->culprit.thread == NO_ID) {
        return;
    } else if (finding->kind == BOTTLENECK_SOURCE && !is_contention(holdup) && !holdup->backed_up) {
        if (holdup->culprit.state != STATE_RUNNING && holdup->culprit.state != STATE_GPU)
            explain_holdup_site(trace, holdup, finding);
    } else if (model && model->path.gpu >= FULL && holdup->kind != HOLDUP_GPU &&
               holdup->kind != HOLDUP_LOCK) {
        /* A thread that launches into a full queue spins, and one that polls sleeps. */
        *finding = sentences_blank(model->process);
        finding->kind = BOTTLENECK_GPU;
        finding->site = model->site;
        sentences_say(finding,
                      "The GPU sets the pace: its work is %.0f%% of the critical path of %.80s.",
                      model->path.gpu * 100, model->name);
    } else {
        explain_holdup(trace, holdup, finding);
    }
}
