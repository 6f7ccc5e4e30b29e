/* CLOCK_MONOTONIC for a thread that reads it every few microseconds. clock_gettime first waits for
 * all earlier instructions, which after a launch is slow. This reads the CPU's counter as it is,
 * and counts on from a true reading that is at most a quarter of a millisecond old. Each thread has
 * its own, which starts as zeros. The counter must be the same on all cores. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_QUICK_CLOCK_H
#define DSTOP_CAPTURE_AGENT_CORE_QUICK_CLOCK_H

#include "capture/agent/core/timing.h"

enum {
    QUICK_CLOCK_SHIFT = 24
};

struct quick_clock {
    uint64_t ticks, reach_ticks; /* of the true reading, and for how long it serves */
    uint64_t scale;              /* nanoseconds a tick, shifted */
    int64_t true_ns, latest_ns;
};

static inline uint64_t quick_clock_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

/* Takes a true reading, which was made between these two counts. */
void quick_clock_set(struct quick_clock *clock, uint64_t before, int64_t now_ns, uint64_t after);

/* False if the true reading is too old for this count. */
static inline bool quick_clock_convert(const struct quick_clock *clock, uint64_t ticks,
                                       int64_t *now_ns)
{
    uint64_t since = ticks - clock->ticks;
    *now_ns = clock->true_ns + (int64_t)(since * clock->scale >> QUICK_CLOCK_SHIFT);
    return since < clock->reach_ticks;
}

/* It never goes back. */
static inline int64_t quick_clock_now_ns(struct quick_clock *clock)
{
    uint64_t ticks = quick_clock_ticks();
    int64_t now_ns;
    if (!quick_clock_convert(clock, ticks, &now_ns)) {
        now_ns = timing_now_ns();
        quick_clock_set(clock, ticks, now_ns, quick_clock_ticks());
    }
    return clock->latest_ns = now_ns > clock->latest_ns ? now_ns : clock->latest_ns;
}

#endif
