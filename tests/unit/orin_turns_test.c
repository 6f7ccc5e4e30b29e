/* Plays nvgpu's context-switch trace, byte for byte, and the GPU's drifting timer. */
#include <stdlib.h>
#include <string.h>

#include "capture/orin/ctxsw_turns.h"
#include "tests/support/unit.h"

#define BEGAN_NS (100 * SECOND_NS)
#define TIMER_ZERO UINT64_C(7000000000000)

enum {
    REQUEST = 0x01,
    ACK = 0x02,
    SAVED = 0x03,
    RESTORING = 0x04,
    START = 0x05,
    RESET = 0xfe,
    LOST = 0 /* in place of a context */
};

struct gpu_play {
    struct ctxsw_turns turns;
    struct timer_map map;
    engine_events seen;
    uint16_t sequence;
};

struct expected_turn {
    uint32_t context;
    int64_t from_us, to_us;
    uint32_t flags_or_lost;
};

static struct gpu_play begin(void)
{
    struct gpu_play play = {.turns = ctxsw_turns_begin(BEGAN_NS), .map.tick_ns = 1};
    timer_map_add(&play.map, (struct timer_pair){TIMER_ZERO, BEGAN_NS, 0});
    return play;
}

static void put(uint8_t *bytes, uint64_t value, int count)
{
    for (int i = 0; i < count; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}

/* A context's pid is its number plus 1000. */
static void emit(struct gpu_play *play, uint8_t tag, uint32_t context, int64_t time_us)
{
    uint8_t bytes[24] = {tag};
    put(bytes + 2, play->sequence++, 2);
    put(bytes + 4, context, 4);
    put(bytes + 8, context + 1000, 8);
    put(bytes + 16, TIMER_ZERO + (uint64_t)(time_us * US_NS), 8);
    ctxsw_turns_take(&play->turns, bytes, 1, &play->map, BEGAN_NS + 60 * SECOND_NS, &play->seen);
}

static void reach(struct gpu_play *play, int64_t time_us, bool last)
{
    ctxsw_turns_reach(&play->turns, BEGAN_NS + time_us * US_NS, last, &play->seen);
}

static void expect(struct gpu_play *play, const struct expected_turn *turns, size_t count)
{
    assert_int_equal(play->seen.count, count);
    for (size_t i = 0; i < count; i++) {
        const struct engine_event *seen = &play->seen.items[i];
        assert_int_equal(seen->kind, turns[i].context ? SLICE_RESIDENT : SLICE_ENGINE_LOST);
        assert_int_equal(seen->context, turns[i].context);
        assert_int_equal(seen->pid, turns[i].context ? turns[i].context + 1000 : 0);
        assert_int_equal(seen->span.from_ns - BEGAN_NS, turns[i].from_us * US_NS);
        assert_int_equal(seen->span.to_ns - BEGAN_NS, turns[i].to_us * US_NS);
        assert_int_equal(turns[i].context ? seen->flags : seen->lost, turns[i].flags_or_lost);
    }
    free(play->seen.items);
}

#define EXPECT(play, ...)                                                                          \
    expect(play, (struct expected_turn[]){__VA_ARGS__},                                            \
           COUNT_OF(((struct expected_turn[]){__VA_ARGS__})))

TEST(a_turn_runs_from_its_start_to_any_acknowledgement_and_is_cut_at_the_edges)
{
    static const uint8_t acknowledgements[] = {ACK, 0x0a, 0x0b, 0x0c, 0x0d};
    for (size_t i = 0; i < COUNT_OF(acknowledgements); i++) {
        struct gpu_play play = begin();
        for (uint32_t context = 1; context <= 2; context++) {
            emit(&play, REQUEST, context, context * 1000 - 200);
            emit(&play, acknowledgements[i], context, context * 1000);
            emit(&play, SAVED, context, context * 1000 + 10);
            emit(&play, RESTORING, context + 1, context * 1000 + 20);
            emit(&play, START, context + 1, context * 1000 + 50);
        }
        reach(&play, 2500, true);
        EXPECT(&play, {1, 0, 1000, LABEL_CUT_START}, {2, 1050, 2000, 0},
               {3, 2050, 2500, LABEL_CUT_END});
    }
}

TEST(with_no_switch_the_holder_is_unknown)
{
    struct gpu_play play = begin();
    reach(&play, 5000000, true);
    expect(&play, NULL, 0);
}

TEST(a_long_turn_comes_in_parts)
{
    struct gpu_play play = begin();
    emit(&play, START, 1, 0);
    for (int64_t time_us = 0; time_us < 700000; time_us += 100000)
        reach(&play, time_us, false);
    emit(&play, ACK, 1, 700000);
    EXPECT(&play, {1, 0, 300000, LABEL_CUT_END},
           {1, 300000, 600000, LABEL_CUT_START | LABEL_CUT_END},
           {1, 600000, 700000, LABEL_CUT_START});
}

TEST(an_unpaired_start_is_lost_and_an_unpaired_end_is_unknown)
{
    struct gpu_play play = begin();
    emit(&play, START, 1, 100);
    emit(&play, START, 2, 900);
    emit(&play, ACK, 2, 1500);
    emit(&play, ACK, 3, 2500);
    emit(&play, START, 1, 3000);
    emit(&play, ACK, 2, 4000);
    EXPECT(&play, {LOST, 100, 900, 1}, {2, 900, 1500, 0}, {LOST, 3000, 4000, 2});
}

TEST(a_gap_is_lost_even_between_a_start_and_an_end_that_match)
{
    struct gpu_play play = begin();
    play.sequence = play.turns.sequence = 65533;
    emit(&play, START, 1, 100);
    play.sequence = (uint16_t)(play.sequence + 10);
    emit(&play, ACK, 1, 5000);
    emit(&play, START, 2, 5100);
    emit(&play, ACK, 2, 6000);
    EXPECT(&play, {LOST, 100, 5000, 10}, {2, 5100, 6000, 0});
}

TEST(a_reset_ends_the_turn_and_may_overtake_entries)
{
    struct gpu_play play = begin();
    emit(&play, START, 1, 100);
    emit(&play, RESET, 0, 9000);
    emit(&play, ACK, 1, 2000);
    emit(&play, START, 2, 9500);
    emit(&play, ACK, 2, 9900);
    assert_int_equal(play.turns.impossible, 0);
    EXPECT(&play, {LOST, 100, 9000, 1}, {2, 9500, 9900, 0});
}

TEST(entries_that_cannot_be_right_count_as_lost)
{
    struct gpu_play play = begin();
    emit(&play, START, 1, 50000);
    emit(&play, ACK, 1, 40000);
    emit(&play, ACK, 1, 61000000);
    emit(&play, 0x77, 1, 51000);
    emit(&play, START, 0, 52000);
    emit(&play, START, 1 << 23, 53000);
    reach(&play, 60000, true);
    assert_int_equal(play.turns.impossible, 5);
    EXPECT(&play, {LOST, 50000, 60000, 5});
}

enum {
    TURNS = 300
};

/* Turn i is [1000 i + 100, 1000 i + 900) us. Whatever is dropped or vanishes, a turn that is given
 * is true, and one that came whole is given. */
TEST(no_loss_makes_a_false_turn)
{
    for (uint64_t number = 1; number <= 200; number++) {
        if (!unit_tries_case())
            continue;
        uint64_t seed = number, dropped = 0, lost = 0;
        struct gpu_play play = begin();
        uint32_t contexts[TURNS];
        bool whole[TURNS], given[TURNS] = {0};
        play.sequence = play.turns.sequence = (uint16_t)(65536 - unit_random(&seed, 600));
        for (int i = 0; i < TURNS; i++) {
            static const struct {
                uint8_t tag;
                int at_us;
            } steps[] = {{RESTORING, 50}, {START, 100}, {REQUEST, 800}, {ACK, 900}, {SAVED, 910}};
            bool unknown = unit_random(&seed, 10) == 0, unbound = unit_random(&seed, 10) == 0;
            contexts[i] = 1 + unit_random(&seed, 3);
            whole[i] = !unknown && !unbound;
            for (int step = 0; !unknown && step < (unbound ? 2 : 5); step++) {
                bool drop = unit_random(&seed, 20) == 0;
                whole[i] &= !drop || step == 0 || step == 4;
                dropped += drop;
                if (drop)
                    play.sequence++;
                else
                    emit(&play, steps[step].tag, contexts[i], i * 1000 + steps[step].at_us);
            }
        }
        emit(&play, RESTORING, 1, TURNS * 1000);
        int64_t last_ns = BEGAN_NS;
        for (size_t i = 0; i < play.seen.count; i++) {
            const struct engine_event *seen = &play.seen.items[i];
            int64_t turn = (seen->span.from_ns - BEGAN_NS) / MS_NS;
            assert_true(seen->span.from_ns >= last_ns && seen->span.to_ns >= seen->span.from_ns);
            last_ns = seen->span.to_ns;
            lost += seen->lost;
            if (seen->kind != SLICE_RESIDENT)
                continue;
            assert_int_equal(seen->context, contexts[turn]);
            assert_int_equal(seen->span.from_ns - BEGAN_NS, turn * MS_NS + 100 * US_NS);
            assert_int_equal(span_length_ns(seen->span), 800 * US_NS);
            given[turn] = true;
        }
        assert_memory_equal(given, whole, sizeof whole);
        assert_true(lost >= dropped);
        free(play.seen.items);
    }
}

/* The clock is slewed at random, by up to 500 us a second, and each reading is up to 3 us off. */
TEST(a_drifting_timer_is_followed_at_any_rate)
{
    for (uint64_t number = 1; number <= 50; number++) {
        uint64_t seed = number, ticks = TIMER_ZERO, step = number % 2 ? 40000000 : 1250000;
        struct timer_map map = {0};
        int64_t time_ns = BEGAN_NS;
        assert_int_equal(timer_map_time_ns(&map, ticks), TIME_MIN);
        timer_map_add(&map, (struct timer_pair){ticks, time_ns, 0});
        for (int i = 0; i < 3 * TIMER_PAIRS; i++) {
            int64_t passed_ns = 40 * MS_NS + unit_random(&seed, 40000) - 20000;
            int64_t off_ns = (int64_t)unit_random(&seed, 6000) - 3000;
            assert_true(timer_map_add(
                &map, (struct timer_pair){ticks + step, time_ns + passed_ns + off_ns, 3000}));
            assert_true(
                llabs(timer_map_time_ns(&map, ticks + step / 4) - time_ns - passed_ns / 4) <= 3001);
            ticks += step;
            time_ns += passed_ns;
        }
        assert_int_equal(timer_map_time_ns(&map, ticks + (UINT64_C(1) << 62)), TIME_MIN);
        assert_false(timer_map_add(&map, (struct timer_pair){5, time_ns + 40 * MS_NS, 0}));
        assert_int_equal(timer_map_time_ns(&map, 5), time_ns + 40 * MS_NS);
        assert_false(timer_map_add(&map, (struct timer_pair){2 * step, time_ns + 80 * MS_NS, 0}));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_turn_runs_from_its_start_to_any_acknowledgement_and_is_cut_at_the_edges),
        cmocka_unit_test(with_no_switch_the_holder_is_unknown),
        cmocka_unit_test(a_long_turn_comes_in_parts),
        cmocka_unit_test(an_unpaired_start_is_lost_and_an_unpaired_end_is_unknown),
        cmocka_unit_test(a_gap_is_lost_even_between_a_start_and_an_end_that_match),
        cmocka_unit_test(a_reset_ends_the_turn_and_may_overtake_entries),
        cmocka_unit_test(entries_that_cannot_be_right_count_as_lost),
        cmocka_unit_test(no_loss_makes_a_false_turn),
        cmocka_unit_test(a_drifting_timer_is_followed_at_any_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
