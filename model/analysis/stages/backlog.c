/* Finds the signs that an element with a thread of its own is given more than leaves it. The cause
 * may be the element or anything after it; limit.c decides. */
#include "model/analysis/stages/backlog.h"

/* A share of a thread's time. A push into an element that has room costs less than this, so more is
 * a wait; and a latency that grows by this much of the window has not merely jittered. */
#define HELD_AT_ALL 0.05

enum {
    /* An element may drop or batch a few buffers, and the window's edges cut one at each end. */
    LAG_PARTS = 10,
    LAG_AT_EDGES = 2
};

/* A thread that feeds an element is held up if it mostly waits there, or if it waits there for all
 * the time that it has to spare. */
static void count_inputs(struct stage_tally *tally, size_t first, size_t end)
{
    const struct tally_share *shares = tally->shares.items;
    int64_t busy_ns = 0;
    for (const struct tally_share *share = shares + first; share < shares + end; share++)
        if (tally_is_element(&tally->stages.items[share->stage]))
            busy_ns = tally_plus_ns(
                busy_ns, share->side == SIDE_OWN ? share->cpu_ns : share->self_ns + share->wait_ns);
    for (const struct tally_share *share = shares + first; share < shares + end; share++) {
        if (share->side != SIDE_CALLED)
            continue;
        struct tally_stage *stage = &tally->stages.items[share->stage];
        double held = tally_part(tally, share->wait_ns + share->self_ns - share->cpu_ns);
        stage->inputs++;
        stage->held_inputs +=
            held >= MOSTLY || (held >= HELD_AT_ALL && tally_part(tally, busy_ns) >= FULL);
    }
}

static bool latency_grows(const struct stage_tally *tally, const struct tally_stage *stage)
{
    struct slice first = stage->first_transit.slice, last = stage->last_transit.slice;
    int64_t growth_ns = (last.end_ns - last.start_ns) - (first.end_ns - first.start_ns);
    return stage->latencies.count > 1 && tally_part(tally, growth_ns) >= HELD_AT_ALL;
}

bool backlog_waits_for_input(const struct tally_stage *stage)
{
    return (double)stage->sums[SIDE_OWN].waited >= MOSTLY * (double)stage->sums[SIDE_OWN].count;
}

static enum tally_backlog judge(const struct stage_tally *tally, const struct tally_stage *stage)
{
    const struct tally_share *in = &stage->sums[SIDE_CALLED], *out = &stage->sums[SIDE_OWN];
    if (!in->count || !out->count)
        return BACKLOG_NONE;
    /* A muxer holds up a fast camera while it waits for a slow one, so every input must be held. */
    if (stage->held_inputs == stage->inputs)
        return BACKLOG_BLOCKS;
    if (backlog_waits_for_input(stage))
        return BACKLOG_NONE;
    if (latency_grows(tally, stage))
        return BACKLOG_GROWS;
    /* What comes out went in before the window, so no latency was measured. */
    bool lags = stage->inputs == 1 && stage->latencies.count == 0 && out->waited == 0 &&
                in->count > out->count + out->count / LAG_PARTS + LAG_AT_EDGES;
    return lags ? BACKLOG_LAGS : BACKLOG_NONE;
}

void backlog_find(struct stage_tally *tally)
{
    for (size_t first = 0, end; first < tally->shares.count; first = end) {
        end = tally_thread_end(tally, first);
        count_inputs(tally, first, end);
    }
    for (size_t id = 0; id < tally->stages.count; id++)
        tally->stages.items[id].backlog = judge(tally, &tally->stages.items[id]);
}
