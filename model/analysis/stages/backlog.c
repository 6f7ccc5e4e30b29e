/* Finds the signs that an element with a thread of its own is given more than leaves it. The cause
 * may be the element or anything after it; limit.c decides. */
#include "model/analysis/stages/backlog.h"

/* Shares of a thread's time. */
#define HELD_MOSTLY 0.5
#define HELD_AT_ALL 0.05
#define NEVER_IDLE 0.9

static double busy_part(const struct stage_tally *tally, uint32_t thread)
{
    int64_t busy_ns = 0;
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        if (share->thread == thread && tally_is_element(&tally->stages.items[share->stage]))
            busy_ns = tally_plus_ns(
                busy_ns, share->side == SIDE_OWN ? share->cpu_ns : share->self_ns + share->wait_ns);
    }
    return tally_part(tally, busy_ns);
}

/* A muxer holds up a fast camera while it waits for a slow one, so every input must be held. */
static bool holds_up_inputs(const struct stage_tally *tally, uint32_t stage, size_t *inputs)
{
    bool all = true;
    for (size_t i = 0; i < tally->shares.count; i++) {
        const struct tally_share *share = &tally->shares.items[i];
        if (share->stage != stage || share->side != SIDE_CALLED)
            continue;
        ++*inputs;
        double held = tally_part(tally, share->wait_ns + share->self_ns - share->cpu_ns);
        all = all && (held >= HELD_MOSTLY ||
                      (held >= HELD_AT_ALL && busy_part(tally, share->thread) >= NEVER_IDLE));
    }
    return all;
}

static bool latency_grows(const struct stage_tally *tally, const struct tally_stage *stage)
{
    struct slice first = stage->first_transit.slice, last = stage->last_transit.slice;
    int64_t growth_ns = (last.end_ns - last.start_ns) - (first.end_ns - first.start_ns);
    return stage->latencies.count > 1 && tally_part(tally, growth_ns) >= HELD_AT_ALL;
}

enum tally_backlog backlog_find(const struct stage_tally *tally, uint32_t id)
{
    const struct tally_stage *stage = &tally->stages.items[id];
    const struct tally_share *in = &stage->sums[SIDE_CALLED], *out = &stage->sums[SIDE_OWN];
    size_t inputs = 0;
    if (holds_up_inputs(tally, id, &inputs))
        return BACKLOG_BLOCKS;
    if (2 * out->waited >= out->count)
        return BACKLOG_NONE;
    if (latency_grows(tally, stage))
        return BACKLOG_GROWS;
    /* What comes out went in before the window, so no latency was measured. */
    bool lags = inputs == 1 && stage->latencies.count == 0 && out->waited == 0 &&
                in->count > out->count + out->count / 10 + 2;
    return lags ? BACKLOG_LAGS : BACKLOG_NONE;
}
