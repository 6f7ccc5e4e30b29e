/* Keeps the last few seconds' readings. Beyond them it goes on at the mean rate. */
#include "capture/orin/timer_map.h"

#include <math.h>
#include <string.h>

#include "model/base/clock.h"

#define QUICK_NS (10 * US_NS)
#define APART_NS (10 * MS_NS)
#define FARTHEST_NS 1e15
/* chrony may slew the clock by a twelfth. */
#define SLEW_MOST 0.1

enum {
    TRIES_LEAST = 3,
    TRIES_MOST = 8
};

bool timer_map_read(timer_reader *reader, void *context, struct timer_pair *pair)
{
    pair->doubt_ns = TIME_MAX;
    for (int i = 0; i < TRIES_LEAST || (i < TRIES_MOST && pair->doubt_ns > QUICK_NS); i++) {
        uint64_t ticks;
        int64_t before_ns = clock_now_ns();
        if (!reader(context, &ticks))
            return false;
        int64_t doubt_ns = (clock_now_ns() - before_ns) / 2;
        if (doubt_ns < pair->doubt_ns)
            *pair = (struct timer_pair){ticks, before_ns + doubt_ns, doubt_ns};
    }
    return true;
}

static double ticks_between(uint64_t from, uint64_t to)
{
    return (double)(int64_t)(to - from);
}

static double tick_between_ns(const struct timer_pair *from, const struct timer_pair *to)
{
    return (double)(to->time_ns - from->time_ns) / ticks_between(from->ticks, to->ticks);
}

static bool follows(const struct timer_map *map, const struct timer_pair *last,
                    const struct timer_pair *pair)
{
    double ticks = ticks_between(last->ticks, pair->ticks);
    double passed_ns = (double)(pair->time_ns - last->time_ns);
    return ticks > 0 && (map->tick_ns == 0 ||
                         fabs(ticks * map->tick_ns - passed_ns) <=
                             SLEW_MOST * passed_ns + (double)(last->doubt_ns + pair->doubt_ns));
}

bool timer_map_add(struct timer_map *map, struct timer_pair pair)
{
    const struct timer_pair *last = map->count ? &map->pairs[map->count - 1] : NULL;
    if (last && map->tick_ns > 0 && pair.time_ns - last->time_ns < APART_NS)
        return true;
    bool steady = !last || follows(map, last, &pair);
    if (!steady)
        map->count = 0;
    if (map->count == TIMER_PAIRS)
        memmove(map->pairs, map->pairs + 1, --map->count * sizeof pair);
    map->pairs[map->count++] = pair;
    if (map->count > 1)
        map->tick_ns = tick_between_ns(map->pairs, &pair);
    return steady;
}

int64_t timer_map_time_ns(const struct timer_map *map, uint64_t ticks)
{
    if (map->count == 0 || map->tick_ns == 0)
        return TIME_MIN;
    const struct timer_pair *last = &map->pairs[map->count - 1], *pair = last;
    while (pair > map->pairs && ticks_between(pair->ticks, ticks) < 0)
        pair--;
    double after = ticks_between(pair->ticks, ticks);
    double after_ns =
        after * (after >= 0 && pair < last ? tick_between_ns(pair, pair + 1) : map->tick_ns);
    return fabs(after_ns) < FARTHEST_NS ? pair->time_ns + (int64_t)after_ns : TIME_MIN;
}
