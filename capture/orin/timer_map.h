/* Turns the readings of a hardware timer into times on dstop's clock. The two drift apart, so the
 * timer is read again and again, and times between two readings are interpolated. */
#ifndef DSTOP_CAPTURE_ORIN_TIMER_MAP_H
#define DSTOP_CAPTURE_ORIN_TIMER_MAP_H

#include <stddef.h>

#include "model/base/span.h"

enum {
    TIMER_PAIRS = 64
};

struct timer_pair {
    uint64_t ticks;
    int64_t time_ns, doubt_ns; /* the middle of the reading, and half of its length */
};

/* Starts as zeros, but for `tick_ns` where that is known. */
struct timer_map {
    double tick_ns;
    size_t count;
    struct timer_pair pairs[TIMER_PAIRS]; /* oldest first */
};

typedef bool timer_reader(void *context, uint64_t *ticks);

/* The quickest of a few readings. False when one fails. */
bool timer_map_read(timer_reader *reader, void *context, struct timer_pair *pair);
/* False when the timer has jumped, or runs at another rate. The map then starts again from here. */
bool timer_map_add(struct timer_map *map, struct timer_pair pair);
/* TIME_MIN where it cannot be told. */
int64_t timer_map_time_ns(const struct timer_map *map, uint64_t ticks);

#endif
