/* A stage's name and its figures. */
#include "tests/unit/stage_fixture.h"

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
    trace->streams.items[0].name = trace_add_text(trace, "nvdsinfer_preprocess_uid=3");
    assert_string_equal(frameworks_stream(trace, 0, buffer, sizeof buffer), "nvinfer 3");
}

TEST(each_deepstream_domain_names_its_element)
{
    named(SLICE_RANGE, 1, "GstNvInferServer: UID=4", "", "convert_buf batch_num=1", 0, 100);
    named(SLICE_RANGE, 1, "GstNvDsPreProcess: UID=5", "", "convert_buf batch_num=1", 200, 400);
    find(SPAN_ALL);
    assert_int_equal(stage("nvinferserver 4 convert_buf")->self_ns, 100 * US_NS);
    assert_int_equal(stage("nvdspreprocess 5 convert_buf")->self_ns, 200 * US_NS);
    assert_int_equal(frameworks_of(trace, 0), FRAMEWORK_DEEPSTREAM);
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
    const struct CMUnitTest tests[] = {
        CASE(what_was_not_recorded_is_unknown),
        CASE(coarse_cpu_bins_say_nothing_of_a_short_range),
        CASE(a_ranges_cpu_time_leaves_out_its_children),
        CASE(percentiles_and_the_slowest_come_from_whole_instances),
        CASE(frameworks_name_fold_and_drop_their_ranges),
        CASE(each_deepstream_domain_names_its_element),
        CASE(a_million_batch_numbers_are_one_stage_and_one_name),
        CASE(wall_and_self_agree_with_brute_force_in_any_span),
        CASE(slices_that_do_not_nest_still_give_sane_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
