/* The rate comes from the last two true readings, and is used only where the one before agrees. So
 * a counter that jumps, as over a suspend, is left alone until it is steady again. */
#include "capture/agent/core/quick_clock.h"

enum {
    REACH_NS = 250000,
    SLOW_READING_NS = 200, /* the thread was interrupted, and the reading may be anywhere in that */
    LONGEST_BASE_NS = 1000000000,
    AGREEMENT = 1024, /* one part in this many */
};

void quick_clock_set(struct quick_clock *clock, uint64_t before, int64_t now_ns, uint64_t after)
{
    uint64_t ticks = before + (after - before) / 2, base_ticks = ticks - clock->ticks;
    int64_t base_ns = now_ns - clock->true_ns;
    bool measured = base_ns <= LONGEST_BASE_NS && base_ticks > 0;
    clock->reach_ticks = 0;
    if (measured && base_ns < REACH_NS / 2)
        return;
    uint64_t scale = measured ? ((uint64_t)base_ns << QUICK_CLOCK_SHIFT) / base_ticks : 0;
    if (scale && after - before > ((uint64_t)SLOW_READING_NS << QUICK_CLOCK_SHIFT) / scale)
        return;
    uint64_t change = scale > clock->scale ? scale - clock->scale : clock->scale - scale;
    if (scale && change <= scale / AGREEMENT)
        clock->reach_ticks = ((uint64_t)REACH_NS << QUICK_CLOCK_SHIFT) / scale;
    clock->ticks = ticks;
    clock->true_ns = now_ns;
    clock->scale = scale;
}
