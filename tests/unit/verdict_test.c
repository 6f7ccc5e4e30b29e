/* Verdicts and causes on simulated programs, for many seeds. */
#include <stdio.h>
#include <string.h>

#include "tests/support/shapes.h"
#include "tests/support/unit.h"

enum {
    SEEDS = 6
};

static struct analysis *analyse(const struct trace *trace, struct analysis_options options)
{
    struct error error;
    options.span = span_length_ns(options.span) ? options.span : SPAN_ALL;
    struct analysis *analysis = analysis_open(trace, options, &error);
    assert_non_null(analysis);
    return analysis;
}

static bool warns(const struct analysis *analysis, const char *id)
{
    for (size_t i = 0; i < analysis->warnings.count; i++)
        if (strcmp(analysis->warnings.items[i].id, id) == 0)
            return true;
    return false;
}

static enum cause_id first_cause(const struct gpu_result *gpu)
{
    return gpu->causes.count ? gpu->causes.items[0].id : CAUSES;
}

static void assert_instances_exist(const struct trace *trace, const struct gpu_result *gpu)
{
    for (size_t i = 0; i < gpu->causes.count; i++) {
        const struct cause *cause = &gpu->causes.items[i];
        const struct lane *lane = &trace->lanes.items[cause->lane];
        int64_t busy_ns = 0;
        for (size_t r = 0; r < lane->rows.count; r++)
            busy_ns += row_busy_ns(lane->rows.items[r], cause->at);
        assert_true(busy_ns > 0 && cause->evidence[0] && cause->fix[0]);
        assert_true(cause->share <= (i ? cause[-1].share : 1));
    }
}

static bool is_right(const struct shape *shape, const struct trace *trace,
                     struct analysis_options options, const char *variant)
{
    struct analysis *analysis = analyse(trace, options);
    const struct gpu_result *gpu = analysis->gpus.items;
    bool right = gpu->verdict == shape->verdict && first_cause(gpu) == shape->cause &&
                 gpu->models.count == shape->models;
    if (!right)
        print_error("%s, %s: %s, %zu models, %s: %s\n", shape->name, variant,
                    analysis_verdict_name(gpu->verdict), gpu->models.count,
                    gpu->causes.count ? analysis_cause_name(first_cause(gpu)) : "no cause",
                    gpu->sentence);
    assert_instances_exist(trace, gpu);
    analysis_close(analysis);
    return right;
}

TEST(every_shape_holds_however_it_is_named_numbered_shifted_and_traced)
{
    size_t wrong = 0;
    for (size_t index = 0; shapes_at(index); index++) {
        const struct shape *shape = shapes_at(index);
        for (unsigned omitted = 0; omitted <= shape->may_omit; omitted++) {
            for (uint64_t seed = 1; !(omitted & ~shape->may_omit) && seed <= SEEDS; seed++) {
                if (!unit_tries_case())
                    continue;
                char variant[64];
                snprintf(variant, sizeof variant, "without %u, seed %u", omitted, (unsigned)seed);
                struct trace *trace = shapes_play(shape, seed + SEEDS * omitted, omitted);
                wrong += !is_right(shape, trace, (struct analysis_options){0}, variant);
                trace_close(trace);
            }
        }
    }
    assert_int_equal(wrong, 0);
}

/* Trimming drops the launches and ranges of the first work, as a late attach does. */
TEST(every_shape_holds_in_a_window_that_opens_in_mid_frame)
{
    size_t wrong = 0;
    for (size_t index = 0; shapes_at(index); index++) {
        const struct shape *shape = shapes_at(index);
        for (uint64_t seed = 1; seed <= SEEDS; seed++) {
            if (!unit_tries_case())
                continue;
            struct trace *trace = shapes_play(shape, seed, 0);
            const struct row *row =
                trace->lanes.items[trace->threads.items[0].lanes[LANE_CALLS]].rows.items[0];
            trace_trim(trace, row_slice(row, row_count(row) / 10 + seed).start_ns);
            struct span span = {TIME_MIN, trace->window.to_ns - (int64_t)seed * 200 * US_NS};
            wrong += !is_right(shape, trace, (struct analysis_options){.span = span}, "cut");
            trace_close(trace);
        }
    }
    assert_int_equal(wrong, 0);
}

/* Here the earlier records are still there, as with --from and --to. */
TEST(every_shape_holds_in_its_last_third)
{
    size_t wrong = 0;
    for (size_t index = 0; shapes_at(index); index++) {
        for (uint64_t seed = 1; seed <= SEEDS; seed++) {
            if (!unit_tries_case())
                continue;
            struct trace *trace = shapes_play(shapes_at(index), seed, 0);
            struct span span = {trace->window.to_ns - span_length_ns(trace->window) / 3, TIME_MAX};
            wrong +=
                !is_right(shapes_at(index), trace, (struct analysis_options){.span = span}, "late");
            trace_close(trace);
        }
    }
    assert_int_equal(wrong, 0);
}

TEST(a_sample_of_the_work_gives_the_same_answer_and_exact_figures)
{
    const struct shape *shape = shapes_find("item_on_own_streams");
    struct trace *trace = shapes_play(shape, 1, 0);
    struct analysis_options options = {.work_limit = 250};
    assert_true(is_right(shape, trace, options, "sampled"));
    struct analysis *analysis = analyse(trace, options);
    assert_true(warns(analysis, "sampled"));
    assert_int_equal(analysis->gpus.items[0].kernels, 30 * 16);
    assert_true(analysis->gpus.items[0].judged_ns < span_length_ns(analysis->span) / 2);
    analysis_close(analysis);
    trace_close(trace);
}

static struct trace *play_cameras(uint64_t seed, unsigned omitted, int64_t phase_ns, bool apart)
{
    struct sim sim;
    struct cast cast;
    sim_open(&sim, seed, omitted);
    shapes_begin(&cast, &sim);
    if (apart) {
        uint32_t other = sim_process(&sim, 0);
        cast.threads[1] = sim_thread(&sim, other);
        cast.streams[1] = sim_stream(&sim, other, STREAM_NON_BLOCKING);
    }
    for (int turn = 0; turn < 60; turn++) {
        uint32_t camera = (uint32_t)turn % 2, thread = cast.threads[camera];
        /* Half of all programs wait for their frame inside their range. */
        if (seed % 2)
            sim_push(&sim, thread, "camera", (int)camera);
        sim_sleep_until(&sim, thread, (turn / 2 + 1) * 33 * MS_NS + camera * phase_ns);
        if (seed % 2 == 0)
            sim_push(&sim, thread, "camera", (int)camera);
        sim_compute(&sim, thread, seed % 3 ? 10 : 700);
        sim_launch(&sim, thread, cast.streams[camera], 4, 500,
                   seed % 5 ? SIM_SMALL_GRID : SIM_FULL_GRID);
        sim_wait(&sim, thread, "cudaStreamSynchronize", cast.streams[camera]);
        sim_pop(&sim, thread);
    }
    return sim_finish(&sim);
}

TEST(two_light_cameras_are_never_blamed_at_any_phase)
{
    uint64_t seed = 0;
    for (int64_t phase_ns = 0; phase_ns < 33 * MS_NS;
         phase_ns += (phase_ns < 3500 * US_NS ? 25 : 450) * US_NS) {
        for (unsigned way = 0; way < 8; way++) {
            seed++;
            if (!unit_tries_case())
                continue;
            unsigned omitted = (way & 1 ? SIM_NO_JITTER : 0U) | (way & 2 ? SIM_NO_RANGES : 0U);
            struct trace *trace = play_cameras(seed / 8 + way, omitted, phase_ns, way & 4);
            struct analysis *analysis = analyse(trace, (struct analysis_options){0});
            const struct gpu_result *gpu = analysis->gpus.items;
            if (gpu->verdict != VERDICT_UNCONTENDED && gpu->verdict != VERDICT_PARALLEL &&
                gpu->verdict != VERDICT_PARTLY_PARALLEL)
                fail_msg("phase %lld, way %u: %s", (long long)phase_ns, way, gpu->sentence);
            for (size_t i = 0; i < gpu->causes.count; i++) {
                enum cause_id id = gpu->causes.items[i].id;
                if (id != CAUSE_STARVED && id != CAUSE_GPU_FULL && id != CAUSE_TIME_SLICING)
                    fail_msg("phase %lld, way %u: %s", (long long)phase_ns, way,
                             gpu->causes.items[i].evidence);
            }
            analysis_close(analysis);
            trace_close(trace);
        }
    }
}

static struct trace *play_at_phase(const char *name, uint64_t seed, unsigned omitted,
                                   int64_t phase_ns)
{
    struct sim sim;
    struct cast cast;
    sim_open(&sim, seed, omitted);
    shapes_begin(&cast, &sim);
    for (cast.phase_ns = phase_ns; cast.frame < 12; cast.frame++)
        shapes_find(name)->frame(&cast);
    return sim_finish(&sim);
}

TEST(two_light_workers_that_launch_in_bursts_are_uncontended_at_any_phase)
{
    static const unsigned omissions[] = {0, SIM_NO_RANGES, SIM_NO_CALLS};
    uint64_t seed = 0;
    size_t wrong = 0;
    for (int64_t phase_ns = 0; phase_ns < 33 * MS_NS; phase_ns += 330 * US_NS) {
        for (size_t way = 0; way < 2 * COUNT_OF(omissions); way++) {
            seed++;
            if (!unit_tries_case())
                continue;
            struct trace *trace = play_at_phase(way % 2 ? "eager_workers" : "eager_cameras", seed,
                                                omissions[way / 2], phase_ns);
            struct analysis *analysis = analyse(trace, (struct analysis_options){0});
            const struct gpu_result *gpu = analysis->gpus.items;
            bool blamed = gpu->verdict != VERDICT_UNCONTENDED;
            for (size_t i = 0; i < gpu->causes.count; i++)
                blamed |= gpu->causes.items[i].id == CAUSE_HOST_SERIAL;
            if (blamed)
                print_error("phase %lld, way %zu: %s\n", (long long)phase_ns, way, gpu->sentence);
            wrong += blamed;
            analysis_close(analysis);
            trace_close(trace);
        }
    }
    assert_int_equal(wrong, 0);
}

static void overlapping_in_one_stream(struct cast *cast)
{
    for (int i = 0; i < 2; i++) {
        sim_push(cast->sim, cast->threads[0], i ? "classifier" : "detector", -1);
        for (int kernel = 0; kernel < 4; kernel++) {
            cast->sim->stream_free_ns[cast->streams[0]] -= cast->kernel_us * US_NS / 2;
            sim_launch(cast->sim, cast->threads[0], cast->streams[0], 1, cast->kernel_us,
                       SIM_SMALL_GRID);
        }
        sim_pop(cast->sim, cast->threads[0]);
    }
}

TEST(overlap_across_gpus_or_inside_one_stream_is_not_counted)
{
    for (uint64_t seed = 1; seed <= 2 * SEEDS; seed++) {
        struct shape inside = {.frame = overlapping_in_one_stream};
        struct trace *trace = shapes_play(seed % 2 ? &inside : shapes_find("two_gpus"), seed, 0);
        struct analysis *analysis = analyse(trace, (struct analysis_options){0});
        assert_int_equal(analysis->gpus.count, seed % 2 ? 1 : 2);
        for (size_t i = 0; i < analysis->gpus.count; i++) {
            const struct gpu_result *gpu = &analysis->gpus.items[i];
            assert_int_equal(gpu->verdict, seed % 2 ? VERDICT_SERIAL : VERDICT_SINGLE);
            assert_int_equal(gpu->kernel_sum_ns > gpu->kernel_busy_ns, seed % 2);
            assert_true(gpu->overlap_ns == 0 && gpu->parallel_ns == 0 && gpu->parallel_share <= 0);
        }
        analysis_close(analysis);
        trace_close(trace);
    }
}

TEST(without_calls_no_cause_on_the_host_is_made_up)
{
    struct trace *trace = shapes_play(shapes_find("three_in_turn"), 1, SIM_NO_CALLS);
    struct analysis *analysis = analyse(trace, (struct analysis_options){0});
    assert_int_equal(analysis->verdict, VERDICT_SERIAL);
    assert_int_equal(analysis->gpus.items[0].causes.count, 0);
    assert_int_equal(analysis->gpus.items[0].use.queue_waits.count, 0);
    assert_true(warns(analysis, "no-launches"));
    const int64_t *idle_ns = analysis->gpus.items[0].use.idle_ns;
    for (enum idle_reason reason = IDLE_QUEUED; reason < IDLE_UNKNOWN; reason++)
        assert_int_equal(idle_ns[reason], UNMEASURED);
    assert_true(idle_ns[IDLE_UNKNOWN] > 0);
    analysis_close(analysis);
    trace_close(trace);
}

TEST(sampling_never_hides_how_much_was_lost)
{
    for (int64_t tenths = 1; tenths < 10; tenths++) {
        struct trace *trace = shapes_play(shapes_find("two_processes_under_mps"), 1, 0);
        struct span lost = trace->window;
        lost.to_ns = lost.from_ns + span_length_ns(lost) * tenths / 10 + MS_NS;
        trace_add_loss(trace, (struct loss){0, NO_ID, 1 << SOURCE_KERNELS, lost, 7});
        struct analysis *whole = analyse(trace, (struct analysis_options){0});
        struct analysis_options half = {.work_limit = whole->gpus.items[0].kernels / 2};
        struct analysis *sampled = analyse(trace, half);
        assert_true(warns(sampled, "sampled"));
        assert_int_equal(whole->verdict, tenths < 5 ? VERDICT_PARALLEL : VERDICT_UNKNOWN);
        assert_int_equal(sampled->verdict, whole->verdict);
        analysis_close(whole);
        analysis_close(sampled);
        trace_close(trace);
    }
}

TEST(time_that_is_not_known_for_both_is_not_judged)
{
    struct trace *trace = shapes_play(shapes_find("two_processes_under_mps"), 1, 0);
    int64_t length_ns = span_length_ns(trace->window), from_ns = trace->window.from_ns;
    trace->processes.items[1].covered[SOURCE_KERNELS].to_ns = from_ns + length_ns / 2;
    struct loss loss = {0, NO_ID, 1 << SOURCE_KERNELS, {from_ns, from_ns + length_ns / 8}, 7};
    trace_add_loss(trace, loss);
    struct analysis *analysis = analyse(trace, (struct analysis_options){0});
    assert_int_equal(analysis->gpus.items[0].judged_ns, length_ns / 2 - length_ns / 8);
    assert_int_equal(analysis->verdict, VERDICT_PARALLEL);
    assert_true(!analysis->complete && analysis->lost == 7 && warns(analysis, "lost"));
    analysis_close(analysis);

    loss.span.to_ns = from_ns + length_ns / 3;
    trace_add_loss(trace, loss);
    analysis = analyse(trace, (struct analysis_options){0});
    assert_int_equal(analysis->verdict, VERDICT_UNKNOWN);
    assert_true(warns(analysis, "too-little") && analysis->gpus.items[0].parallel_share < 0);
    analysis_close(analysis);
    trace_close(trace);
}

TEST(one_model_beside_an_untraced_process_is_not_called_single)
{
    struct trace *trace = shapes_play(shapes_find("one_model_in_stages"), 1, 0);
    uint32_t other = trace_add_process(trace, 5);
    for (int knows = 0; knows < 2; knows++) {
        trace->processes.items[other].flags = knows ? PROCESS_NO_CUDA : 0;
        struct analysis *analysis = analyse(trace, (struct analysis_options){0});
        assert_int_equal(analysis->verdict, knows ? VERDICT_SINGLE : VERDICT_UNKNOWN);
        analysis_close(analysis);
    }
    trace_close(trace);
}

static void stalled_by_a_stranger(struct cast *cast)
{
    cast->sim->stream_free_ns[cast->streams[0]] =
        cast->sim->threads[cast->threads[0]].now_ns + MS_NS;
    shapes_find("one_model_in_layers")->frame(cast);
}

static void stretched_when_together(struct cast *cast)
{
    bool apart = cast->frame % 6 == 3;
    cast->kernel_us = apart ? 100 : 180;
    shapes_find(apart ? "waits_before_each_model" : "launch_both_then_wait")->frame(cast);
    sim_wait(cast->sim, cast->threads[0], "cudaDeviceSynchronize", NO_ID);
}

static void stops_halfway(struct cast *cast)
{
    sim_sleep_until(cast->sim, cast->threads[2], (cast->frame + 1) * 4 * MS_NS);
    if (cast->frame < 15)
        shapes_find("own_threads")->frame(cast);
}

TEST(each_warning_comes_only_when_it_should)
{
    const struct {
        struct shape shape;
        const char *id;
    } cases[] = {
        {{.frame = stalled_by_a_stranger}, "untraced-work"},
        {{.frame = stretched_when_together}, "stretched"},
        {{.frame = stops_halfway}, "part-time"},
        {*shapes_find("launch_bound"), "launch-bound"},
        {*shapes_find("own_threads"), NULL},
        {*shapes_find("event_then_wait"), NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trace *trace = shapes_play(&cases[i].shape, 2, 0);
        struct analysis *analysis = analyse(trace, (struct analysis_options){0});
        if (analysis->warnings.count != (cases[i].id != NULL) ||
            (cases[i].id && !warns(analysis, cases[i].id)))
            fail_msg("case %zu has %zu warnings: %s", i, analysis->warnings.count,
                     analysis->sentence);
        analysis_close(analysis);
        trace_close(trace);
    }
}

TEST(the_cost_follows_the_rate_of_launches)
{
    struct trace *trace = shapes_play(shapes_find("launch_bound_threads_one_stream"), 1, 0);
    struct analysis *busy = analyse(trace, (struct analysis_options){0});
    trace->origin = ORIGIN_NSYS;
    struct analysis *foreign = analyse(trace, (struct analysis_options){0});
    trace_close(trace);
    trace = shapes_play(shapes_find("paced_lock"), 1, 0);
    struct analysis *calm = analyse(trace, (struct analysis_options){0});
    assert_true(busy->cost.least_share > 0.04 && busy->cost.least_share < 0.2);
    assert_true(calm->cost.share > 0 && calm->cost.share < 0.002);
    assert_true(foreign->cost.share < 0 && foreign->cost.added_ns < 0);
    analysis_close(busy);
    analysis_close(foreign);
    analysis_close(calm);
    trace_close(trace);
}

/* Measured on an H200, while traced: how often a thread launched, and what each launch paid. */
TEST(the_estimate_of_the_cost_brackets_what_was_measured)
{
    static const struct {
        int64_t pause_us;
        double paid_us;
    } cases[] = {{2, 2.5}, {28, 13.7}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct sim sim;
        struct cast cast;
        sim_open(&sim, 1, i % 2 ? SIM_NO_CALLS : 0);
        shapes_begin(&cast, &sim);
        for (int launch = 0; launch < 1000; launch++) {
            sim_launch(&sim, cast.threads[0], cast.streams[0], 1, 2, SIM_SMALL_GRID);
            sim_compute(&sim, cast.threads[0], cases[i / 2].pause_us);
        }
        struct trace *trace = sim_finish(&sim);
        struct analysis *analysis = analyse(trace, (struct analysis_options){0});
        double share = 1000 * cases[i / 2].paid_us * US_NS / (double)span_length_ns(trace->window);
        assert_true(analysis->cost.least_share <= share && share <= analysis->cost.share);
        assert_true(analysis->cost.share < 2 * share);
        analysis_close(analysis);
        trace_close(trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape_holds_however_it_is_named_numbered_shifted_and_traced),
        cmocka_unit_test(every_shape_holds_in_a_window_that_opens_in_mid_frame),
        cmocka_unit_test(every_shape_holds_in_its_last_third),
        cmocka_unit_test(a_sample_of_the_work_gives_the_same_answer_and_exact_figures),
        cmocka_unit_test(two_light_cameras_are_never_blamed_at_any_phase),
        cmocka_unit_test(two_light_workers_that_launch_in_bursts_are_uncontended_at_any_phase),
        cmocka_unit_test(overlap_across_gpus_or_inside_one_stream_is_not_counted),
        cmocka_unit_test(without_calls_no_cause_on_the_host_is_made_up),
        cmocka_unit_test(sampling_never_hides_how_much_was_lost),
        cmocka_unit_test(time_that_is_not_known_for_both_is_not_judged),
        cmocka_unit_test(one_model_beside_an_untraced_process_is_not_called_single),
        cmocka_unit_test(each_warning_comes_only_when_it_should),
        cmocka_unit_test(the_cost_follows_the_rate_of_launches),
        cmocka_unit_test(the_estimate_of_the_cost_brackets_what_was_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
