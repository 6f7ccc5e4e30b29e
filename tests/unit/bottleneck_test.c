/* Which stage is named as the bottleneck, and when the source is. */
#include "tests/unit/stage_fixture.h"

TEST(a_short_range_shows_its_long_kernel_and_is_blamed_for_the_wait)
{
    for (int64_t at = 0; at < WINDOW_US; at += 12500) {
        range(1, "frame", at, at + 12500);
        range(1, "launch", at, at + 50);
        launch(1, at + 10, 10000);
        range(1, "collect", at + 50, at + 10100);
        plain(LANE_CALLS, SLICE_CALL, 1, "cudaStreamSynchronize", 0, at + 55, at + 10020);
    }
    expect(BOTTLENECK_STAGE, "launch");
    assert_int_equal(stage("launch")->median_ns, 50 * US_NS);
    assert_int_equal(stage("launch")->gpu_ns, 80 * 10000 * US_NS);
    assert_int_equal(stage("frame")->gpu_ns, 80 * 10000 * US_NS);
    assert_int_equal(stage("frame")->self_ns, 80 * 2400 * US_NS);
    assert_int_equal(stage("collect")->gpu_ns, 0);
    assert_true(stage("launch")->rate_hz == 80);
}

TEST(spare_time_is_not_believed_when_records_were_lost)
{
    for (int64_t at = 0; at < WINDOW_US; at += 10000)
        range(1, "step", at, at + 100);
    expect(BOTTLENECK_SOURCE, NULL);
    trace_add_loss(trace, (struct loss){0, NO_ID, 1 << SOURCE_RANGES, {5, 6}, 1});
    expect(BOTTLENECK_UNKNOWN, NULL);
    assert_true(stage("step")->partial);
}

TEST(a_range_around_the_program_and_one_that_waits_are_not_blamed)
{
    range(1, "main", 0, WINDOW_US);
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        range(1, "wait for frame", at, at + 6000);
        range(1, "step", at + 6000, at + 7000);
    }
    expect(BOTTLENECK_SOURCE, NULL);
}

TEST(a_full_queue_is_waiting_and_the_element_after_it_is_blamed)
{
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        element(1, "fast", 1900, at, at + 10000);
        range(1, "inner", at, at + 1000);
        element(1, "queue", 10, at + 2000, at + 10000);
        waits(1, "blocked", at + 2010, at + 10000);
        turn(2, "queue", 10, at, at + 10);
        element(2, "slow", 50, at + 10, at + 10000);
        launch(2, at + 20, 100);
        element(2, "sink", 10, at + 9900, at + 10000);
        launch(2, at + 9910, 30);
    }
    expect(BOTTLENECK_STAGE, "slow");
    assert_int_equal(stage("fast")->median_ns, 2000 * US_NS);
    assert_int_equal(stage("fast")->cpu_ns, 100 * 1890 * US_NS);
    assert_int_equal(stage("queue")->wait_ns, 100 * 7990 * US_NS);
    assert_int_equal(stage("queue")->count, 100);
    assert_int_equal(stage("slow")->off_cpu_ns, 100 * 9850 * US_NS);
    assert_int_equal(stage("slow")->gpu_ns, 100 * 100 * US_NS);
    assert_int_equal(stage("sink")->gpu_ns, 100 * 30 * US_NS);
}

TEST(of_two_full_threads_the_slower_is_blamed)
{
    for (int64_t at = 0; at < WINDOW_US; at += 8000)
        element(1, "faster", 0, at, at + 8000);
    for (int64_t at = 0; at < WINDOW_US; at += 10000)
        element(2, "slower", 0, at, at + 9900);
    expect(BOTTLENECK_STAGE, "slower");
}

TEST(a_muxer_that_waits_for_a_slow_camera_is_not_blamed)
{
    for (int64_t at = 0; at < WINDOW_US; at += 50000) {
        element(1, "mux", 10, at, at + 50000);
        waits(1, "blocked", at + 10, at + 50000);
        turn(2, "camera", 10, at, at + 49990);
        element(2, "mux", 10, at + 49990, at + 50000);
        turn(3, "mux", 10, at, at + 45000);
        element(3, "detector", 10, at + 45000, at + 50000);
    }
    expect(BOTTLENECK_SOURCE, NULL);
    assert_int_equal(stage("camera")->self_ns, 20 * 10 * US_NS);
}

TEST(an_element_whose_threads_are_unseen_is_blamed_by_its_backlog)
{
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        element(1, "infer", 10, at, at + 10000);
        waits(1, "blocked", at + 10, at + 10000);
        turn(2, "infer", 10, at, at + 9000);
        waits(2, "blocked", at + 10, at + 8990);
        element(2, "osd", 10, at + 9000, at + 10000);
    }
    expect(BOTTLENECK_STAGE, "infer");
}

TEST(an_element_that_only_waits_for_room_is_not_named)
{
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        element(1, "appsink", 10, at, at + 10000);
        waits(1, "blocked", at + 10, at + 10000);
    }
    expect(BOTTLENECK_UNKNOWN, NULL);
    expect_said("appsink is held to 100/s");
}

TEST(a_funnel_that_waits_for_its_own_lock_is_not_named)
{
    for (int64_t at = 0; at < WINDOW_US; at += 5000) {
        int32_t tid = at % 10000 ? 1 : 2;
        element(tid, "funnel", 20, at, at + 10000);
        element(tid, "slow", 10, at + 5100, at + 10000);
    }
    expect(BOTTLENECK_STAGE, "slow");
}

TEST(idle_elements_do_not_show_a_source_that_was_not_recorded)
{
    for (int64_t at = 0; at < WINDOW_US; at += 10000)
        element(1, "filter", 100, at, at + 100);
    expect(BOTTLENECK_UNKNOWN, NULL);
    expect_said("no paced source");
}

TEST(a_muxers_range_waits_but_another_programs_may_work)
{
    for (int64_t at = 0; at < WINDOW_US; at += 20000) {
        named(SLICE_SPAN, 1, "", "", "gather", at, at + 19900);
        range(2, "infer", at, at + 5000);
    }
    expect(BOTTLENECK_STAGE, "gather");
    trace->processes.items[0].flags = PROCESS_DEEPSTREAM;
    expect(BOTTLENECK_SOURCE, NULL);
    expect_said("50.0/s");
}

/* A stage that runs for 1 ms in every 10, each up to `jitter_us` late. */
static void paced(int32_t tid, const char *name, uint32_t jitter_us)
{
    uint64_t seed = 1;
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        int64_t from = at + unit_random(&seed, jitter_us + 1);
        range(tid, name, from, from + 1000);
    }
}

TEST(a_beat_with_jitter_is_a_source_and_requests_at_random_are_not)
{
    paced(1, "step", 2000);
    expect(BOTTLENECK_SOURCE, NULL);
    for (uint64_t round = 1; round <= 50; round++) {
        uint64_t seed = round;
        begin_anew();
        for (int64_t at = 0; at < WINDOW_US; at += 3000 + unit_random(&seed, 30000))
            range(1, "step", at, at + 2900);
        paced(2, "statistics", 0);
        expect(BOTTLENECK_UNKNOWN, NULL);
        expect_said("no paced source");
    }
}

TEST(a_beat_is_found_in_bursts_and_in_a_pool_but_not_in_a_few_calls)
{
    for (int64_t at = 0; at < WINDOW_US; at += 40000)
        for (int64_t i = 0; i < 8; i++)
            range(1, "layer", at + i * 1000, at + i * 1000 + 900);
    expect(BOTTLENECK_SOURCE, NULL);
    expect_said("25.0/s");
    begin_anew();
    uint64_t seed = 1;
    for (int64_t at = 0; at < WINDOW_US; at += 20000)
        range((int32_t)unit_random(&seed, 3), "step", at, at + 1000);
    expect(BOTTLENECK_SOURCE, NULL);
    expect_said("50.0/s");
    begin_anew();
    for (int64_t at = 0; at < WINDOW_US; at += 200000)
        range(1, "step", at, at + 1000);
    expect(BOTTLENECK_UNKNOWN, NULL);
}

TEST(a_beat_that_follows_no_idle_wait_is_not_a_source)
{
    paced(1, "step", 0);
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        on_cpu(1, at, at + 5000);
        plain(LANE_CALLS, SLICE_CALL, 1, "cudaMemcpyAsync", 0, at + 5000, at + 9900);
    }
    expect(BOTTLENECK_UNKNOWN, NULL);
    expect_said("thread 1 is always on a CPU or in a CUDA call");
    begin_anew();
    paced(1, "step", 0);
    on_cpu(2, 0, WINDOW_US);
    expect(BOTTLENECK_UNKNOWN, NULL);
    expect_said("thread 2 is always");
    begin_anew();
    paced(1, "step", 0);
    for (int64_t at = 0; at < WINDOW_US; at += 5000)
        on_cpu(at % 10000 ? 2 : 1, at, at + 5000);
    expect(BOTTLENECK_UNKNOWN, NULL);
    expect_said("one core");
    begin_anew();
    paced(1, "step", 0);
    plain(LANE_STREAM, SLICE_KERNEL, 0, "gemm", 0, 0, WINDOW_US);
    find(SPAN_ALL);
    assert_int_not_equal(stages.bottleneck.kind, BOTTLENECK_SOURCE);
}

TEST(without_cpu_time_only_a_recorded_wait_shows_a_source)
{
    unrecord_cpu();
    paced(1, "step", 0);
    expect(BOTTLENECK_UNKNOWN, NULL);
    for (int64_t at = 0; at < WINDOW_US; at += 10000)
        plain(LANE_OS, SLICE_OS, 1, "poll", 0, at + 1100, at + 9900);
    expect(BOTTLENECK_SOURCE, NULL);
}

TEST(an_operator_that_rests_only_for_the_schedulers_recess_has_no_source)
{
    for (int64_t at = 0; at < WINDOW_US; at += 10000)
        named(SLICE_SPAN, at % 20000 ? 1 : 2, "GXF", "", "tick codelet: a", at, at + 5000);
    expect(BOTTLENECK_UNKNOWN, NULL);
    begin_anew();
    for (int64_t at = 0; at < WINDOW_US; at += 25000)
        named(SLICE_SPAN, at % 50000 ? 1 : 2, "GXF", "", "tick codelet: a", at, at + 20000);
    expect(BOTTLENECK_STAGE, "a");
}

TEST(a_paced_operator_has_its_own_rate_and_not_one_workers)
{
    for (int64_t at = 0; at < WINDOW_US; at += 25000)
        named(SLICE_SPAN, at % 50000 ? 1 : 2, "GXF", "", "tick codelet: a", at, at + 2000);
    expect(BOTTLENECK_SOURCE, NULL);
    assert_non_null(strstr(stages.bottleneck.sentence, "40.0/s"));
}

TEST(a_range_that_takes_up_the_slack_waits_and_one_of_fixed_length_works)
{
    for (int fixed = 0; fixed < 2; fixed++) {
        uint64_t seed = 1;
        begin_anew();
        for (int64_t at = 0; at < WINDOW_US;) {
            int64_t done = at + 2000 + unit_random(&seed, 3000);
            int64_t next = fixed ? done + 16000 : at + 20000;
            range(1, "infer", at, done);
            range(1, "read", done, at = next);
        }
        expect(fixed ? BOTTLENECK_STAGE : BOTTLENECK_SOURCE, fixed ? "read" : NULL);
    }
}

/* Thread 2 takes an item every 10 ms and sleeps on it, which lets thread 1 put the next. */
static void fill_a_queue(int64_t producer_cpu_us)
{
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        range(1, "produce", at + 100, at + 10100);
        on_cpu(1, at + 80, at + 100 + producer_cpu_us);
        range(2, "consume", at + 20, at + 9990);
        on_cpu(2, at - 30, at + 50);
    }
}

TEST(a_producer_that_waits_for_room_is_not_named)
{
    fill_a_queue(50);
    expect(BOTTLENECK_STAGE, "consume");
    begin_anew();
    fill_a_queue(7000);
    expect(BOTTLENECK_STAGE, "consume");
}

TEST(nor_is_it_where_cpu_time_was_not_recorded)
{
    unrecord_cpu();
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        range(1, "produce", at + 100, at + 10100);
        range(2, "consume", at + 20, at + 9900);
    }
    expect(BOTTLENECK_STAGE, "consume");
}

TEST(of_two_threads_in_step_the_one_that_never_sleeps_is_named)
{
    on_cpu(2, 0, WINDOW_US);
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        range(1, "produce", at + 3000, at + 13000);
        on_cpu(1, at + 3000, at + 10000);
        range(2, "consume", at, at + 9900);
    }
    expect(BOTTLENECK_STAGE, "consume");
}

TEST(a_producer_whose_consumer_has_no_ranges_is_not_named)
{
    on_cpu(2, 0, WINDOW_US);
    for (int64_t at = 0; at < WINDOW_US; at += 10000)
        range(1, "put", at, at + 9990);
    expect(BOTTLENECK_UNKNOWN, NULL);
    expect_said("thread 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_short_range_shows_its_long_kernel_and_is_blamed_for_the_wait),
        CASE(spare_time_is_not_believed_when_records_were_lost),
        CASE(a_range_around_the_program_and_one_that_waits_are_not_blamed),
        CASE(a_full_queue_is_waiting_and_the_element_after_it_is_blamed),
        CASE(of_two_full_threads_the_slower_is_blamed),
        CASE(a_muxer_that_waits_for_a_slow_camera_is_not_blamed),
        CASE(an_element_whose_threads_are_unseen_is_blamed_by_its_backlog),
        CASE(an_element_that_only_waits_for_room_is_not_named),
        CASE(a_funnel_that_waits_for_its_own_lock_is_not_named),
        CASE(idle_elements_do_not_show_a_source_that_was_not_recorded),
        CASE(a_muxers_range_waits_but_another_programs_may_work),
        CASE(a_beat_with_jitter_is_a_source_and_requests_at_random_are_not),
        CASE(a_beat_is_found_in_bursts_and_in_a_pool_but_not_in_a_few_calls),
        CASE(a_beat_that_follows_no_idle_wait_is_not_a_source),
        CASE(without_cpu_time_only_a_recorded_wait_shows_a_source),
        CASE(an_operator_that_rests_only_for_the_schedulers_recess_has_no_source),
        CASE(a_paced_operator_has_its_own_rate_and_not_one_workers),
        CASE(a_range_that_takes_up_the_slack_waits_and_one_of_fixed_length_works),
        CASE(a_producer_that_waits_for_room_is_not_named),
        CASE(nor_is_it_where_cpu_time_was_not_recorded),
        CASE(of_two_threads_in_step_the_one_that_never_sleeps_is_named),
        CASE(a_producer_whose_consumer_has_no_ranges_is_not_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
