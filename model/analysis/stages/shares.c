/* One pass over a thread's shares. */
#include "model/analysis/stages/shares.h"

bool shares_can_limit(const struct tally_stage *stage)
{
    return tally_is_element(stage) ||
           (stage->figures.count >= ENOUGH_INSTANCES && !stage->overlaps && !stage->only_waits &&
            !(stage->traits & (RANGE_IN_TO_OUT | RANGE_ENVELOPE)));
}

bool shares_count(const struct stage_tally *tally, const struct thread_shares *view,
                  const struct tally_share *share)
{
    const struct tally_stage *stage = &tally->stages.items[share->stage];
    return tally_is_element(stage) == view->elements && shares_can_limit(stage);
}

int64_t shares_blocked_ns(const struct stage_tally *tally, const struct tally_share *share)
{
    if (share->side == SIDE_OWN)
        return 0;
    return share->wait_ns - share->clock_ns + share->self_ns - tally_work_ns(tally, share);
}

static void add_share(const struct stage_tally *tally, struct thread_shares *view,
                      const struct tally_share *share)
{
    const struct tally_stage *stage = &tally->stages.items[share->stage];
    int64_t work_ns = tally_work_ns(tally, share);
    view->work_ns = tally_plus_ns(view->work_ns, work_ns);
    view->awake_ns = tally_plus_ns(
        view->awake_ns,
        stage->cpu_unknown ? work_ns : min_ns(work_ns, share->cpu_ns + share->sync_ns));
    view->blocked_ns = tally_plus_ns(view->blocked_ns, shares_blocked_ns(tally, share));
    view->sync_ns = tally_plus_ns(view->sync_ns, share->sync_ns);
    view->gpu_ns = tally_plus_ns(view->gpu_ns, share->own_gpu_ns);
    if (share->side == SIDE_CALLED)
        view->clock_ns = tally_plus_ns(view->clock_ns, share->clock_ns);
    else if (stage->backlog != BACKLOG_NONE)
        view->backed_up = share;
    else if (stage->sums[SIDE_CALLED].count == 0)
        view->source = share;
}

struct thread_shares shares_from(const struct stage_tally *tally, size_t first)
{
    const struct tally_share *shares = &tally->shares.items[first];
    struct thread_shares view = {.shares = shares,
                                 .count = tally_thread_end(tally, first) - first,
                                 .thread = shares->thread};
    for (const struct tally_share *share = shares; share < shares + view.count; share++)
        view.elements |= tally_is_element(&tally->stages.items[share->stage]);
    for (const struct tally_share *share = shares; share < shares + view.count; share++) {
        if (shares_count(tally, &view, share))
            add_share(tally, &view, share);
        else if (tally->stages.items[share->stage].only_waits)
            view.waiting_ns = tally_plus_ns(view.waiting_ns, share->self_ns);
    }
    return view;
}
