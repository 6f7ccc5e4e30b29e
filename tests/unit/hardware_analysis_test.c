/* What the analysis makes of counters, residency and engines' jobs. The traces are made up, so each
 * right answer follows from how its trace is built. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/stages/stages.h"
#include "model/analysis/summary/board.h"
#include "model/analysis/summary/top.h"
#include "model/analysis/work/counter_means.h"
#include "model/analysis/work/preemption.h"
#include "tests/support/shapes.h"
#include "tests/support/unit.h"

#define SAMPLE_NS (100 * US_NS)
#define assert_near(value, wanted, slack) assert_float_equal((value), (wanted), (slack))
#define assert_says(text, part) assert_non_null(strstr((text), (part)))

static void add(struct trace *trace, uint32_t lane, struct label label, struct span span,
                uint32_t arg)
{
    assert_true(trace_add_slice(
        trace, lane,
        (struct slice){span.from_ns, span.to_ns, trace_add_label(trace, &label), arg}));
}

static struct span in_us(int64_t from_us, int64_t to_us)
{
    return (struct span){from_us * US_NS, to_us * US_NS};
}

/* One GPU of 16 SMs, and processes 100, 101 and so on, each with two streams. */
static struct trace *open_trace(uint32_t processes, int64_t length_us)
{
    struct trace *trace = trace_open();
    trace->window = in_us(0, length_us);
    uint32_t gpu = trace_add_gpu(trace, 0);
    trace->gpus.items[gpu].sm_count = 16;
    for (uint32_t id = 0; id < processes; id++) {
        trace_add_process(trace, 100 + (int32_t)id);
        trace->processes.items[id].covered[SOURCE_KERNELS] = trace->window;
        for (uint32_t number = 13; number < 15; number++) {
            uint32_t stream = trace_stream(trace, id, 1, number);
            trace->streams.items[stream].gpu = gpu;
            trace->streams.items[stream].kind = STREAM_NON_BLOCKING;
        }
    }
    return trace;
}

static void add_kernel(struct trace *trace, uint32_t stream, const char *name, struct span span)
{
    add(trace, trace_lane(trace, LANE_STREAM, stream),
        (struct label){.kind = SLICE_KERNEL, .name = trace_add_text(trace, name)}, span, 0);
}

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

static uint32_t engine_lane(struct trace *trace, const char *key, const char *name)
{
    uint32_t meter = board_meter(trace, key);
    return meter == NO_ID ? hardware_add_engine(trace, key, name) : trace->meters.items[meter].lane;
}

static uint32_t residency(struct trace *trace)
{
    return engine_lane(trace, HARDWARE_RESIDENCY, "held by");
}

static void add_turn(struct trace *trace, uint32_t pid, uint32_t context, struct span span)
{
    add(trace, residency(trace),
        (struct label){.kind = SLICE_RESIDENT,
                       .name = trace_add_text(trace, pid >= 200 ? "other" : "app"),
                       .event = context},
        span, pid);
}

static void add_loss(struct trace *trace, uint32_t lane, struct span span)
{
    add(trace, lane, (struct label){.kind = SLICE_ENGINE_LOST}, span, 7);
}

static struct analysis *analyse(struct trace *trace)
{
    struct error error;
    assert_true(trace_commit(trace));
    struct analysis *analysis =
        analysis_open(trace, (struct analysis_options){.span = {TIME_MIN, TIME_MAX}}, &error);
    assert_non_null(analysis);
    return analysis;
}

static void finish(struct analysis *analysis, struct trace *trace)
{
    analysis_close(analysis);
    trace_close(trace);
}

static const char *warning_of(const struct analysis *analysis, const char *id)
{
    const char *text = NULL;
    for (size_t i = 0; i < analysis->warnings.count; i++) {
        if (strcmp(analysis->warnings.items[i].id, id) != 0)
            continue;
        assert_null(text);
        text = analysis->warnings.items[i].text;
    }
    return text;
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

static const struct kernel_figures *kernel_named(const struct trace *trace,
                                                 const struct gpu_result *gpu, const char *name)
{
    for (size_t i = 0; i < gpu->use.kernels.count; i++)
        if (strcmp(trace_text(trace, gpu->use.kernels.items[i].name), name) == 0)
            return &gpu->use.kernels.items[i];
    abort();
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

/* Turns of 1 ms with switches of 0.1 ms: one of the first process, then one of the second. */
static void take_turns(struct trace *trace, uint32_t first, uint32_t second)
{
    for (int64_t at = 0; (at + 2200) * US_NS <= trace->window.to_ns; at += 2200) {
        add_turn(trace, first, 1, in_us(at, at + 1000));
        add_turn(trace, second, 2, in_us(at + 1100, at + 2100));
    }
}

/* Each is open for 2.7 ms, of which 1.5 ms are its own. */
static void add_sliced_kernels(struct trace *trace, uint32_t stream, int64_t from_us)
{
    for (int64_t at = from_us; (at + 2700) * US_NS <= trace->window.to_ns; at += 4400) {
        add_kernel(trace, stream, "long", in_us(at, at + 2700));
        add_kernel(trace, stream, "short", in_us(at + 2700, at + 3100));
    }
}

TEST(time_slicing_is_measured_and_kernels_leave_out_others_turns)
{
    struct trace *trace = open_trace(2, 88000);
    struct top top;
    take_turns(trace, 100, 101);
    add_sliced_kernels(trace, 0, 0);
    add_sliced_kernels(trace, 2, 1100);
    struct analysis *analysis = analyse(trace);
    const struct gpu_result *gpu = analysis->gpus.items;
    const struct slicing *slicing = &analysis->slicing;
    assert_int_equal(slicing->switches, 79);
    assert_int_equal(slicing->turn_ns, MS_NS);
    assert_int_equal(slicing->switch_ns, 100 * US_NS);
    assert_near(slicing->switching_share, 7.9 / 88, 1e-6);
    assert_near(slicing->holders.items[1].share, 40.0 / 88, 1e-6);
    assert_int_equal(gpu->verdict, VERDICT_TIME_SLICED);
    assert_int_equal(gpu->parallel_ns, 0);
    assert_says(gpu->causes.items[0].evidence,
                "898 times a second, after turns of typically 1.00 ms");
    assert_int_equal(kernel_named(trace, gpu, "long")->median_ns, 1500 * US_NS);
    assert_int_equal(kernel_named(trace, gpu, "long")->preempted_ns, 20 * 1200 * US_NS);
    assert_int_equal(kernel_named(trace, gpu, "short")->preempted_ns, 0);
    assert_int_equal(gpu->models.items[0].frame_gpu_ns, 1900 * US_NS);
    assert_int_equal(gpu->kernel_sum_ns, 40 * 3100 * US_NS);
    assert_null(warning_of(analysis, "untraced-gpu-user"));
    assert_true(top_find(trace, SPAN_ALL, &top));
    top_sort(&top, TOP_TOTAL);
    assert_int_equal(top.entries.items[0].figures[TOP_MAX], 1500 * US_NS);
    assert_int_equal(top.entries.items[0].figures[TOP_TOTAL], 40 * 1500 * US_NS);
    top_release(&top);
    finish(analysis, trace);
}

/* Against a count of each microsecond. */
TEST(a_kernel_loses_exactly_the_time_that_is_not_its_contexts)
{
    for (uint64_t round = 1; round <= 200; round++) {
        uint64_t seed = round;
        struct trace *trace = open_trace(1, 4000);
        bool own[4400] = {false};
        int64_t starts[100], count = 0;
        uint32_t holder = 0;
        for (int64_t at = 0; at < 4000; holder = (holder + 1 + unit_random(&seed, 2)) % 3) {
            int64_t end = at + 50 + unit_random(&seed, 300);
            add_turn(trace, holder == 2 ? 200 : 100, holder, in_us(at, end));
            if (holder == 0)
                starts[count++] = at;
            for (; at < end; at++)
                own[at] = holder == 0;
            at += unit_random(&seed, 40);
        }
        assert_true(trace_commit(trace));
        int64_t from = starts[unit_random(&seed, (uint32_t)(count + 1) / 2)] + 10;
        int64_t to = starts[count - 1] + 20, away = 0;
        for (int64_t at = from; at < to; at++)
            away += !own[at];
        struct preemption found = preemption_of(trace, residency(trace), 0, in_us(from, to));
        assert_true(found.known);
        assert_int_equal(found.away_ns, away * US_NS);
        trace_close(trace);
    }
}

TEST(lost_turns_and_turns_of_others_alone_change_no_length)
{
    struct trace *trace = open_trace(1, 22000);
    take_turns(trace, 100, 200);
    add_loss(trace, residency(trace), in_us(500, 11000));
    assert_true(trace_commit(trace));
    assert_false(preemption_of(trace, residency(trace), 0, in_us(0, 2700)).known);
    assert_int_equal(preemption_of(trace, residency(trace), 0, in_us(12200, 13000)).away_ns, 0);
    struct preemption found = preemption_of(trace, residency(trace), 0, in_us(11000, 13700));
    assert_int_equal(found.away_ns, 1200 * US_NS);
    assert_int_equal(found.untraced_ns, MS_NS);
    struct analysis *analysis = analyse(trace);
    assert_int_equal(analysis->slicing.known_ns, 11500 * US_NS);
    assert_int_equal(analysis->slicing.switches, 9);
    assert_int_equal(analysis->slicing.holders.items[0].held_ns, 5500 * US_NS);
    finish(analysis, trace);
}

TEST(residency_settles_whether_another_process_used_the_gpu)
{
    enum {
        OUTSIDER,
        ONLY_OURS,
        NO_TURNS,
        CASES
    };
    for (int which = 0; which < CASES; which++) {
        struct trace *trace = open_trace(2, 44000);
        residency(trace);
        if (which != NO_TURNS)
            take_turns(trace, 100, which == OUTSIDER ? 200 : 101);
        add_sliced_kernels(trace, 0, 0);
        trace_add_note(trace, NOTE_WARNING, "untraced-gpu-user", NO_ID, "also open");
        struct analysis *analysis = analyse(trace);
        const char *text = warning_of(analysis, "untraced-gpu-user");
        if (which == ONLY_OURS)
            assert_null(text);
        else
            assert_says(text, which == OUTSIDER ? "other (200) for 45% of the time" : "also open");
        finish(analysis, trace);
    }
}

TEST(residency_alone_names_the_holders_and_is_no_work)
{
    struct trace *trace = open_trace(1, 44000);
    trace->processes.items[0].covered[SOURCE_KERNELS] = (struct span){0};
    take_turns(trace, 100, 200);
    struct analysis *analysis = analyse(trace);
    assert_int_equal(analysis->verdict, VERDICT_UNKNOWN);
    assert_int_equal(analysis->gpus.count, 0);
    assert_says(analysis->sentence, "app (100) for 45%, other (200) for 45% of the time");
    finish(analysis, trace);
}

/* The GPU has each process's kernels for half of the time, so each would run twice as fast alone.
 */
TEST(a_turn_that_is_stored_in_parts_is_one)
{
    struct trace *trace = open_trace(0, 800000);
    for (int64_t at_us = 0; at_us < 750000; at_us += 250000)
        add_turn(trace, 200, 1, in_us(at_us, at_us + 250000));
    add_turn(trace, 201, 2, in_us(750100, 800000));
    struct analysis *analysis = analyse(trace);
    assert_int_equal(analysis->slicing.switches, 1);
    assert_int_equal(analysis->slicing.holders.items[0].turns, 1);
    assert_int_equal(analysis->slicing.turn_ns, 750 * MS_NS);
    finish(analysis, trace);
}

TEST(the_replay_takes_lone_lengths_and_turns_from_residency)
{
    struct trace *trace = open_trace(2, 140000);
    for (uint32_t id = 0; id < 2; id++) {
        uint32_t calls = trace_lane(trace, LANE_CALLS, trace_thread(trace, id, 100 + (int32_t)id));
        trace->processes.items[id].covered[SOURCE_CALLS] = trace->window;
        /* Three turns of 0.5 ms make one kernel, and a switch takes 0.25 ms. */
        for (uint32_t frame = 0; frame < 30; frame++) {
            int64_t at = 2000 + 750 * id + 4500 * frame;
            for (int64_t turn = 0; turn < 3; turn++)
                add_turn(trace, 100 + id, id, in_us(at + 1500 * turn, at + 1500 * turn + 500));
            add(trace, calls,
                (struct label){.kind = SLICE_CALL, .name = trace_add_text(trace, "cuLaunchKernel")},
                in_us(at - 990, at - 985), 2 * frame + 1);
            add(trace, calls,
                (struct label){.kind = SLICE_CALL,
                               .name = trace_add_text(trace, "cuCtxSynchronize")},
                in_us(at - 984, at + 3505), 2 * frame + 2);
            add(trace, trace_lane(trace, LANE_STREAM, 2 * id),
                (struct label){.kind = SLICE_KERNEL, .grid = {64, 1, 1}, .block = {128, 1, 1}},
                in_us(at, at + 3500), 2 * frame + 1);
        }
    }
    struct analysis *analysis = analyse(trace);
    const struct gpu_result *gpu = analysis->gpus.items;
    assert_near(gpu->replay_error, 0, 0.05);
    assert_near(gpu->models.items[0].alone_hz, 1000 / 1.5, 30);
    assert_near(gpu->gain, 2.0 / 3, 0.04);
    finish(analysis, trace);
}

/* An element that gives the VIC a job, sleeps until that is done, and so fills its thread. Its jobs
 * keep the engine busy for `job_us` of each 10 ms. */
static struct trace *convert_frames(int64_t job_us)
{
    struct trace *trace = open_trace(1, 400000);
    struct process *process = &trace->processes.items[0];
    process->covered[SOURCE_ELEMENTS] = process->covered[SOURCE_CPU] = trace->window;
    uint32_t thread = trace_thread(trace, 0, 107), lane = engine_lane(trace, "vic.jobs", "VIC");
    for (int64_t at = 0; at < 400000; at += 10000) {
        add(trace, trace_lane(trace, LANE_RANGES, thread),
            (struct label){.kind = SLICE_ELEMENT, .name = trace_add_text(trace, "convert")},
            in_us(at, at + 9950), 100);
        add(trace, trace_lane(trace, LANE_RANGES, thread),
            (struct label){.kind = SLICE_RANGE, .name = trace_add_text(trace, "inner")},
            in_us(at + 10, at + 90), 0);
        add(trace, trace_lane(trace, LANE_CPU, thread), (struct label){.kind = SLICE_CPU},
            in_us(at, at + 100), 0);
        struct job_submitter from = {100, 107, (at + 50) * US_NS};
        trace_add_slice(trace, lane,
                        hardware_job(trace, in_us(at + 80, at + 80 + job_us), "app", from));
    }
    return trace;
}

TEST(an_engine_has_its_figures_and_its_submitters)
{
    struct trace *trace = convert_frames(4000);
    add_loss(trace, engine_lane(trace, "vic.jobs", ""), in_us(0, 200000));
    add_loss(trace, engine_lane(trace, "dla.jobs", "DLA 0"), trace->window);
    engine_lane(trace, "encoder.jobs", "encoder");
    struct analysis *analysis = analyse(trace);
    const struct engine_figures *vic = analysis->engines.items, *dla = vic + 1, *encoder = vic + 2;
    assert_int_equal(analysis->engines.count, 3);
    assert_string_equal(vic->id, "vic");
    assert_near(vic->busy_share, 0.4, 1e-6);
    assert_near(vic->jobs_hz, 100, 1e-6);
    assert_int_equal(vic->median_ns, 4 * MS_NS);
    assert_int_equal(vic->queue_median_ns, 30 * US_NS);
    assert_int_equal(vic->clients.count, 1);
    assert_int_equal(vic->clients.items[0].jobs, 20);
    assert_int_equal(vic->clients.items[0].tid, 107);
    assert_string_equal(vic->clients.items[0].stage, "convert");
    assert_true(dla->busy_share < 0 && dla->jobs_hz < 0);
    assert_true(encoder->busy_share == 0 && encoder->median_ns < 0);
    finish(analysis, trace);
}

static void add_reading(struct trace *trace, const char *key, struct span span, uint32_t value)
{
    uint32_t meter = board_meter(trace, key);
    meter = meter == NO_ID ? trace_add_meter(trace, key) : meter;
    trace->meters.items[meter].full_scale = 100;
    add(trace, trace_lane(trace, LANE_METER, meter), (struct label){.kind = SLICE_SAMPLE}, span,
        value);
}

TEST(only_a_full_engine_is_the_limit)
{
    for (int full = 0; full < 2; full++) {
        struct trace *trace = convert_frames(full ? 9700 : 4000);
        struct stages stages;
        add_reading(trace, "gpu.load", trace->window, 5);
        /* The jobs outrank it. */
        add_reading(trace, "vic.load", trace->window, 70);
        struct analysis *analysis = analyse(trace);
        assert_true(stages_find(trace, SPAN_ALL, analysis, &stages));
        const char *warning = warning_of(analysis, "other-engine-busy");
        assert_int_equal(strstr(stages.bottleneck.sentence, "VIC, is 97% busy") != NULL, full);
        if (full)
            assert_says(warning, "but VIC was busy 97% of the time");
        else
            assert_null(warning);
        stages_release(&stages);
        finish(analysis, trace);
    }
}

TEST(over_current_events_are_counted_in_the_span)
{
    struct trace *trace = open_trace(0, 4000);
    struct board_warning warnings[BOARD_WARNINGS_MOST];
    for (uint32_t i = 0; i < 4; i++)
        add_reading(trace, "power.overcurrent", in_us(1000 * i, 1000 * i + 1000), i < 2 ? 0 : i);
    assert_true(trace_commit(trace));
    assert_int_equal(board_warnings(trace, in_us(0, 2000), warnings), 0);
    assert_int_equal(board_warnings(trace, SPAN_ALL, warnings), 1);
    assert_string_equal(warnings[0].id, "over-current");
    assert_says(warnings[0].text, "5 times in 4.00 ms");
    trace_close(trace);
}

static bool has_cause(const struct analysis *analysis, enum cause_id id)
{
    for (size_t g = 0; g < analysis->gpus.count; g++)
        for (size_t i = 0; i < analysis->gpus.items[g].causes.count; i++)
            if (analysis->gpus.items[g].causes.items[i].id == id)
                return true;
    return false;
}

/* As after a late attach on JetPack 5. The simulator numbers its streams in either order. */
TEST(causes_hold_without_device_and_stream_records)
{
    const struct shape *shape;
    for (size_t i = 0; (shape = shapes_at(i)) != NULL; i++) {
        if (!unit_tries_case())
            continue;
        struct trace *trace = shapes_play(shape, i + 1, 0);
        bool had_default = false;
        for (struct stream *stream = trace->streams.items;
             stream < trace->streams.items + trace->streams.count; stream++) {
            had_default |= stream->kind == STREAM_DEFAULT && stream->lane != NO_ID;
            stream->number = stream->kind == STREAM_DEFAULT ? 7 : stream->number;
            stream->kind = STREAM_UNKNOWN;
        }
        trace->gpus.items[0] = (struct gpu){0};
        trace_add_meter(trace, "power.mode");
        /* At the start, the simulator does not keep the order of two threads' launches. */
        trace->window.from_ns += span_length_ns(trace->window) / 4;
        struct analysis *analysis = analyse(trace);
        if (!had_default && has_cause(analysis, CAUSE_DEFAULT_STREAM))
            fail_msg("%s has a fence", shape->name);
        if ((shape->cause == CAUSE_GPU_FULL || shape->cause == CAUSE_DEFAULT_STREAM) &&
            !has_cause(analysis, shape->cause))
            fail_msg("%s lost its cause", shape->name);
        finish(analysis, trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_samples_and_an_engines_slices_are_no_readings),
        cmocka_unit_test(a_kernel_gets_only_the_samples_that_are_its_own),
        cmocka_unit_test(the_full_resource_is_named),
        cmocka_unit_test(models_and_kernels_get_their_own_figures_or_none),
        cmocka_unit_test(counters_of_work_that_was_not_recorded_are_no_ones),
        cmocka_unit_test(counters_need_no_kernels_and_say_when_they_are_of_a_part),
        cmocka_unit_test(the_replay_shares_the_memorys_bandwidth),
        cmocka_unit_test(time_slicing_is_measured_and_kernels_leave_out_others_turns),
        cmocka_unit_test(a_kernel_loses_exactly_the_time_that_is_not_its_contexts),
        cmocka_unit_test(lost_turns_and_turns_of_others_alone_change_no_length),
        cmocka_unit_test(residency_settles_whether_another_process_used_the_gpu),
        cmocka_unit_test(residency_alone_names_the_holders_and_is_no_work),
        cmocka_unit_test(a_turn_that_is_stored_in_parts_is_one),
        cmocka_unit_test(the_replay_takes_lone_lengths_and_turns_from_residency),
        cmocka_unit_test(an_engine_has_its_figures_and_its_submitters),
        cmocka_unit_test(only_a_full_engine_is_the_limit),
        cmocka_unit_test(over_current_events_are_counted_in_the_span),
        cmocka_unit_test(causes_hold_without_device_and_stream_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
