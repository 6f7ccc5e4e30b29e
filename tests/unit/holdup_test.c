/* Sites in stacks, and the bottleneck that waits lead to, on made-up traces. Real programs are in
 * tests/system/test_holdups.py. */
#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/states.h"
#include "model/analysis/threads/stuck.h"
#include "model/naming/sites.h"
#include "tests/unit/stage_fixture.h"

/* "file|function" or "file|function|module" for each frame, outermost first. Its line is its depth.
 */
#define STACK(...) stack_of((const char *const[]){__VA_ARGS__, NULL})

static uint32_t stack_of(const char *const *frames)
{
    uint32_t link = 0;
    for (uint32_t depth = 0; frames[depth]; depth++) {
        char file[128], function[128], module[128] = "";
        assert_true(sscanf(frames[depth], "%127[^|]|%127[^|]|%127s", file, function, module) >= 2);
        link = trace_add_frame(trace, (struct stack_frame){link, trace_add_text(trace, function),
                                                           trace_add_text(trace, file), depth + 1,
                                                           trace_add_text(trace, module)});
    }
    return link;
}

static void expect_site(uint32_t stack, const char *words)
{
    assert_string_equal(sites_describe(trace, sites_of(trace, stack)).text, words);
}

TEST(a_site_is_the_innermost_frame_outside_the_libraries)
{
    expect_site(STACK("/usr/lib/python3.8/threading.py|run", "/app/app.py|detect",
                      "/opt/v/lib/python3.8/site-packages/torch/nn/module.py|forward",
                      "<frozen importlib._bootstrap>|load"),
                "detect at app.py:2");
    expect_site(STACK("app.py|main.<locals>.Net.forward.<locals>.<listcomp>"),
                "Net.forward at app.py:1");
    expect_site(STACK("app.py|boxes", "app.py|<genexpr>"), "boxes at app.py:2");
    expect_site(STACK("/usr/lib/python3.10/multiprocessing/queues.py|_feed"), "");
    expect_site(
        STACK("/app/main.cpp|void (anonymous namespace)::Net<3>::infer(int, char)|/app/main",
              "/usr/include/c++/9/mutex|std::mutex::lock()|/app/main",
              "/app/main|cudaStreamSynchronize|/app/main",
              "/lib/libcuda.so.1|cuStreamSynchronize|/lib/libcuda.so.1"),
        "Net<3>::infer at main.cpp:1");
    expect_site(STACK("/app/net.cu|detect()|/app/net", "/app/net.cu|net::convolve(float*)|/app/net",
                      "/app/net.cu|__device_stub__ZN3net8convolveEPf(float*)|/app/net"),
                "detect at net.cu:1");
}

TEST(an_installed_program_is_its_outermost_package)
{
    expect_site(STACK("/opt/v/bin/watch|<module>", "/opt/v/site-packages/click/core.py|main",
                      "/opt/v/site-packages/watch/cli.py|main",
                      "/opt/v/site-packages/watch/loop.py|step",
                      "/opt/v/site-packages/requests/api.py|post"),
                "step at loop.py:4");
    expect_site(STACK("/app/app.py|main", "/opt/v/site-packages/requests/api.py|post"),
                "main at app.py:1");
}

static void in_state(int32_t tid, enum slice_kind kind, uint32_t waker, int64_t from_us,
                     int64_t to_us)
{
    if (from_us < to_us)
        put(LANE_STATE, tid, (struct label){.kind = (uint16_t)kind}, waker, from_us, to_us);
}

static void sampled(int32_t tid, uint32_t stack, int64_t from_us, int64_t last_us, int64_t to_us)
{
    put(LANE_STACKS, tid, (struct label){.kind = SLICE_STACK, .stack = stack},
        (uint32_t)(last_us - from_us), from_us, to_us);
}

TEST(a_wait_gets_a_stack_only_from_a_sample_that_fell_in_it)
{
    uint32_t stack = STACK("app.py|main"), thread = trace_thread(trace, 0, 1);
    sampled(1, stack, 10000, 40000, 50000);
    assert_true(trace_commit(trace));
    static const struct {
        int64_t from_us, to_us;
        bool seen;
    } spans[] = {{0, 10000, false},    {9000, 11000, true},  {12000, 14000, false},
                 {12000, 25000, true}, {39000, 45000, true}, {41000, 60000, false}};
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        assert_int_equal(
            samples_within(trace, thread,
                           (struct span){spans[i].from_us * US_NS, spans[i].to_us * US_NS}),
            spans[i].seen ? stack : 0);
}

TEST(a_look_between_two_samples_gets_the_nearer)
{
    uint32_t first = STACK("app.py|wait"), second = STACK("app.py|hold");
    uint32_t thread = trace_thread(trace, 0, 1);
    sampled(1, first, 10000, 20000, 50000);
    sampled(1, second, 50000, 50000, 60000);
    assert_true(trace_commit(trace));
    assert_int_equal(samples_nearest(trace, thread, 5 * MS_NS), 0);
    assert_int_equal(samples_nearest(trace, thread, 15 * MS_NS), first);
    assert_int_equal(samples_nearest(trace, thread, 34 * MS_NS), first);
    assert_int_equal(samples_nearest(trace, thread, 36 * MS_NS), second);
    assert_int_equal(samples_nearest(trace, thread, 59 * MS_NS), second);
    assert_int_equal(samples_nearest(trace, thread, 70 * MS_NS), 0);
}

TEST(a_thread_that_spins_in_a_cuda_wait_waits_for_the_gpu_and_a_hole_is_no_state)
{
    in_state(1, SLICE_RUNNING, 0, 0, 1000);
    in_state(1, SLICE_WAIT_SLEEP, 0, 3000, 4000);
    plain(LANE_CALLS, SLICE_CALL, 1, "cudaLaunchKernel", 1, 100, 200);
    plain(LANE_CALLS, SLICE_CALL, 1, "cudaStreamSynchronize", 2, 400, 3500);
    assert_true(trace_commit(trace));
    int64_t time_ns[RUN_STATES];
    const int64_t right_ns[RUN_STATES] = {
        [STATE_RUNNING] = 400 * US_NS, [STATE_GPU] = 1100 * US_NS, [STATE_SLEEP] = 500 * US_NS};
    assert_true(states_sum(trace, 0, trace->window, time_ns));
    assert_memory_equal(time_ns, right_ns, sizeof right_ns);
    assert_false(states_sum(trace, 0, (struct span){1500 * US_NS, 2500 * US_NS}, time_ns));
}

enum {
    MOST_STEPS = 7,
    MOST_ITEMS = 1000,
    QUEUE_ITEMS = 2
};

/* Threads 1 to `count` in a row, with a bounded queue between each two. */
static void play_chain(uint64_t *seed, int32_t count, const int64_t *cost_us, const bool *sleeps)
{
    static int64_t taken_us[MOST_STEPS + 1][MOST_ITEMS], put_us[MOST_STEPS + 1][MOST_ITEMS];
    for (int item = 0; item < MOST_ITEMS && (item == 0 || put_us[0][item - 1] < WINDOW_US); item++)
        for (int32_t step = 0; step < count; step++) {
            int64_t free_us = item ? put_us[step][item - 1] : 0;
            int64_t began_us = taken_us[step][item] =
                step ? max_ns(free_us, put_us[step - 1][item]) : free_us;
            int64_t done_us = began_us + cost_us[step] + unit_random(seed, 300);
            put_us[step][item] = step + 1 < count && item >= QUEUE_ITEMS
                                     ? max_ns(done_us, taken_us[step + 1][item - QUEUE_ITEMS])
                                     : done_us;
            in_state(step + 1, SLICE_WAIT_LOCK, (uint32_t)step, free_us, began_us);
            in_state(step + 1, SLICE_RUNNING, 0, began_us, began_us + 20);
            in_state(step + 1, sleeps[step] ? SLICE_WAIT_SLEEP : SLICE_RUNNING,
                     sleeps[step] ? WAKER_INTERRUPT : 0, began_us + 20, done_us);
            in_state(step + 1, SLICE_WAIT_LOCK, (uint32_t)step + 2, done_us, put_us[step][item]);
        }
}

TEST(the_slowest_step_of_any_chain_is_named_whether_it_works_or_sleeps)
{
    for (uint64_t round = 1; round <= 60; round++) {
        uint64_t seed = round;
        int32_t count = 2 + (int32_t)unit_random(&seed, MOST_STEPS - 1);
        int32_t slowest = (int32_t)unit_random(&seed, (uint32_t)count);
        int64_t cost_us[MOST_STEPS];
        bool sleeps[MOST_STEPS];
        for (int32_t step = 0; step < count; step++) {
            cost_us[step] = step == slowest ? 10000 : 100 + unit_random(&seed, 8000);
            sleeps[step] = unit_random(&seed, 2);
        }
        begin_anew();
        play_chain(&seed, count, cost_us, sleeps);
        for (int64_t at = 0; at < WINDOW_US; at += 100000) {
            in_state(99, SLICE_RUNNING, 0, at, at + 50);
            in_state(99, SLICE_WAIT_SLEEP, WAKER_INTERRUPT, at + 50, at + 100000);
        }
        expect(BOTTLENECK_THREAD, NULL);
        assert_int_equal(trace->threads.items[stages.bottleneck.thread].tid, slowest + 1);
        expect_said(sleeps[slowest] ? "sleeps" : "runs");
    }
}

TEST(of_two_loops_that_only_sleep_neither_is_named)
{
    for (int32_t tid = 1; tid <= 2; tid++)
        for (int64_t at = 0, each = tid * 20000; at < WINDOW_US; at += each) {
            in_state(tid, SLICE_RUNNING, 0, at, at + 50);
            in_state(tid, SLICE_WAIT_SLEEP, WAKER_INTERRUPT, at + 50, at + each);
        }
    expect(BOTTLENECK_UNKNOWN, NULL);
}

/* Each round takes 20 µs of CPU time. The first `marked` begin with 20 ms in the given state. */
static void play_loop(int32_t tid, int64_t each_us, struct label mark, int64_t marked)
{
    for (int64_t at = 0; at < WINDOW_US; at += each_us) {
        int64_t awake_us = at + (at / each_us < marked ? 20000 : 0);
        if (awake_us > at)
            put(LANE_STATE, tid, mark, 0, at, awake_us);
        in_state(tid, SLICE_WAIT_SLEEP, WAKER_INTERRUPT, awake_us, at + each_us);
        put(LANE_CPU, tid, (struct label){.kind = SLICE_CPU_SAMPLED}, 20, at, at + 50000);
    }
}

TEST(a_heartbeat_weighs_no_more_for_being_seen_awake_or_for_waiting_for_a_core)
{
    const struct label marks[] = {{.kind = SLICE_RUNNING, .flags = LABEL_SAMPLED},
                                  {.kind = SLICE_WAIT_CORE}};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        for (int64_t marked = 0; marked <= 3; marked++) {
            begin_anew();
            play_loop(1, 250000, marks[i], marked);
            play_loop(2, 50000, marks[i], 0);
            expect(BOTTLENECK_THREAD, NULL);
            assert_int_equal(trace->threads.items[stages.bottleneck.thread].tid, 2);
        }
}

/* Thread 1 feeds thread 2, and both wait for the GIL, which thread 3 keeps. */
TEST(the_gil_is_the_answer_from_15_percent_of_the_pacesetters_time_and_is_mentioned_below)
{
    for (int64_t percent = 12; percent <= 18; percent += 6) {
        begin_anew();
        for (int64_t at = 0; at < WINDOW_US; at += 20000) {
            int64_t woken_us = at + 19950 - 200 * percent;
            in_state(1, SLICE_WAIT_SLEEP, WAKER_INTERRUPT, at, woken_us);
            in_state(1, SLICE_WAIT_GIL, 3, woken_us, at + 19950);
            in_state(1, SLICE_RUNNING, 0, at + 19950, at + 20000);
            in_state(2, SLICE_WAIT_GIL, 3, at, at + 5000);
            in_state(2, SLICE_RUNNING, 0, at + 5000, at + 5050);
            in_state(2, SLICE_WAIT_LOCK, 1, at + 5050, at + 20000);
        }
        in_state(3, SLICE_RUNNING, 0, 0, WINDOW_US);
        expect(percent > 15 ? BOTTLENECK_GIL : BOTTLENECK_THREAD, NULL);
        assert_int_equal(trace->threads.items[stages.bottleneck.thread].tid, percent > 15 ? 3 : 1);
        if (percent < 15)
            assert_non_null(strstr(stages.bottleneck.evidence, "also waits for the GIL"));
    }
}

TEST(a_pipeline_that_hangs_in_the_window_is_stuck_but_a_pause_is_not)
{
    for (int64_t hangs_us = 800000; hangs_us <= 2400000; hangs_us += 1600000) {
        begin_anew();
        trace->window.to_ns = 3 * SECOND_NS;
        trace->processes.items[0].covered[SOURCE_STATES] = trace->window;
        in_state(1, SLICE_RUNNING, 0, 0, hangs_us);
        put(LANE_STATE, 1, (struct label){.kind = SLICE_WAIT_IO, .flags = LABEL_CUT_END}, 0,
            hangs_us, 3000000);
        sampled(1, STACK("app.py|upload"), hangs_us, 2990000, 3000000);
        expect(hangs_us == 800000 ? BOTTLENECK_STUCK : BOTTLENECK_THREAD, NULL);
    }
}

/* As LTTng's listener in a ROS 2 node, whose libraries lie in a workspace. */
TEST(an_idle_thread_of_a_library_is_no_suspect_wherever_that_is_installed)
{
    for (uint32_t line = 0; line <= 1; line++) {
        begin_anew();
        trace->window.to_ns = 3 * SECOND_NS;
        trace->processes.items[0].covered[SOURCE_STATES] = trace->window;
        uint32_t library = trace_add_text(trace, "/srv/ws/lib/liblisten.so.1");
        uint32_t stack =
            trace_add_frame(trace, (struct stack_frame){0, trace_add_text(trace, "listen"), library,
                                                        line, library});
        put(LANE_STATE, 2, (struct label){.kind = SLICE_WAIT_IO, .flags = LABEL_CUT_END}, 0, 0,
            3000000);
        sampled(2, stack, 0, 2990000, 3000000);
        assert_true(trace_commit(trace));
        assert_int_equal(stuck_find(trace, 0, trace->window).suspicion,
                         line ? SUSPICION_WAITS : SUSPICION_LIBRARY);
    }
}

TEST(a_thread_is_not_blamed_for_the_time_before_its_consumer_was_watched)
{
    uint32_t late = trace_add_process(trace, 200), thread = trace_thread(trace, late, 200);
    trace->processes.items[late].covered[SOURCE_STATES] =
        (struct span){700000 * US_NS, WINDOW_US * US_NS};
    for (int64_t at = 0; at < WINDOW_US; at += 20000) {
        in_state(1, SLICE_RUNNING, 0, at, at + 100);
        in_state(1, SLICE_WAIT_LOCK, at < 700000 ? WAKER_OUTSIDE : 200, at + 100, at + 20000);
        if (at >= 700000)
            trace_add_slice(
                trace, trace_lane(trace, LANE_STATE, thread),
                (struct slice){at * US_NS, (at + 20000) * US_NS,
                               trace_add_label(trace, &(struct label){.kind = SLICE_RUNNING}), 0});
    }
    expect(BOTTLENECK_THREAD, NULL);
    assert_int_equal(stages.bottleneck.thread, thread);
}

TEST(a_sampled_state_takes_the_stack_of_the_moment_at_which_it_was_seen)
{
    uint32_t before = STACK("app.py|read"), there = STACK("app.py|upload");
    for (int64_t at = 0; at < WINDOW_US; at += 100000) {
        put(LANE_STATE, 1, (struct label){.kind = SLICE_RUNNING, .flags = LABEL_SAMPLED}, 0, at,
            at + 20000);
        put(LANE_STATE, 1, (struct label){.kind = SLICE_WAIT_SLEEP, .flags = LABEL_SAMPLED}, 0,
            at + 20000, at + 100000);
        sampled(1, before, at + 5000, at + 75000, at + 85000);
        sampled(1, there, at + 85000, at + 95000, at + 105000);
    }
    expect(BOTTLENECK_THREAD, NULL);
    assert_int_equal(stages.bottleneck.site, there);
}

TEST(work_may_be_a_wait_for_the_gpu_where_cuda_calls_were_not_recorded)
{
    in_state(1, SLICE_RUNNING, 0, 0, WINDOW_US);
    expect(BOTTLENECK_THREAD, NULL);
    assert_null(strstr(stages.bottleneck.evidence, "GPU"));
    trace->processes.items[0].covered[SOURCE_CALLS] = (struct span){0, 0};
    expect(BOTTLENECK_THREAD, NULL);
    assert_non_null(strstr(stages.bottleneck.evidence, "may be a wait for the GPU"));
}

TEST(wakers_that_make_a_circle_or_do_not_exist_do_no_harm)
{
    for (uint64_t seed = 1, round = 0; round < 20; round++) {
        begin_anew();
        for (int32_t tid = 1; tid <= 5; tid++)
            for (int64_t at = 0, length; at < WINDOW_US; at += length + unit_random(&seed, 2)) {
                length = 1 + unit_random(&seed, 90000);
                put(LANE_STATE, tid,
                    (struct label){.kind = (uint16_t)(SLICE_RUNNING + unit_random(&seed, 8)),
                                   .flags = (uint16_t)unit_random(&seed, 4),
                                   .event = unit_random(&seed, 2)},
                    unit_random(&seed, 8), at, at + length);
            }
        find(SPAN_ALL);
        assert_true(stages.bottleneck.kind == BOTTLENECK_UNKNOWN || stages.bottleneck.thread < 5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_site_is_the_innermost_frame_outside_the_libraries),
        CASE(an_installed_program_is_its_outermost_package),
        CASE(a_wait_gets_a_stack_only_from_a_sample_that_fell_in_it),
        CASE(a_look_between_two_samples_gets_the_nearer),
        CASE(a_thread_that_spins_in_a_cuda_wait_waits_for_the_gpu_and_a_hole_is_no_state),
        CASE(the_slowest_step_of_any_chain_is_named_whether_it_works_or_sleeps),
        CASE(of_two_loops_that_only_sleep_neither_is_named),
        CASE(a_heartbeat_weighs_no_more_for_being_seen_awake_or_for_waiting_for_a_core),
        CASE(the_gil_is_the_answer_from_15_percent_of_the_pacesetters_time_and_is_mentioned_below),
        CASE(a_pipeline_that_hangs_in_the_window_is_stuck_but_a_pause_is_not),
        CASE(an_idle_thread_of_a_library_is_no_suspect_wherever_that_is_installed),
        CASE(a_thread_is_not_blamed_for_the_time_before_its_consumer_was_watched),
        CASE(a_sampled_state_takes_the_stack_of_the_moment_at_which_it_was_seen),
        CASE(work_may_be_a_wait_for_the_gpu_where_cuda_calls_were_not_recorded),
        CASE(wakers_that_make_a_circle_or_do_not_exist_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
