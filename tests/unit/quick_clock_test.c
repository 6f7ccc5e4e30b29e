/* The agent's quick clock, against counters of known rates and against the true clock. */
#include "capture/agent/core/quick_clock.h"

#include <stdlib.h>

#include "tests/support/unit.h"

struct board {
    struct quick_clock clock;
    double ticks_per_ns;
    int64_t now_ns;
    uint64_t jump;
    unsigned seed, quick;
};

static uint64_t ticks_of(const struct board *board)
{
    return (uint64_t)((double)board->now_ns * board->ticks_per_ns) + board->jump;
}

/* One reading. A true one takes 40 ns, and now and then the thread loses its core in it. */
static void read_once(struct board *board)
{
    int64_t found_ns;
    uint64_t before = ticks_of(board);
    if (quick_clock_convert(&board->clock, before, &found_ns)) {
        assert_in_range(llabs(found_ns - board->now_ns), 0, 300);
        board->quick++;
        return;
    }
    int64_t lost_ns = rand_r(&board->seed) % 20 ? 0 : rand_r(&board->seed) % 300000;
    bool early = rand_r(&board->seed) % 2;
    found_ns = board->now_ns += 20 + (early ? lost_ns : 0);
    board->now_ns += 20 + (early ? 0 : lost_ns);
    quick_clock_set(&board->clock, before, found_ns, ticks_of(board));
}

static void it_is_quick_and_right_through_pauses_and_jumps(void **state)
{
    (void)state;
    /* Orin's counter, Thor's, and a desktop's. */
    static const double rates[] = {0.03125, 1, 3.7};
    for (unsigned seed = 0; seed < 30; seed++) {
        struct board board = {
            .ticks_per_ns = rates[seed % 3], .now_ns = seed * INT64_C(700000000), .seed = seed};
        for (int reading = 0; reading < 20000; reading++) {
            int chance = rand_r(&board.seed) % 4000;
            board.now_ns += chance < 2 ? rand_r(&board.seed) : rand_r(&board.seed) % 8000;
            if (chance == 2)
                board.jump += (uint64_t)(5e9 * board.ticks_per_ns);
            read_once(&board);
        }
        assert_in_range(board.quick, 18000, 20000);
    }
}

static void it_never_goes_back_on_this_machine(void **state)
{
    (void)state;
    struct quick_clock clock = {0};
    for (int64_t last_ns = 0, until_ns = timing_now_ns() + 20 * TIMING_MS_NS; last_ns < until_ns;) {
        int64_t before_ns = timing_now_ns(), now_ns = quick_clock_now_ns(&clock);
        assert_true(now_ns >= last_ns);
        assert_in_range(now_ns, before_ns - TIMING_MS_NS, timing_now_ns() + TIMING_MS_NS);
        last_ns = now_ns;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_quick_and_right_through_pauses_and_jumps),
        cmocka_unit_test(it_never_goes_back_on_this_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
