/* Seeded properties of the replay, on every simulated program. The simulator has no model of
 * sharing, so what is right is judged on real captures, in tests/system/test_predictions.py. */
#include <math.h>
#include <string.h>

#include "tests/support/shapes_parts.h"
#include "tests/support/unit.h"

enum {
    SEEDS = 3,
    FRAMES = 60,
};

#define TOLERANCE 0.05

/* The seed chooses every name, id and offset, and jitters every time. */
static struct trace *play(void (*frame)(struct cast *cast), uint64_t seed)
{
    struct sim sim;
    struct cast cast;
    sim_open(&sim, seed, 0);
    shapes_begin(&cast, &sim);
    for (cast.kernel_us = 300; cast.frame < FRAMES; cast.frame++)
        frame(&cast);
    return sim_finish(&sim);
}

static struct analysis *analyse(const struct trace *trace, struct span span)
{
    struct error error;
    struct analysis *analysis =
        analysis_open(trace, (struct analysis_options){.span = span}, &error);
    assert_non_null(analysis);
    return analysis;
}

static const struct change *change_of(const struct gpu_result *gpu, const char *id)
{
    for (size_t i = 0; i < gpu->changes.count; i++)
        if (strcmp(gpu->changes.items[i].id, id) == 0)
            return &gpu->changes.items[i];
    return NULL;
}

static bool is_near(double value, double right)
{
    return fabs(value / right - 1) <= TOLERANCE;
}

/* Gives how many of the first's answers the second does not have. A change that is not listed gives
 * nothing. */
static size_t count_differences(const char *name, const char *variant, const struct analysis *first,
                                const struct analysis *second)
{
    const struct gpu_result *a = first->gpus.items, *b = second->gpus.items;
    size_t wrong = a->verdict != b->verdict || !is_near(b->gain, a->gain);
    if (wrong)
        print_error("%s, %s: %s at %.2f, not %s at %.2f\n", name, variant,
                    analysis_verdict_name(b->verdict), b->gain, analysis_verdict_name(a->verdict),
                    a->gain);
    for (const struct change *change = a->changes.items;
         change < a->changes.items + a->changes.count; change++) {
        const struct change *again = change_of(b, change->id);
        if (is_near(again ? again->speedup : 1, change->speedup))
            continue;
        print_error("%s, %s: %s gives %.2f, not %.2f\n", name, variant, change->id,
                    again ? again->speedup : 1, change->speedup);
        wrong++;
    }
    return wrong;
}

/* In these the simulator does what no GPU does: it overlaps short kernels of two contexts, changes
 * contexts at each kernel, or queues a copy behind another thread's pageable one. */
static bool is_possible(const struct shape *shape)
{
    static const char *const impossible[] = {"two_processes", "three_processes", "two_contexts",
                                             "eager_workers_flat_out",
                                             "plain_copies_on_two_threads"};
    for (size_t i = 0; i < COUNT_OF(impossible); i++)
        if (strcmp(shape->name, impossible[i]) == 0)
            return false;
    return true;
}

/* These begin with a phase that the rest does not have, or take turns ten frames at a time. */
static bool is_steady(const struct shape *shape)
{
    return is_possible(shape) && !strstr(shape->name, "warm_up") &&
           strcmp(shape->name, "unfair_lock") != 0;
}

TEST(the_unedited_replay_gives_the_recorded_rates)
{
    size_t wrong = 0;
    for (size_t index = 0; shapes_at(index); index++) {
        struct trace *trace = play(shapes_at(index)->frame, index);
        struct analysis *analysis = analyse(trace, SPAN_ALL);
        const struct gpu_result *gpu = analysis->gpus.items;
        if (is_possible(shapes_at(index)) &&
            (gpu->replay_error < 0 || gpu->replay_error > TOLERANCE)) {
            print_error("%s: %.2f, %s\n", shapes_at(index)->name, gpu->replay_error, gpu->advice);
            wrong++;
        }
        analysis_close(analysis);
        trace_close(trace);
    }
    assert_int_equal(wrong, 0);
}

TEST(renaming_and_shifting_change_no_verdict_and_no_prediction)
{
    size_t wrong = 0;
    for (size_t index = 0; shapes_at(index); index++) {
        struct trace *trace = play(shapes_at(index)->frame, 0);
        struct analysis *first = analyse(trace, SPAN_ALL);
        trace_close(trace);
        for (uint64_t seed = 1; is_possible(shapes_at(index)) && seed <= SEEDS; seed++) {
            if (!unit_tries_case())
                continue;
            trace = play(shapes_at(index)->frame, seed);
            struct analysis *other = analyse(trace, SPAN_ALL);
            wrong += count_differences(shapes_at(index)->name, "renamed", first, other);
            analysis_close(other);
            trace_close(trace);
        }
        analysis_close(first);
    }
    assert_int_equal(wrong, 0);
}

TEST(nor_does_cutting_a_steady_trace_in_half)
{
    size_t wrong = 0;
    for (size_t index = 0; shapes_at(index); index++) {
        if (!is_steady(shapes_at(index)) || !unit_tries_case())
            continue;
        struct trace *trace = play(shapes_at(index)->frame, index + 100);
        struct analysis *whole = analyse(trace, SPAN_ALL);
        int64_t middle_ns = trace->window.from_ns + span_length_ns(trace->window) / 2;
        const struct span halves[] = {{TIME_MIN, middle_ns}, {middle_ns, TIME_MAX}};
        for (size_t i = 0; i < COUNT_OF(halves); i++) {
            struct analysis *half = analyse(trace, halves[i]);
            wrong += count_differences(shapes_at(index)->name, i ? "second half" : "first half",
                                       whole, half);
            analysis_close(half);
        }
        analysis_close(whole);
        trace_close(trace);
    }
    assert_int_equal(wrong, 0);
}

static void lock_and_one_stream(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        sim_sleep_until(c->sim, c->threads[i], sim_now_ns(c->sim, c->threads[1 - i]));
        model(c, i, i, c->default_stream, STREAM_SYNC);
    }
}

TEST(two_changes_that_pay_only_together_are_offered_as_a_pair)
{
    struct trace *trace = play(lock_and_one_stream, 1);
    struct analysis *analysis = analyse(trace, SPAN_ALL);
    const struct gpu_result *gpu = analysis->gpus.items;
    assert_string_equal(gpu->changes.items[0].id, "own-streams+drop-lock");
    assert_true(gpu->changes.items[0].low < 2 && gpu->changes.items[0].high > 2);
    assert_int_equal(change_of(gpu, "own-streams")->outlook, OUTLOOK_NO_HELP);
    assert_int_equal(change_of(gpu, "drop-lock")->outlook, OUTLOOK_NO_HELP);
    analysis_close(analysis);
    trace_close(trace);
}

static void sleeps_then_takes_turns(struct cast *c)
{
    sim_sleep_until(c->sim, c->threads[0], sim_now_ns(c->sim, c->threads[0]) + 1234 * US_NS);
    for (int i = 0; i < 2; i++)
        model(c, i, 0, c->streams[i], STREAM_SYNC);
}

TEST(a_sleep_that_may_be_a_wait_for_input_widens_the_range_down_to_nothing)
{
    struct trace *trace = play(sleeps_then_takes_turns, 1);
    struct analysis *analysis = analyse(trace, SPAN_ALL);
    const struct change *change = change_of(analysis->gpus.items, "launch-together");
    assert_true(is_near(change->speedup, (1234.0 + 2 * 1240) / (1234 + 1260)) && change->low == 1);
    assert_non_null(strstr(analysis->advice, "if the input keeps up"));
    analysis_close(analysis);
    trace_close(trace);
}

static void eager_engines(struct cast *c, int64_t kernel_us, uint32_t flags)
{
    c->kernel_us = kernel_us;
    c->sim->trace->processes.items[c->process].flags |= flags;
    for (int i = 0; i < 2; i++) {
        for (int layer = 0; layer < 30; layer++) {
            sim_compute(c->sim, c->threads[0], 10);
            launch(c, 0, c->streams[i], 1);
        }
        sim_wait(c->sim, c->threads[0], STREAM_SYNC, c->streams[i]);
    }
}

static void short_kernels(struct cast *c)
{
    eager_engines(c, 3, 0);
}

static void short_kernels_in_tensorrt(struct cast *c)
{
    eager_engines(c, 3, PROCESS_TENSORRT);
}

static void long_kernels_in_tensorrt(struct cast *c)
{
    eager_engines(c, 200, PROCESS_TENSORRT);
}

TEST(threads_are_advised_for_tensorrt_only_if_they_need_not_launch_at_once)
{
    void (*const programs[])(struct cast *) = {short_kernels_in_tensorrt, long_kernels_in_tensorrt,
                                               short_kernels};
    for (size_t i = 0; i < SEEDS * COUNT_OF(programs); i++) {
        struct trace *trace = play(programs[i % COUNT_OF(programs)], i);
        struct analysis *analysis = analyse(trace, SPAN_ALL);
        const struct change *threads = change_of(analysis->gpus.items, "threads");
        assert_non_null(change_of(analysis->gpus.items, "cuda-graphs"));
        if (i % COUNT_OF(programs) == 0)
            assert_null(threads);
        else
            assert_true(threads && threads->outlook == OUTLOOK_FRAMES);
        analysis_close(analysis);
        trace_close(trace);
    }
}

/* The small kernels beside each other take five times as long, for no reason that the model knows.
 */
static void slowed_by_the_unknown(struct cast *c)
{
    bool apart = c->frame % 4 == 0;
    c->kernel_us = apart ? 100 : 500;
    model(c, 0, 0, c->streams[0], apart ? DEVICE_SYNC : NULL);
    model(c, 1, 0, c->streams[1], DEVICE_SYNC);
}

TEST(a_replay_that_does_not_reproduce_the_recording_predicts_nothing)
{
    struct trace *trace = play(slowed_by_the_unknown, 1);
    struct analysis *analysis = analyse(trace, SPAN_ALL);
    const struct gpu_result *gpu = analysis->gpus.items;
    assert_true(gpu->changes.count == 0 && gpu->gain < 0 && gpu->models.items[0].alone_hz < 0);
    assert_non_null(strstr(gpu->advice, "does not reproduce"));
    analysis_close(analysis);
    trace_close(trace);
}

static void sleeps_for_days(struct cast *c)
{
    sim_sleep_until(c->sim, c->threads[0], sim_now_ns(c->sim, c->threads[0]) + 1000000 * SECOND_NS);
    slowed_by_the_unknown(c);
}

/* As a damaged file's can be. */
TEST(a_replay_ends_though_its_clock_is_too_late_for_nanoseconds)
{
    struct trace *trace = play(sleeps_for_days, 1);
    struct analysis *analysis = analyse(trace, SPAN_ALL);
    assert_true(analysis->gpus.items[0].replay_error >= 0);
    analysis_close(analysis);
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_unedited_replay_gives_the_recorded_rates),
        cmocka_unit_test(renaming_and_shifting_change_no_verdict_and_no_prediction),
        cmocka_unit_test(nor_does_cutting_a_steady_trace_in_half),
        cmocka_unit_test(threads_are_advised_for_tensorrt_only_if_they_need_not_launch_at_once),
        cmocka_unit_test(two_changes_that_pay_only_together_are_offered_as_a_pair),
        cmocka_unit_test(a_sleep_that_may_be_a_wait_for_input_widens_the_range_down_to_nothing),
        cmocka_unit_test(a_replay_that_does_not_reproduce_the_recording_predicts_nothing),
        cmocka_unit_test(a_replay_ends_though_its_clock_is_too_late_for_nanoseconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
