/* Start-up and tear-down are left out of rates and findings. */
#include "tests/unit/stage_fixture.h"

/* 100 a second, of which the first 90% is the stage. */
static void loop(int32_t tid, const char *name, int64_t from_us, int64_t to_us)
{
    for (int64_t at = from_us; at < to_us; at += 10000)
        range(tid, name, at, at + 9000);
}

static void expect_steady(const char *name)
{
    expect(BOTTLENECK_STAGE, name);
    assert_float_equal(stage(name)->rate_hz, 100, 1);
    assert_float_equal(stage(name)->load, 0.9, 0.01);
}

TEST(start_up_warm_up_and_tear_down_dilute_nothing_and_are_not_named)
{
    trace->origin = ORIGIN_NSYS;
    for (int64_t at = 0; at < 500000; at += 5000)
        range(1, "load layer", at, at + 5000);
    range(1, "step", 500000, 650000);
    loop(1, "step", 650000, 900000);
    for (int64_t at = 900000; at < 950000; at += 500)
        range(1, "free layer", at, at + 500);
    expect_steady("step");
    assert_int_equal(stage("step")->count, 26);
    assert_int_equal(stage("load layer")->wall_ns, 500000 * US_NS);
    assert_true(stage("load layer")->rate_hz == 0);
    assert_non_null(strstr(stages.bottleneck.evidence, "650 ms to 890 ms"));
}

TEST(a_stall_at_the_edge_of_a_late_attach_is_not_start_up)
{
    loop(1, "step", 250000, 750000);
    find(SPAN_ALL);
    assert_true(stage("step")->rate_hz == 50);
    trace->processes.items[0].life = trace->window;
    expect_steady("step");
}

TEST(rates_are_of_the_time_in_which_both_models_run)
{
    trace->origin = ORIGIN_NSYS;
    loop(1, "longer", 100000, 900000);
    loop(2, "shorter", 200000, 700000);
    find(SPAN_ALL);
    assert_float_equal(stage("longer")->rate_hz, 100, 1);
    assert_float_equal(stage("shorter")->rate_hz, 100, 1);
}

TEST(a_loop_that_runs_ahead_of_the_gpu_has_the_gpus_rate)
{
    trace->origin = ORIGIN_NSYS;
    for (uint32_t i = 0; i < 50; i++) {
        range(1, "infer", 100000 + i * 100, 100090 + i * 100);
        plain(LANE_CALLS, SLICE_CALL, 1, "cudaLaunchKernel", i * 1000 + 1, 100010 + i * 100,
              100020 + i * 100);
        plain(LANE_STREAM, SLICE_KERNEL, 0, "gemm", i * 1000 + 1, 100050 + i * 10000,
              110050 + i * 10000);
    }
    expect(BOTTLENECK_STAGE, "infer");
    assert_float_equal(stage("infer")->rate_hz, 100, 1);
    assert_int_equal(stage("infer")->gpu_ns, 500000 * US_NS);
}

TEST(ranges_that_end_before_the_gpu_works_are_not_named)
{
    trace->origin = ORIGIN_NSYS;
    loop(1, "load layer", 0, 500000);
    for (int64_t at = 600000; at < WINDOW_US; at += 10000)
        launch(1, at, 5000);
    expect(BOTTLENECK_UNKNOWN, NULL);
    expect_said("end before");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(start_up_warm_up_and_tear_down_dilute_nothing_and_are_not_named),
        CASE(a_stall_at_the_edge_of_a_late_attach_is_not_start_up),
        CASE(rates_are_of_the_time_in_which_both_models_run),
        CASE(a_loop_that_runs_ahead_of_the_gpu_has_the_gpus_rate),
        CASE(ranges_that_end_before_the_gpu_works_are_not_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
