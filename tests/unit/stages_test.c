/* Stage figures and the bottleneck, on traces whose every time is known. Times are microseconds. */
#include <stdio.h>
#include <string.h>

#include "model/analysis/stages/stages.h"
#include "model/analysis/verdict/analysis.h"
#include "model/naming/frameworks.h"
#include "model/naming/names.h"
#include "tests/support/unit.h"

enum {
    WINDOW_US = 1000000
};

static struct trace *trace;
static struct stages stages;

static int set_up(void **state)
{
    (void)state;
    trace = trace_open();
    trace->window = (struct span){0, WINDOW_US * US_NS};
    trace_add_process(trace, 100);
    trace_add_gpu(trace, 0);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        trace->processes.items[0].covered[source] = trace->window;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    stages_release(&stages);
    trace_close(trace);
    return 0;
}

static struct slice put(enum lane_kind kind, int32_t tid, struct label label, uint32_t arg,
                        int64_t from_us, int64_t to_us)
{
    uint32_t owner =
        kind == LANE_STREAM ? trace_stream(trace, 0, 1, 7) : trace_thread(trace, 0, tid);
    if (kind == LANE_STREAM)
        trace->streams.items[owner].gpu = 0;
    struct slice slice = {from_us * US_NS, to_us * US_NS, trace_add_label(trace, &label), arg};
    assert_true(trace_add_slice(trace, trace_lane(trace, kind, owner), slice));
    return slice;
}

static struct slice named(enum slice_kind kind, int32_t tid, const char *domain,
                          const char *category, const char *name, int64_t from_us, int64_t to_us)
{
    struct label label = {.kind = (uint16_t)kind,
                          .domain = trace_add_text(trace, domain),
                          .category = trace_add_text(trace, category)};
    uint32_t arg = names_set(trace, &label, name);
    return put(kind == SLICE_SPAN ? LANE_SPANS : LANE_RANGES, tid, label, arg, from_us, to_us);
}

static void range(int32_t tid, const char *name, int64_t from_us, int64_t to_us)
{
    named(SLICE_RANGE, tid, "", "", name, from_us, to_us);
}

static void plain(enum lane_kind lane, enum slice_kind kind, int32_t tid, const char *name,
                  uint32_t arg, int64_t from_us, int64_t to_us)
{
    put(lane, tid, (struct label){.kind = (uint16_t)kind, .name = trace_add_text(trace, name)}, arg,
        from_us, to_us);
}

static void element(int32_t tid, const char *name, uint32_t cpu_us, int64_t from_us, int64_t to_us)
{
    plain(LANE_RANGES, SLICE_ELEMENT, tid, name, cpu_us, from_us, to_us);
}

static void turn(int32_t tid, const char *name, uint32_t cpu_us, int64_t from_us, int64_t to_us)
{
    struct label label = {.kind = SLICE_ELEMENT,
                          .name = trace_add_text(trace, name),
                          .category = trace_add_text(trace, "own thread")};
    put(LANE_RANGES, tid, label, cpu_us, from_us, to_us);
}

static void waits(int32_t tid, const char *name, int64_t from_us, int64_t to_us)
{
    plain(LANE_RANGES, SLICE_ELEMENT_WAIT, tid, name, 0, from_us, to_us);
}

static void launch(int32_t tid, int64_t at_us, int64_t length_us)
{
    static uint32_t correlation;
    plain(LANE_CALLS, SLICE_CALL, tid, "cudaLaunchKernel", ++correlation, at_us, at_us + 3);
    plain(LANE_CALLS, SLICE_CALL, tid, "cuLaunchKernel", correlation, at_us + 1, at_us + 2);
    plain(LANE_STREAM, SLICE_KERNEL, 0, "gemm", correlation, at_us + 5, at_us + 5 + length_us);
}

static void find(struct span span)
{
    stages_release(&stages);
    assert_true(trace_commit(trace));
    struct error error;
    struct analysis *analysis =
        analysis_open(trace, (struct analysis_options){.span = span}, &error);
    assert_true(analysis && stages_find(trace, span, analysis, &stages));
    analysis_close(analysis);
}

static const struct stage *stage(const char *name)
{
    for (size_t i = 0; i < stages.count; i++)
        if (strcmp(stages.items[i].name, name) == 0)
            return &stages.items[i];
    fail_msg("no stage is called %s", name);
    return stages.items;
}

static void expect(enum bottleneck_kind kind, const char *name)
{
    find(SPAN_ALL);
    if (stages.bottleneck.kind != kind)
        fail_msg("%s", stages.bottleneck.sentence);
    if (name)
        assert_string_equal(stages.items[stages.bottleneck.stage].name, name);
    else
        assert_int_equal(stages.bottleneck.stage, NO_ID);
}

static void expect_said(const char *words)
{
    if (!strstr(stages.bottleneck.sentence, words))
        fail_msg("%s", stages.bottleneck.sentence);
}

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

TEST(what_was_not_recorded_is_unknown)
{
    struct process *process = &trace->processes.items[0];
    process->covered[SOURCE_CPU] = process->covered[SOURCE_KERNELS] = (struct span){0, 0};
    for (int64_t at = 0; at < WINDOW_US; at += 10000)
        range(1, "step", at, at + 100);
    expect(BOTTLENECK_UNKNOWN, NULL);
    const struct stage *step = stage("step");
    assert_true(step->gpu_ns == STAGE_UNKNOWN && step->cpu_ns == STAGE_UNKNOWN &&
                step->off_cpu_ns == STAGE_UNKNOWN && step->latency_ns == STAGE_UNKNOWN);
}

TEST(coarse_cpu_bins_say_nothing_of_a_short_range)
{
    for (int64_t at = 0; at < WINDOW_US; at += 20000) {
        plain(LANE_CPU, SLICE_CPU_SAMPLED, 1, "", 10000, at, at + 20000);
        range(1, "sleeps", at, at + 10000);
    }
    find(SPAN_ALL);
    assert_true(stage("sleeps")->cpu_ns == STAGE_UNKNOWN);
}

TEST(a_ranges_cpu_time_leaves_out_its_children)
{
    for (int64_t at = 0; at < WINDOW_US; at += 100)
        plain(LANE_CPU, SLICE_CPU, 1, "", 0, at, at + 40);
    range(1, "outer", 10020, 20020);
    range(1, "inner", 10030, 10210);
    find(SPAN_ALL);
    assert_int_equal(stage("inner")->cpu_ns, 60 * US_NS);
    assert_int_equal(stage("inner")->off_cpu_ns, 120 * US_NS);
    assert_int_equal(stage("outer")->cpu_ns, 3940 * US_NS);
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

TEST(percentiles_and_the_slowest_come_from_whole_instances)
{
    for (int64_t i = 1; i <= 200; i++)
        range(1, "step", i * 1000, i * 1000 + i * 73 % 200 + 1);
    put(LANE_RANGES, 1,
        (struct label){.name = trace_add_text(trace, "step"), .flags = LABEL_CUT_START}, 0, 0, 1);
    find(SPAN_ALL);
    assert_int_equal(stage("step")->count, 201);
    assert_int_equal(stage("step")->median_ns, 100 * US_NS);
    assert_int_equal(stage("step")->p99_ns, 198 * US_NS);
    assert_int_equal(stage("step")->slowest.slice.start_ns, 63000 * US_NS);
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

static void on_cpu(int32_t tid, int64_t from_us, int64_t to_us)
{
    plain(LANE_CPU, SLICE_CPU, tid, "", 0, from_us, to_us);
}

static void unrecord_cpu(void)
{
    trace->processes.items[0].covered[SOURCE_CPU] = (struct span){0, 0};
}

static void begin_anew(void)
{
    tear_down(NULL);
    set_up(NULL);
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

TEST(frameworks_name_fold_and_drop_their_ranges)
{
    for (int64_t at = 0; at < WINDOW_US; at += 10000) {
        char name[64];
        snprintf(name, sizeof name, "queueInput batch_num=%d", (int)at);
        named(SLICE_RANGE, 1, "GstNvInfer: UID=2", "", name, at, at + 900);
        named(SLICE_RANGE, 1, "TensorRT", "", "ExecutionContext::enqueue", at + 100, at + 800);
        named(SLICE_RANGE, 1, "TensorRT", "", "conv1 + relu1", at + 200, at + 300);
        launch(1, at + 210, 400);
        snprintf(name, sizeof name, "buffer_process batch_num=%d", (int)at);
        named(SLICE_SPAN, 1, "GstNvInfer: UID=2", "", name, at, at + 5000);
        named(SLICE_SPAN, 2, "GXF", "", "tick codelet: resize", at, at + 2000);
        named(SLICE_RANGE, 2, "Holoscan", "resize", "compute", at + 10, at + 1990);
        named(SLICE_SPAN, 2, "GXF", "", "entity state update: resize", at + 2000, at + 2100);
        named(SLICE_RANGE, 2, "Holoscan", "show", "tick", at + 3000, at + 4000);
    }
    find(SPAN_ALL);
    assert_int_equal(stages.count, 5);
    assert_int_equal(stage("nvinfer 2 queueInput")->self_ns, 100 * 200 * US_NS);
    assert_int_equal(stage("ExecutionContext::enqueue")->self_ns, 100 * 700 * US_NS);
    assert_int_equal(stage("ExecutionContext::enqueue")->gpu_ns, 100 * 400 * US_NS);
    assert_int_equal(stage("nvinfer 2 buffer_process")->latency_ns, 5000 * US_NS);
    assert_int_equal(stage("resize")->count, 100);
    assert_int_equal(stage("show")->count, 100);
    assert_int_equal(stages.bottleneck.workers, 1);
    assert_int_equal(frameworks_of(trace, 0), FRAMEWORK_DEEPSTREAM);

    char buffer[64];
    assert_string_equal(frameworks_model(trace, stage("nvinfer 2 queueInput")->slowest.slice,
                                         buffer, sizeof buffer),
                        "nvinfer 2");
    trace->streams.items[0].name = trace_add_text(trace, "nvdsinfer_infer_uid=2");
    assert_string_equal(frameworks_stream(trace, 0, buffer, sizeof buffer), "nvinfer 2");
}

TEST(a_million_batch_numbers_are_one_stage_and_one_name)
{
    for (int64_t at = 0; at < WINDOW_US; at++) {
        char name[64];
        snprintf(name, sizeof name, "queueInput batch_num=%d", (int)at);
        named(SLICE_RANGE, 1, "GstNvInfer: UID=1", "", name, at, at + 1);
    }
    find(SPAN_ALL);
    assert_int_equal(stages.count, 1);
    assert_int_equal(stage("nvinfer 1 queueInput")->count, WINDOW_US);
    assert_in_range(trace_text_count(trace) + trace_label_count(trace), 1, 8);
}

static const char *const letters[] = {"a", "b", "c", "d"};

/* Adds random nested ranges, and sums them by brute force. Returns their length in the span. */
static int64_t grow(uint64_t *seed, struct span within, int depth, struct span span,
                    int64_t wall_us[], int64_t self_us[])
{
    int64_t total_us = 0;
    for (int64_t at = within.from_ns + 1; depth < 5;) {
        struct span own = {at, at + 1 + unit_random(seed, 40000U >> 2 * depth)};
        if (own.to_ns > within.to_ns)
            break;
        uint32_t name = unit_random(seed, COUNT_OF(letters));
        range(1, letters[name], own.from_ns, own.to_ns);
        int64_t length_us = span_length_ns(span_clip(own, span));
        int64_t nested_us = grow(seed, own, depth + 1, span, wall_us, self_us);
        wall_us[name] += length_us;
        self_us[name] += length_us - nested_us;
        total_us += length_us;
        at = own.to_ns + unit_random(seed, 2) * unit_random(seed, 500);
    }
    return total_us;
}

TEST(wall_and_self_agree_with_brute_force_in_any_span)
{
    for (uint64_t round = 1; round <= 10; round++) {
        uint64_t seed = round;
        int64_t wall_us[4] = {0}, self_us[4] = {0};
        struct span span = {unit_random(&seed, 400000), 600000 + unit_random(&seed, 400000)};
        grow(&seed, (struct span){0, WINDOW_US}, 0, span, wall_us, self_us);
        find((struct span){span.from_ns * US_NS, span.to_ns * US_NS});
        for (size_t i = 0; i < COUNT_OF(letters); i++) {
            assert_int_equal(stage(letters[i])->wall_ns, wall_us[i] * US_NS);
            assert_int_equal(stage(letters[i])->self_ns, self_us[i] * US_NS);
        }
        begin_anew();
    }
}

TEST(slices_that_do_not_nest_still_give_sane_figures)
{
    static const enum slice_kind kinds[] = {SLICE_RANGE, SLICE_SPAN,    SLICE_ELEMENT,
                                            SLICE_PROBE, SLICE_TRANSIT, SLICE_ELEMENT_WAIT};
    for (uint64_t round = 1; round <= 200; round++) {
        uint64_t seed = round;
        trace->origin = round % 2 ? ORIGIN_DSTOP : ORIGIN_NSYS;
        for (uint32_t left = unit_random(&seed, round % 3 ? 60 : 600); left > 0; left--) {
            int64_t at = unit_random(&seed, WINDOW_US), to = at + unit_random(&seed, 300000);
            int32_t tid = (int32_t)unit_random(&seed, 3);
            const char *name = letters[unit_random(&seed, COUNT_OF(letters))];
            uint32_t kind = unit_random(&seed, COUNT_OF(kinds) + 1);
            if (kind == COUNT_OF(kinds))
                turn(tid, name, unit_random(&seed, 400000), at, to);
            else
                plain(LANE_RANGES, kinds[kind], tid, name, unit_random(&seed, 400000), at, to);
        }
        find(SPAN_ALL);
        for (const struct stage *each = stages.items; each != stages.items + stages.count; each++) {
            assert_in_range(each->self_ns, 0, each->wall_ns);
            assert_true(each->cpu_ns <= each->self_ns && each->median_ns <= each->p99_ns);
        }
        assert_true(strlen(stages.bottleneck.sentence) > 0);
        assert_true(stages.bottleneck.kind != BOTTLENECK_STAGE ||
                    stages.bottleneck.stage < stages.count);
        begin_anew();
    }
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(a_short_range_shows_its_long_kernel_and_is_blamed_for_the_wait),
        CASE(what_was_not_recorded_is_unknown),
        CASE(coarse_cpu_bins_say_nothing_of_a_short_range),
        CASE(a_ranges_cpu_time_leaves_out_its_children),
        CASE(spare_time_is_not_believed_when_records_were_lost),
        CASE(percentiles_and_the_slowest_come_from_whole_instances),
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
        CASE(a_range_that_takes_up_the_slack_waits_and_one_of_fixed_length_works),
        CASE(a_producer_that_waits_for_room_is_not_named),
        CASE(nor_is_it_where_cpu_time_was_not_recorded),
        CASE(of_two_threads_in_step_the_one_that_never_sleeps_is_named),
        CASE(a_producer_whose_consumer_has_no_ranges_is_not_named),
        CASE(start_up_warm_up_and_tear_down_dilute_nothing_and_are_not_named),
        CASE(a_stall_at_the_edge_of_a_late_attach_is_not_start_up),
        CASE(rates_are_of_the_time_in_which_both_models_run),
        CASE(a_loop_that_runs_ahead_of_the_gpu_has_the_gpus_rate),
        CASE(ranges_that_end_before_the_gpu_works_are_not_named),
        CASE(frameworks_name_fold_and_drop_their_ranges),
        CASE(a_million_batch_numbers_are_one_stage_and_one_name),
        CASE(wall_and_self_agree_with_brute_force_in_any_span),
        CASE(slices_that_do_not_nest_still_give_sane_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
