/* What the analysis makes of the hardware counters. */
#include "tests/unit/hardware_fixture.h"

static void add_sample(struct trace *trace, enum counter counter, struct span span, double share)
{
    add(trace, trace_lane(trace, LANE_METER, hardware_add_counter(trace, 0, counter)),
        (struct label){.kind = share < 0 ? SLICE_SAMPLES_LOST : SLICE_SAMPLE}, span,
        share < 0 ? 999 : (uint32_t)lround(share * COUNTER_FULL_SCALE));
}

/* A negative share leaves its counter out. */
static void add_steady(struct trace *trace, struct span span, struct counter_shares shares)
{
    for (int64_t at_ns = span.from_ns; at_ns < span.to_ns; at_ns += SAMPLE_NS)
        for (enum counter counter = 0; counter < COUNTERS; counter++)
            if (shares.of[counter] >= 0)
                add_sample(trace, counter, (struct span){at_ns, at_ns + SAMPLE_NS},
                           shares.of[counter]);
}

/* Samples the trace's kernels as a GPU would. Those named "heavy" ask for `heavy`, and others for
 * `light`; memory gives no more than 0.9. */
static void sample_kernels(struct trace *trace, struct counter_shares heavy,
                           struct counter_shares light)
{
    assert_true(trace_commit(trace));
    for (int64_t at_ns = trace->window.from_ns; at_ns < trace->window.to_ns; at_ns += SAMPLE_NS) {
        struct span sample = {at_ns, at_ns + SAMPLE_NS};
        struct counter_shares sum = {{0}};
        for (size_t s = 0; s < trace->streams.count; s++) {
            uint32_t lane = trace->streams.items[s].lane;
            const struct row *row = lane == NO_ID ? NULL : trace->lanes.items[lane].rows.items[0];
            for (size_t i = row ? row_open_from(row, at_ns) : 0;
                 row && i < row_starting_from(row, sample.to_ns); i++) {
                struct slice work = row_slice(row, i);
                bool is_heavy =
                    strcmp(trace_text(trace, trace_label(trace, work.label)->name), "heavy") == 0;
                for (enum counter counter = 0; counter < COUNTERS; counter++)
                    sum.of[counter] += (is_heavy ? heavy : light).of[counter] *
                                       (double)span_length_ns(span_clip(sample, slice_span(work))) /
                                       SAMPLE_NS;
            }
        }
        for (enum counter counter = 0; counter < COUNTERS; counter++)
            add_sample(trace, counter, sample,
                       fmin(sum.of[counter], counter == COUNTER_DRAM ? 0.9 : 1));
    }
}

TEST(lost_samples_and_an_engines_slices_are_no_readings)
{
    struct trace *trace = open_trace(0, 1000);
    struct board_reading reading;
    add_sample(trace, COUNTER_DRAM, in_us(0, 100), 0.2);
    add_sample(trace, COUNTER_DRAM, in_us(100, 500), -1);
    add_sample(trace, COUNTER_DRAM, in_us(700, 1000), 0.6);
    add_turn(trace, 55, 1, in_us(0, 1000));
    assert_true(trace_commit(trace));
    struct counter_shares shares = counter_means_over(trace, 0, SPAN_ALL);
    assert_near(shares.of[COUNTER_DRAM], 0.5, 1e-6);
    assert_true(shares.of[COUNTER_SM_ACTIVE] < 0);
    assert_true(counter_means_over(trace, 0, in_us(100, 700)).of[COUNTER_DRAM] < 0);
    assert_true(counter_means_over(trace, 1, SPAN_ALL).of[COUNTER_DRAM] < 0);
    assert_true(board_read(trace, board_meter(trace, "gpu.dram"), SPAN_ALL, &reading));
    assert_near(reading.mean, 50, 1e-6);
    assert_near(reading.most, 60, 1e-6);
    assert_false(board_read(trace, board_meter(trace, HARDWARE_RESIDENCY), SPAN_ALL, &reading));
    trace_close(trace);
}

static enum attribution attribute(struct trace *trace, uint32_t stream, struct span span,
                                  struct counter_shares *shares)
{
    return counter_means_of_kernel(trace, stream, (struct slice){span.from_ns, span.to_ns, 0, 0},
                                   shares);
}

TEST(a_kernel_gets_only_the_samples_that_are_its_own)
{
    struct trace *trace = open_trace(1, 3000);
    struct counter_shares shares;
    add_kernel(trace, 0, "heavy", in_us(50, 450));
    add_kernel(trace, 0, "light", in_us(450, 560));
    add_kernel(trace, 0, "heavy", in_us(1000, 2000));
    add_kernel(trace, 1, "light", in_us(1500, 1510));
    sample_kernels(trace, (struct counter_shares){{1, 1, 0, 0.8}},
                   (struct counter_shares){{0.1, 0, 0, 0}});
    add_kernel(trace, 0, "heavy", in_us(3000, 4000));
    assert_true(trace_commit(trace));
    assert_int_equal(attribute(trace, 0, in_us(50, 450), &shares), ATTRIBUTED);
    assert_near(shares.of[COUNTER_DRAM], 0.8, 1e-6);
    assert_int_equal(attribute(trace, 0, in_us(450, 560), &shares), ATTRIBUTION_SHORT);
    assert_int_equal(attribute(trace, 0, in_us(1000, 2000), &shares), ATTRIBUTION_SHARED);
    assert_int_equal(attribute(trace, 0, in_us(3000, 4000), &shares), ATTRIBUTION_UNSAMPLED);
    trace_close(trace);
}

TEST(the_full_resource_is_named)
{
    static const struct {
        struct counter_shares shares;
        enum gpu_bound bound;
        const char *words;
    } cases[] = {
        {{{0.93, 0.4, 0, 0.84}}, BOUND_MEMORY, "bound by memory (84%"},
        {{{0.96, 0.3, 0.3, 0.5}}, BOUND_SMS, "bound by its SMs (96%"},
        {{{0.99, 0.2, 0.8, 0.3}}, BOUND_TENSOR, "bound by its tensor cores (80%"},
        {{{0.2, 0.1, 0, 0.1}}, BOUND_NONE, "busy 100%, but only 20% of its SMs are active"},
        {{{0.7, 0.1, 0, 0.3}}, BOUND_NONE, NULL},
        {{{0.7, 0.1, 0, UNMEASURED}}, BOUND_UNKNOWN, NULL},
        {{{0.93, 0.4, 0, UNMEASURED}}, BOUND_UNKNOWN, "the GPU is full (93% of its SMs active)"},
        {{{0.93, 0.4, UNMEASURED, 0.3}}, BOUND_UNKNOWN, "the GPU is full (93% of its SMs active)"},
        {{{0.99, 0.2, 0.8, UNMEASURED}}, BOUND_TENSOR, "bound by its tensor cores (80%"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trace *trace = open_trace(1, 20000);
        for (int64_t at = 0; at < 20000; at += 1000)
            add_kernel(trace, 0, "k", in_us(at, at + 1000));
        add_steady(trace, trace->window, cases[i].shares);
        struct analysis *analysis = analyse(trace);
        assert_int_equal(analysis->gpus.items[0].counters.bound, cases[i].bound);
        if (cases[i].words)
            assert_says(analysis->sentence, cases[i].words);
        else
            assert_null(strstr(analysis->sentence, "the GPU is"));
        finish(analysis, trace);
    }
}

/* As on JetPack 6, which has no counter for the memory's bandwidth. */
TEST(full_sms_may_wait_for_memory_that_was_not_sampled)
{
    struct trace *trace = open_trace(1, 20000);
    for (int64_t at = 0; at < 20000; at += 1000)
        add_kernel(trace, 0, "k", in_us(at, at + 1000));
    add_steady(trace, trace->window, (struct counter_shares){{0.93, 0.4, 0, UNMEASURED}});
    struct analysis *analysis = analyse(trace);
    assert_int_equal(analysis->gpus.items[0].counters.bound_while_busy, BOUND_UNKNOWN);
    assert_says(analysis->gpus.items[0].counters_advice, "wait for memory is not known");
    finish(analysis, trace);
}

/* One model has a long kernel, and the other many short ones of two names. */
TEST(models_and_kernels_get_their_own_figures_or_none)
{
    const struct counter_shares heavy = {{1, 0.5, 0, 0.8}}, light = {{0.25, 0.1, 0.2, 0.05}};
    for (uint64_t round = 1; round <= 20; round++) {
        uint64_t seed = round;
        struct trace *trace = open_trace(1, 60000);
        for (int64_t frame = 0; frame < 60000; frame += 5000) {
            int64_t at = frame + unit_random(&seed, 300), end = at + 700 + unit_random(&seed, 600);
            add_kernel(trace, 0, "heavy", in_us(at, end));
            for (int64_t k = 0; k < 40; k++)
                add_kernel(trace, 1, k % 2 ? "odd" : "even",
                           in_us(end + 30 * k, end + 30 * k + 20));
        }
        sample_kernels(trace, heavy, light);
        struct analysis *analysis = analyse(trace);
        const struct gpu_result *gpu = analysis->gpus.items;
        assert_int_equal(gpu->models.count, 2);
        for (enum counter counter = 0; counter < COUNTERS; counter++) {
            for (const struct model *model = gpu->models.items; model < gpu->models.items + 2;
                 model++)
                assert_near(model->counters.shares.of[counter],
                            (model->streams.items[0] == 0 ? heavy : light).of[counter], 0.005);
            assert_near(kernel_named(trace, gpu, "heavy")->counters.shares.of[counter],
                        heavy.of[counter], 0.005);
            assert_near(gpu->counters.while_busy.of[counter] * gpu->use.busy_share,
                        gpu->counters.mean.of[counter], 0.005);
        }
        assert_int_equal(kernel_named(trace, gpu, "odd")->counters.sampled_ns, 0);
        assert_null(warning_of(analysis, "untraced-activity"));
        finish(analysis, trace);
    }
}

TEST(counters_of_work_that_was_not_recorded_are_no_ones)
{
    struct trace *trace = open_trace(1, 40000);
    for (int64_t at = 0; at < 40000; at += 4000)
        add_kernel(trace, 0, "k", in_us(at, at + 1000));
    add_steady(trace, trace->window, (struct counter_shares){{0.9, 0.5, 0, 0.8}});
    struct analysis *analysis = analyse(trace);
    const struct gpu_result *gpu = analysis->gpus.items;
    assert_non_null(warning_of(analysis, "untraced-activity"));
    assert_int_equal(gpu->counters.bound, BOUND_MEMORY);
    assert_int_equal(gpu->models.items[0].counters.sampled_ns, 0);
    assert_true(gpu->counters.while_busy.of[COUNTER_DRAM] < 0);
    finish(analysis, trace);
}

TEST(counters_need_no_kernels_and_say_when_they_are_of_a_part)
{
    struct trace *trace = open_trace(0, 10000);
    add_steady(trace, in_us(0, 4000), (struct counter_shares){{0.9, 0.5, 0, 0.8}});
    struct analysis *analysis = analyse(trace);
    assert_int_equal(analysis->gpus.count, 0);
    assert_int_equal(analysis->unseen_gpus.count, 1);
    assert_int_equal(analysis->unseen_gpus.items[0].counters.sampled_ns, 4 * MS_NS);
    assert_says(analysis->sentence, "where sampled, the GPU is bound by memory (80%");
    finish(analysis, trace);
}

/* Two models whose grids each reach a quarter of the SMs, in one thread that waits for each, or
 * else in two. */
static struct trace *play_pair(bool side_by_side)
{
    struct sim sim;
    struct cast cast;
    sim_open(&sim, 2, 0);
    shapes_begin(&cast, &sim);
    for (int frame = 0; frame < 40; frame++) {
        uint32_t thread = cast.threads[side_by_side ? frame % 2 : 0];
        sim_push(&sim, thread, frame % 2 ? "detect" : "classify", -1);
        sim_launch(&sim, thread, cast.streams[frame % 2], 6, 400, SIM_SMALL_GRID);
        sim_wait(&sim, thread, "cudaStreamSynchronize", cast.streams[frame % 2]);
        sim_pop(&sim, thread);
    }
    return sim_finish(&sim);
}

static double speedup_of(const struct analysis *analysis, const char *id)
{
    const struct gpu_result *gpu = analysis->gpus.items;
    for (size_t i = 0; i < gpu->changes.count; i++)
        if (strcmp(gpu->changes.items[i].id, id) == 0)
            return gpu->changes.items[i].speedup;
    return UNMEASURED;
}

TEST(the_replay_shares_the_memorys_bandwidth)
{
    static const struct {
        double memory, speedup, gain;
    } cases[] = {{UNMEASURED, 2, 2}, {0.1, 2, 2}, {0.88, 1, 1}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        bool side_by_side = i % 2;
        struct counter_shares asked = {{0.25, 0.1, 0, cases[i / 2].memory}};
        struct trace *trace = play_pair(side_by_side);
        if (cases[i / 2].memory >= 0)
            sample_kernels(trace, asked, asked);
        struct analysis *analysis = analyse(trace);
        const char *advice = analysis->gpus.items[0].counters_advice;
        if (side_by_side)
            assert_near(analysis->gpus.items[0].gain, cases[i / 2].gain, 0.12);
        else
            assert_near(speedup_of(analysis, "launch-together"), cases[i / 2].speedup, 0.12);
        assert_int_equal(advice && strstr(advice, "--counters"), cases[i / 2].memory < 0);
        finish(analysis, trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_samples_and_an_engines_slices_are_no_readings),
        cmocka_unit_test(a_kernel_gets_only_the_samples_that_are_its_own),
        cmocka_unit_test(the_full_resource_is_named),
        cmocka_unit_test(full_sms_may_wait_for_memory_that_was_not_sampled),
        cmocka_unit_test(models_and_kernels_get_their_own_figures_or_none),
        cmocka_unit_test(counters_of_work_that_was_not_recorded_are_no_ones),
        cmocka_unit_test(counters_need_no_kernels_and_say_when_they_are_of_a_part),
        cmocka_unit_test(the_replay_shares_the_memorys_bandwidth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
