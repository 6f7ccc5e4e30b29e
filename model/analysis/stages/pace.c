/* Beats are judged by quantiles, so a dropped frame or a stall does not hide one. Without the
 * memory to look, there is no beat. */
#include "model/analysis/stages/pace.h"

#include <stdlib.h>

#include "model/analysis/threads/slack.h"
#include "model/base/quantile.h"

enum {
    /* Three intervals in four must lie within a fifth of the median. A camera's do on a busy
     * machine; of requests that come at random, one in seven does. */
    JITTER_PARTS = 5,
    STEADY_PERCENT = 75
};

bool pace_agrees(int64_t a_ns, int64_t b_ns)
{
    return a_ns > 0 && llabs(a_ns - b_ns) <= a_ns / JITTER_PARTS;
}

static int compare_times(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* 0 if they keep none. Reorders them. */
static int64_t beat_of_intervals(int64_t *intervals_ns, size_t count)
{
    if (count < ENOUGH_BEATS)
        return 0;
    int64_t median_ns = quantile_of(intervals_ns, count, 50), sum_ns = 0;
    size_t steady = 0;
    for (size_t i = 0; i < count; i++) {
        if (pace_agrees(median_ns, intervals_ns[i])) {
            sum_ns += intervals_ns[i];
            steady++;
        }
    }
    return steady > 0 && steady * 100 >= count * STEADY_PERCENT ? sum_ns / (int64_t)steady : 0;
}

/* A stage that runs several times a frame keeps the beat with the first call after each pause. */
static int64_t beat_of_calls(const struct tally_call *calls, size_t count)
{
    int64_t *starts_ns = count > ENOUGH_BEATS ? malloc(2 * count * sizeof *starts_ns) : NULL;
    if (!starts_ns)
        return 0;
    int64_t *intervals_ns = starts_ns + count;
    for (size_t i = 0; i < count; i++)
        starts_ns[i] = calls[i].from_ns;
    qsort(starts_ns, count, sizeof *starts_ns, compare_times);
    int64_t mean_ns = (starts_ns[count - 1] - starts_ns[0]) / (int64_t)(count - 1);
    size_t bursts = 0;
    for (size_t i = 1, first = 0; i < count; i++) {
        if (starts_ns[i] - starts_ns[i - 1] <= mean_ns)
            continue;
        intervals_ns[bursts++] = starts_ns[i] - starts_ns[first];
        first = i;
    }
    int64_t of_bursts_ns = beat_of_intervals(intervals_ns, bursts);
    for (size_t i = 1; i < count; i++)
        intervals_ns[i - 1] = starts_ns[i] - starts_ns[i - 1];
    int64_t beat_ns = beat_of_intervals(intervals_ns, count - 1);
    free(starts_ns);
    /* The calls within a burst can be evenly spaced too, but then they do not set the mean. */
    return pace_agrees(beat_ns, mean_ns) ? mean_ns : of_bursts_ns ? of_bursts_ns : beat_ns;
}

static const struct tally_call *calls_in(const struct stage_tally *tally,
                                         const struct tally_share *share)
{
    return tally->stages.items[share->stage].calls[share->side].items + share->first_call;
}

/* A pool's threads keep the beat only together. The longest stage with one sets it. */
struct pace pace_find(const struct stage_tally *tally, const struct thread_shares *view)
{
    struct pace pace = {NO_ID, 0};
    int64_t most_ns = -1;
    for (const struct tally_share *share = view->shares; share < view->shares + view->count;
         share++) {
        const tally_calls *all = &tally->stages.items[share->stage].calls[share->side];
        if (share->calls == 0 || share->wall_ns <= most_ns)
            continue;
        int64_t beat_ns = beat_of_calls(calls_in(tally, share), share->calls);
        if (beat_ns == 0 && all->count > share->calls)
            beat_ns = beat_of_calls(all->items, all->count);
        if (beat_ns > 0) {
            pace = (struct pace){share->stage, beat_ns};
            most_ns = share->wall_ns;
        }
    }
    return pace;
}

/* The smaller of the spreads of the intervals between the share's starts and between its ends. */
static int64_t period_spread_ns(const struct tally_call *calls, size_t count, int64_t *room_ns)
{
    for (size_t i = 1; i < count; i++)
        room_ns[i - 1] = calls[i].from_ns - calls[i - 1].from_ns;
    int64_t starts_ns = quantile_spread(room_ns, count - 1);
    for (size_t i = 1; i < count; i++)
        room_ns[i - 1] = calls[i].to_ns - calls[i - 1].to_ns;
    return min_ns(starts_ns, quantile_spread(room_ns, count - 1));
}

bool pace_is_absorbed(const struct stage_tally *tally, const struct thread_shares *view,
                      uint32_t stage)
{
    const struct tally_share *own = view->shares;
    while (own->stage != stage)
        own++;
    size_t count = own->calls;
    int64_t *room_ns = count > ENOUGH_BEATS ? malloc((count + 1) * sizeof *room_ns) : NULL;
    if (!room_ns)
        return false;
    for (size_t i = 0; i < count; i++)
        room_ns[i] = calls_in(tally, own)[i].self_ns;
    int64_t varies_ns = quantile_spread(room_ns, count), least_ns = TIME_MAX;
    for (const struct tally_share *share = view->shares; share < view->shares + view->count;
         share++)
        if (share->calls + 1 >= count && share->calls <= count + 1)
            least_ns =
                min_ns(least_ns, period_spread_ns(calls_in(tally, share), share->calls, room_ns));
    free(room_ns);
    return slack_is_absorbed(varies_ns, least_ns, tally->seen_ns / (int64_t)count);
}
