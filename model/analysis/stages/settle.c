/* Turns a swept tally into each stage's figures.
 * An element's own thread is off the CPU both while the element works, say on a decoder chip, and
 * while it waits for input in a way that the agent cannot see. That time counts as work only when
 * its waits for input are plainly seen, or when buffers pile up before it. Likewise, when an
 * element that never waits for input holds up a push, the time is a wait for room. */
#include "model/analysis/stages/settle.h"

#include <stdlib.h>

#include "model/analysis/stages/backlog.h"
#include "model/base/quantile.h"
#include "model/naming/frameworks.h"
#include "model/trace/coverage.h"

static int64_t percentile_ns(tally_samples *samples, size_t percent)
{
    return samples->count ? quantile_of(samples->items, samples->count, percent) : STAGE_UNKNOWN;
}

static bool gpu_is_known(const struct stage_tally *tally)
{
    return (tally->trace->processes.items[tally->process].flags & PROCESS_NO_CUDA) ||
           (coverage_recorded(tally->trace, tally->process, SOURCE_KERNELS) &&
            coverage_recorded(tally->trace, tally->process, SOURCE_CALLS));
}

/* A range's lengths, or an element's self times. */
static bool list_lengths(const struct tally_stage *stage, enum tally_side side,
                         tally_samples *lengths)
{
    const tally_calls *calls = &stage->calls[side];
    if (!ARRAY_RESERVE(*lengths, calls->count))
        return false;
    for (size_t i = 0; i < calls->count; i++) {
        const struct tally_call *call = &calls->items[i];
        lengths->items[i] = tally_is_element(stage) ? call->self_ns : call->to_ns - call->from_ns;
    }
    lengths->count = calls->count;
    return true;
}

static bool set_samples(const struct stage_tally *tally, struct tally_stage *stage,
                        tally_samples *lengths)
{
    struct stage *figures = &stage->figures;
    const struct tally_share *called = &stage->sums[SIDE_CALLED], *own = &stage->sums[SIDE_OWN];
    bool mainly_own =
        tally_work_ns(tally, own) > tally_work_ns(tally, called) || (own->count && !called->count);
    enum tally_side side = mainly_own ? SIDE_OWN : SIDE_CALLED;
    if (!list_lengths(stage, side, lengths))
        return false;
    tally_samples *samples = stage->sleeps_at_work[side] ? lengths : &stage->cpu_times[side];
    figures->median_ns = percentile_ns(samples, 50);
    figures->p99_ns = percentile_ns(samples, 99);
    figures->max_ns = percentile_ns(samples, 100);
    figures->slowest = stage->slowest[side];
    figures->latency_ns =
        stage->traits & RANGE_IN_TO_OUT ? figures->median_ns : percentile_ns(&stage->latencies, 50);
    if (figures->slowest.lane == NO_ID)
        figures->slowest = stage->first_transit;
    return true;
}

static void set_figures(const struct stage_tally *tally, struct tally_stage *stage)
{
    struct stage *figures = &stage->figures;
    const struct tally_share *called = &stage->sums[SIDE_CALLED], *own = &stage->sums[SIDE_OWN];
    const struct tally_share *counted = called->count ? called : own;
    bool holds_no_thread = stage->overlaps || (stage->traits & RANGE_IN_TO_OUT);
    figures->count = counted->count;
    figures->rate_hz = tally->seen_ns > 0
                           ? (double)counted->begun * SECOND_NS / (double)tally->seen_ns
                           : STAGE_UNKNOWN;
    figures->wall_ns = called->wall_ns + own->wall_ns;
    figures->self_ns = tally_work_ns(tally, called) + tally_work_ns(tally, own);
    int64_t unseen_wait_ns = called->self_ns + own->self_ns - figures->self_ns;
    figures->wait_ns =
        tally_is_element(stage) ? called->wait_ns + own->wait_ns + unseen_wait_ns : STAGE_UNKNOWN;
    figures->cpu_ns = figures->off_cpu_ns = figures->gpu_ns = STAGE_UNKNOWN;
    if (!stage->cpu_unknown && !holds_no_thread) {
        figures->cpu_ns = called->cpu_ns + own->cpu_ns;
        figures->off_cpu_ns = max_ns(0, figures->self_ns - figures->cpu_ns);
    }
    if (gpu_is_known(tally) && !(stage->traits & RANGE_IN_TO_OUT))
        figures->gpu_ns = called->gpu_ns + own->gpu_ns;
    /* An operator runs on one worker at a time, whichever that is. */
    if (stage->traits & RANGE_SCHEDULED)
        figures->load = tally_part(tally, figures->self_ns);
    figures->load = holds_no_thread ? STAGE_UNKNOWN : figures->load > 1 ? 1 : figures->load;
    figures->partial = tally->partial;
}

static bool is_gstreamer(const struct stage_tally *tally)
{
    uint32_t flags = tally->trace->processes.items[tally->process].flags;
    bool shown = flags & (PROCESS_GSTREAMER | PROCESS_DEEPSTREAM);
    for (size_t id = 0; id < tally->stages.count; id++)
        shown |= tally_is_element(&tally->stages.items[id]) ||
                 (tally->stages.items[id].traits & RANGE_IN_TO_OUT);
    return shown;
}

/* GStreamer's plugins put a start/end range around a buffer's stay, as a muxer does while it
 * collects a batch. Unless work is seen in it, it is a wait for input. */
static bool only_waits(const struct tally_stage *stage, bool gstreamer)
{
    return (stage->traits & RANGE_WAITS) ||
           (gstreamer && stage->is_span && !tally_is_awake(stage) &&
            !(stage->traits & (RANGE_SCHEDULED | RANGE_IN_TO_OUT)));
}

/* A funnel holds a lock while it pushes. What follows it then runs all the time, but never twice at
 * once, and the other inputs sleep at the lock. */
static bool takes_turns(const struct stage_tally *tally, const struct tally_stage *stage)
{
    const struct tally_share *called = &stage->sums[SIDE_CALLED];
    double through = tally_part(tally, called->wall_ns - called->self_ns + called->cpu_ns);
    return tally_is_element(stage) && stage->inputs > 1 && !stage->sums[SIDE_OWN].count &&
           through >= FULL && through <= 1 + SPARE;
}

static void judge_sleep(struct stage_tally *tally, uint32_t id)
{
    struct tally_stage *stage = &tally->stages.items[id];
    struct tally_share *called = &stage->sums[SIDE_CALLED], *own = &stage->sums[SIDE_OWN];
    called->stage = own->stage = id;
    own->side = SIDE_OWN;
    stage->takes_turns = takes_turns(tally, stage);
    stage->sleeps_at_work[SIDE_CALLED] = !stage->takes_turns;
    if (!own->count || !called->count)
        return;
    bool waits_for_input = backlog_waits_for_input(stage);
    stage->sleeps_at_work[SIDE_OWN] = waits_for_input || stage->backlog != BACKLOG_NONE;
    stage->sleeps_at_work[SIDE_CALLED] = waits_for_input || stage->backlog != BACKLOG_BLOCKS;
}

bool settle_tally(struct stage_tally *tally)
{
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        tally_add(&tally->stages.items[share->stage].sums[share->side], share);
    }
    backlog_find(tally);
    bool gstreamer = is_gstreamer(tally);
    for (uint32_t id = 0; id < tally->stages.count; id++) {
        judge_sleep(tally, id);
        tally->stages.items[id].only_waits = only_waits(&tally->stages.items[id], gstreamer);
    }
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        struct tally_stage *stage = &tally->stages.items[share->stage];
        double load = tally_part(tally, tally_work_ns(tally, share));
        stage->figures.load = load > stage->figures.load ? load : stage->figures.load;
        /* An element may be on both sides of one thread. */
        stage->figures.threads += stage->last_thread != share->thread + 1;
        stage->last_thread = share->thread + 1;
    }
    tally_samples lengths = {0};
    bool ok = true;
    for (size_t id = 0; ok && id < tally->stages.count; id++) {
        set_figures(tally, &tally->stages.items[id]);
        ok = set_samples(tally, &tally->stages.items[id], &lengths);
    }
    free(lengths.items);
    return ok;
}
