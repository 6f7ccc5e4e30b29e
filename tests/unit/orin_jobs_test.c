/* Plays the engines' tracepoints, byte for byte, with an Orin's counter of 31.25 MHz. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/orin_bytes.h"
#include "tests/support/unit.h"

#define BEGAN_NS (100 * SECOND_NS)
#define STEP_NS (32 * US_NS) /* times here count these, of 1,000 ticks */
#define BIT(engine) (1U << ENGINE_##engine)

enum {
    DECODER = 0xf0,
    VIC = 0x5d,
    JPEG = 0xc0,
    DLA0 = 0xf3,
    DLA1 = 0xf4,
    A_SECOND = 31250
};

struct job_play {
    struct job_join join;
    struct timer_map map;
    engine_events seen;
    int extra_bytes;
};

static uint64_t ticks_at(int64_t time)
{
    return (uint64_t)(INT64_C(5000000000) + time * 1000);
}

static int64_t ns_at(int64_t time)
{
    return BEGAN_NS + time * STEP_NS;
}

static struct job_play begin(int extra_bytes)
{
    struct job_play play = {.join.began_ns = BEGAN_NS, .extra_bytes = extra_bytes};
    assert_true(orin_bytes_load(&play.join, extra_bytes));
    timer_map_add(&play.map, (struct timer_pair){ticks_at(0), ns_at(0), 0});
    timer_map_add(&play.map, (struct timer_pair){ticks_at(1000), ns_at(1000), 0});
    return play;
}

static void emit(struct job_play *play, int id, const uint64_t *words, size_t size, int32_t tid,
                 int64_t time)
{
    uint8_t bytes[64];
    size_t header = 8 + (size_t)play->extra_bytes;
    memset(bytes, 0xee, sizeof bytes);
    memcpy(bytes, &(uint16_t){(uint16_t)(100 + id)}, 2);
    memcpy(bytes + header, words, size);
    struct perf_sample sample = {bytes, .size_bytes = header + size};
    job_join_take(&play->join, &(struct perf_record){.kind = PERF_TRACED,
                                                     .pid = tid - 1,
                                                     .tid = tid,
                                                     .time_ns = ns_at(time),
                                                     .sample = &sample});
}

static int system_of(uint32_t class)
{
    return class == DLA0 || class == DLA1 ? JOBS_DLA : JOBS_TEGRA;
}

/* The record comes a step after the driver has read the counter. */
static void submit(struct job_play *play, uint32_t class, uint64_t job, int32_t tid, int64_t time)
{
    uint64_t words[] = {UINT64_MAX, class | job << 32, 1, ticks_at(time)};
    emit(play, 2 * system_of(class), words, sizeof words, tid, time + 1);
}

static void finish(struct job_play *play, uint32_t class, uint64_t job, int64_t from, int64_t to,
                   int64_t time)
{
    uint64_t words[] = {job, ticks_at(from), ticks_at(to)};
    emit(play, 2 * system_of(class) + 1, words, sizeof words, 3, time);
}

static void reach(struct job_play *play, int64_t time, bool last)
{
    job_join_reach(&play->join, &play->map, ns_at(time), last, &play->seen);
}

static void end(struct job_play *play, size_t count)
{
    assert_int_equal(play->seen.count, count);
    job_join_release(&play->join);
    free(play->seen.items);
}

static const struct engine_event *expect(const struct job_play *play, size_t index,
                                         enum slice_kind kind, uint32_t engines, int64_t from,
                                         int64_t to)
{
    assert_true(index < play->seen.count);
    const struct engine_event *seen = &play->seen.items[index];
    assert_int_equal(seen->kind, kind);
    assert_int_equal(seen->engines, engines);
    assert_int_equal(seen->span.from_ns, ns_at(from));
    assert_int_equal(seen->span.to_ns, ns_at(to));
    return seen;
}

TEST(a_job_has_its_engine_times_and_submitter_whatever_the_header)
{
    for (int extra_bytes = 0; extra_bytes <= 16; extra_bytes += 8) {
        struct job_play play = begin(extra_bytes);
        finish(&play, VIC, 7, 30, 90, 95); /* from another CPU's ring */
        submit(&play, VIC, 7, 51, 10);
        submit(&play, DLA1, 7, 61, 20);
        submit(&play, JPEG, 8, 71, 20);
        finish(&play, DLA1, 7, 20, 500, 510);
        reach(&play, 1000, true);
        const struct engine_event *job = expect(&play, 0, SLICE_JOB, BIT(VIC), 30, 90);
        assert_int_equal(job->submitted_ns, ns_at(10));
        assert_int_equal(job->pid, 50);
        assert_int_equal(job->tid, 51);
        assert_int_equal(expect(&play, 1, SLICE_JOB, BIT(DLA1), 20, 500)->tid, 61);
        end(&play, 2);
    }
}

TEST(times_with_no_submission_are_lost_on_each_engine_of_their_driver)
{
    struct job_play play = begin(0);
    finish(&play, DLA0, 1, -50, 40, 45);
    finish(&play, DLA0, 2, 2 * A_SECOND, 2 * A_SECOND + 9, 2 * A_SECOND + 10);
    reach(&play, 4 * A_SECOND, false);
    assert_int_equal(expect(&play, 0, SLICE_ENGINE_LOST, BIT(DLA) | BIT(DLA1), -50, 40)->lost, 0);
    assert_int_equal(play.seen.items[1].lost, 1);
    end(&play, 2);
}

TEST(a_submission_with_no_times_is_lost_until_a_later_job_ends)
{
    struct job_play play = begin(0);
    submit(&play, VIC, 1, 51, 10);
    submit(&play, VIC, 2, 51, 100);
    submit(&play, DECODER, 3, 51, 150);
    finish(&play, VIC, 2, 110, 200, 210);
    reach(&play, 1000, true);
    expect(&play, 0, SLICE_JOB, BIT(VIC), 110, 200);
    assert_int_equal(expect(&play, 1, SLICE_ENGINE_LOST, BIT(VIC), 10, 200)->lost, 1);
    assert_int_equal(expect(&play, 2, SLICE_ENGINE_LOST, BIT(DECODER), 150, 1000)->lost, 0);
    end(&play, 3);
}

TEST(a_number_that_is_used_again_belongs_to_the_new_job)
{
    struct job_play play = begin(0);
    submit(&play, DLA0, 1, 51, 10);
    submit(&play, DLA0, 1, 61, 100);
    finish(&play, DLA0, 1, 110, 200, 210);
    reach(&play, 1000, true);
    expect(&play, 0, SLICE_ENGINE_LOST, BIT(DLA), 10, 101);
    assert_int_equal(expect(&play, 1, SLICE_JOB, BIT(DLA), 110, 200)->tid, 61);
    end(&play, 2);
}

TEST(two_dlas_with_one_number_are_told_apart_by_their_times_or_not_at_all)
{
    struct job_play play = begin(0);
    submit(&play, DLA0, 1, 51, 10);
    submit(&play, DLA1, 1, 61, 100);
    finish(&play, DLA1, 1, 105, 200, 210);
    reach(&play, 300, false);
    finish(&play, DLA0, 1, 15, 400, 410);
    reach(&play, 500, false);
    assert_int_equal(expect(&play, 0, SLICE_JOB, BIT(DLA), 15, 400)->tid, 51);
    assert_int_equal(expect(&play, 1, SLICE_JOB, BIT(DLA1), 105, 200)->tid, 61);
    submit(&play, DLA0, 2, 51, 600);
    submit(&play, DLA1, 2, 61, 601);
    finish(&play, DLA1, 2, 610, 700, 710);
    finish(&play, DLA0, 2, 611, 800, 810);
    reach(&play, 1000, true);
    expect(&play, 2, SLICE_ENGINE_LOST, BIT(DLA1), 610, 700);
    expect(&play, 3, SLICE_ENGINE_LOST, BIT(DLA), 600, 710);
    expect(&play, 4, SLICE_ENGINE_LOST, BIT(DLA1), 601, 810);
    end(&play, 5);
}

TEST(times_that_cannot_be_right_make_no_job)
{
    static const int64_t times[][2] = {
        {90, 30}, {30, 300}, {-5000000, -5000000}, {-11 * A_SECOND, 90}, {1 << 30, 1 << 30}};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct job_play play = begin(0);
        submit(&play, VIC, 1, 51, 10);
        finish(&play, VIC, 1, times[i][0], times[i][1], 100);
        reach(&play, 1000, true);
        assert_int_equal(expect(&play, 0, SLICE_ENGINE_LOST, BIT(VIC), 10, 100)->lost, 1);
        assert_int_equal(play.join.impossible, 1);
        end(&play, 1);
    }
}

TEST(halves_that_never_meet_take_bounded_memory)
{
    struct job_play play = begin(0);
    for (uint32_t i = 0; i < 3 * JOBS_WAITING_MOST; i++) {
        submit(&play, VIC, i, 51, i);
        finish(&play, DLA0, i, i, i, i + 1);
    }
    reach(&play, 4 * JOBS_WAITING_MOST, false);
    assert_int_equal(play.join.submitted.count + play.join.timed.count, 2 * JOBS_WAITING_MOST);
    reach(&play, 11 * A_SECOND, false);
    assert_int_equal(play.join.submitted.count + play.join.timed.count, 0);
    end(&play, 6 * JOBS_WAITING_MOST);
}

enum {
    JOBS = 200
};

/* Job i is submitted at 100 i by thread i + 2. Whatever is dropped, a job that is given is true,
 * and one of which half came is within lost time on its engine. */
TEST(no_loss_makes_a_false_job_or_a_false_idle)
{
    static const uint32_t classes[] = {VIC, DECODER, DLA0, DLA1};
    static const uint32_t engines[] = {BIT(VIC), BIT(DECODER), BIT(DLA), BIT(DLA1)};
    for (uint64_t number = 1; number <= 100; number++) {
        if (!unit_tries_case())
            continue;
        uint64_t seed = number;
        struct job_play play = begin(8 * (int)unit_random(&seed, 2));
        uint32_t kinds[JOBS], halves[JOBS] = {0};
        for (int i = 0; i < JOBS; i++) {
            uint32_t class = classes[kinds[i] = unit_random(&seed, 4)];
            uint32_t job = UINT32_MAX - 50 + (uint32_t)i;
            if (unit_random(&seed, 10) && ++halves[i])
                finish(&play, class, job, 100 * i + 20, 100 * i + 80, 100 * i + 90);
            if (unit_random(&seed, 4) == 0)
                reach(&play, 100 * i, false);
            if (unit_random(&seed, 10) && ++halves[i])
                submit(&play, class, job, i + 2, 100 * i);
        }
        reach(&play, 100 * JOBS, true);
        for (int i = 0; i < JOBS; i++) {
            struct span ran = {ns_at(100 * i + 20), ns_at(100 * i + 80)};
            unsigned given = 0, covered = 0;
            for (size_t s = 0; s < play.seen.count; s++) {
                const struct engine_event *seen = &play.seen.items[s];
                if (seen->kind == SLICE_JOB && seen->tid == i + 2)
                    given += expect(&play, s, SLICE_JOB, engines[kinds[i]], 100 * i + 20,
                                    100 * i + 80) != NULL;
                covered |= seen->kind == SLICE_ENGINE_LOST && seen->engines & engines[kinds[i]] &&
                           seen->span.from_ns <= ran.from_ns && seen->span.to_ns >= ran.to_ns;
            }
            assert_int_equal(given, halves[i] == 2);
            assert_true(covered || halves[i] != 1);
        }
        end(&play, play.seen.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_has_its_engine_times_and_submitter_whatever_the_header),
        cmocka_unit_test(times_with_no_submission_are_lost_on_each_engine_of_their_driver),
        cmocka_unit_test(a_submission_with_no_times_is_lost_until_a_later_job_ends),
        cmocka_unit_test(a_number_that_is_used_again_belongs_to_the_new_job),
        cmocka_unit_test(two_dlas_with_one_number_are_told_apart_by_their_times_or_not_at_all),
        cmocka_unit_test(times_that_cannot_be_right_make_no_job),
        cmocka_unit_test(halves_that_never_meet_take_bounded_memory),
        cmocka_unit_test(no_loss_makes_a_false_job_or_a_false_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
