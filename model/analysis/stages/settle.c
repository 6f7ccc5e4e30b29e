/* Turns a swept tally into each stage's figures.
 * An element's own thread is off the CPU both while the element works, say on a decoder chip, and
 * while it waits for input in a way that the agent cannot see. That time counts as work only when
 * its waits for input are plainly seen, or when buffers pile up before it. Likewise, when an
 * element that never waits for input holds up a push, the time is a wait for room. */
#include "model/analysis/stages/settle.h"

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

static bool has_losses(const struct stage_tally *tally)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        if ((source_descriptors[source].traits & (SOURCE_IS_HOOKED | SOURCE_IS_CUDA)) &&
            coverage_of(tally->trace, tally->process, NO_ID, source, tally->span) == COVERAGE_LOST)
            return true;
    return false;
}

static void set_samples(const struct stage_tally *tally, struct tally_stage *stage)
{
    struct stage *figures = &stage->figures;
    const struct tally_share *called = &stage->sums[SIDE_CALLED], *own = &stage->sums[SIDE_OWN];
    bool mainly_own =
        tally_work_ns(tally, own) > tally_work_ns(tally, called) || (own->count && !called->count);
    enum tally_side side = mainly_own ? SIDE_OWN : SIDE_CALLED;
    tally_samples *samples =
        stage->sleeps_at_work[side] ? &stage->lengths[side] : &stage->cpu_times[side];
    figures->median_ns = percentile_ns(samples, 50);
    figures->p99_ns = percentile_ns(samples, 99);
    figures->slowest = stage->slowest[side];
    figures->latency_ns =
        stage->traits & RANGE_IN_TO_OUT ? figures->median_ns : percentile_ns(&stage->latencies, 50);
    if (figures->slowest.lane == NO_ID)
        figures->slowest = stage->first_transit;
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
    set_samples(tally, stage);
}

/* An element may be on both sides of one thread; other stages have one share there. */
static bool is_first_on_thread(const struct stage_tally *tally, size_t at)
{
    const struct tally_share *shares = tally->shares.items;
    if (!tally->stages.items[shares[at].stage].sums[SIDE_OWN].count)
        return true;
    for (size_t i = at; i-- > 0 && shares[i].thread == shares[at].thread;)
        if (shares[i].stage == shares[at].stage)
            return false;
    return true;
}

static void judge_sleep(struct stage_tally *tally, uint32_t id)
{
    struct tally_stage *stage = &tally->stages.items[id];
    struct tally_share *called = &stage->sums[SIDE_CALLED], *own = &stage->sums[SIDE_OWN];
    called->stage = own->stage = id;
    own->side = SIDE_OWN;
    stage->sleeps_at_work[SIDE_CALLED] = true;
    if (!own->count || !called->count)
        return;
    stage->backlog = backlog_find(tally, id);
    bool waits_for_input = 2 * own->waited >= own->count;
    stage->sleeps_at_work[SIDE_OWN] = waits_for_input || stage->backlog != BACKLOG_NONE;
    stage->sleeps_at_work[SIDE_CALLED] = waits_for_input || stage->backlog != BACKLOG_BLOCKS;
}

void settle_tally(struct stage_tally *tally)
{
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        tally_add(&tally->stages.items[share->stage].sums[share->side], share);
    }
    for (uint32_t id = 0; id < tally->stages.count; id++)
        judge_sleep(tally, id);
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        struct stage *figures = &tally->stages.items[share->stage].figures;
        double load = tally_part(tally, tally_work_ns(tally, share));
        figures->load = load > figures->load ? load : figures->load;
        figures->threads += is_first_on_thread(tally, i);
    }
    bool partial = has_losses(tally);
    for (size_t id = 0; id < tally->stages.count; id++) {
        tally->stages.items[id].figures.partial = partial;
        set_figures(tally, &tally->stages.items[id]);
    }
}
