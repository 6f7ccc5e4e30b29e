/* Frames, rates and the models of one stream, on simulated networks, for many seeds. The seed
 * chooses the kernels' names, the clock's zero, the jitter and where the window is cut. */
#include <math.h>
#include <stdlib.h>

#include "model/analysis/models/forks.h"
#include "model/analysis/models/lineup.h"
#include "tests/support/shapes_networks.h"
#include "tests/support/unit.h"

enum {
    SEEDS = 8,
    FRAMES = NETWORK_FRAMES,
};

struct played {
    struct trace *trace;
    struct span steady;
    double rate_hz;
};

static struct played play(void (*frame)(struct cast *cast), uint64_t seed, unsigned omitted,
                          bool starts, int frames)
{
    struct sim sim;
    struct cast cast;
    sim_open(&sim, seed, omitted);
    shapes_begin(&cast, &sim);
    cast.kernel_us = 20;
    if (starts)
        shapes_networks_start_up(&cast, frame);
    int64_t first_ns = 0, last_ns = 0, from_ns = sim.threads[cast.threads[0]].now_ns;
    for (int i = 0; i < frames; i++, cast.frame++) {
        frame(&cast);
        last_ns = sim.stream_free_ns[cast.streams[0]];
        first_ns = i ? first_ns : last_ns;
    }
    struct trace *trace = sim_finish(&sim);
    trace->processes.items[cast.process].life =
        (struct span){starts ? sim.zero_ns : TIME_MIN, TIME_MAX};
    return (struct played){
        trace, {from_ns, last_ns}, (frames - 1) * 1e9 / (double)(last_ns - first_ns + 1)};
}

struct found {
    struct workload load;
    struct lineup lineup;
    struct texts texts;
    struct gpu_result gpu;
};

static void find(struct found *found, const struct trace *trace, const struct spans *judged)
{
    *found = (struct found){.texts.table = intern_open()};
    assert_true(workload_open(&found->load, trace, 0, NO_ID, judged) &&
                forks_follow(&found->load) &&
                lineup_open(&found->lineup, &found->load, &(struct analysis_options){0}, NULL,
                            &found->texts, &found->gpu));
}

static void release(struct found *found)
{
    for (size_t i = 0; i < found->gpu.models.count; i++)
        free(found->gpu.models.items[i].streams.items);
    free(found->gpu.models.items);
    intern_close(found->texts.table);
    lineup_close(&found->lineup);
    workload_close(&found->load);
}

enum window {
    WINDOW_WHOLE,
    WINDOW_HALF,
    WINDOW_WITH_HOLES,
    WINDOW_WITH_START_UP,
};

static struct spans judged_of(const struct played *played, enum window window, uint64_t *seed)
{
    struct spans judged = {0};
    int64_t step_ns = span_length_ns(played->steady) / 1000;
    int64_t at_ns =
        played->steady.from_ns + step_ns * unit_random(seed, window == WINDOW_HALF ? 500 : 50);
    if (window == WINDOW_HALF)
        assert_true(spans_add(&judged, (struct span){at_ns, at_ns + 500 * step_ns}));
    else if (window != WINDOW_WITH_HOLES)
        assert_true(spans_add(&judged, played->trace->window));
    for (int i = 0; window == WINDOW_WITH_HOLES && i < 3; i++, at_ns += 330 * step_ns)
        assert_true(spans_add(&judged, (struct span){at_ns, at_ns + 250 * step_ns}));
    return judged;
}

static bool is_right(const struct network_program *program, uint64_t seed, unsigned omitted,
                     enum window window)
{
    struct played played =
        play(program->frame, seed, omitted, window == WINDOW_WITH_START_UP, FRAMES);
    uint64_t dice = seed;
    struct spans judged = judged_of(&played, window, &dice);
    struct found found;
    find(&found, played.trace, &judged);
    bool right = found.gpu.models.count == program->models;
    for (size_t i = 0; i < found.gpu.models.count; i++) {
        const struct model *model = &found.gpu.models.items[i];
        right = right && fabs(model->rate_hz / played.rate_hz - 1) <= 0.05 &&
                model->frames <= FRAMES &&
                (window == WINDOW_HALF || window == WINDOW_WITH_HOLES ||
                 model->frames >= FRAMES * 7 / 8);
    }
    if (!right)
        print_error("%s, seed %u, without %u, window %d: %zu models, %u frames at %.1f, not %.1f\n",
                    program->name, (unsigned)seed, omitted, window, found.gpu.models.count,
                    (unsigned)found.gpu.models.items[0].frames, found.gpu.models.items[0].rate_hz,
                    played.rate_hz);
    release(&found);
    free(judged.items);
    trace_close(played.trace);
    return right;
}

static void assert_all_hold(enum window window)
{
    size_t wrong = 0;
    const struct network_program *program;
    for (size_t i = 0; (program = shapes_networks_at(i)) != NULL; i++)
        for (uint64_t seed = 1; seed <= SEEDS; seed++)
            if (unit_tries_case())
                wrong += !is_right(program, seed, seed > SEEDS / 2 ? program->may_omit : 0, window);
    assert_int_equal(wrong, 0);
}

TEST(each_program_has_its_models_and_rate_however_it_is_named_shifted_and_traced)
{
    assert_all_hold(WINDOW_WHOLE);
}

TEST(so_it_has_in_any_half)
{
    assert_all_hold(WINDOW_HALF);
}

TEST(so_it_has_when_time_is_left_out)
{
    assert_all_hold(WINDOW_WITH_HOLES);
}

TEST(so_it_has_after_its_start_up)
{
    assert_all_hold(WINDOW_WITH_START_UP);
}

static void assert_frames_run_from_copy_to_copy(const struct found *found, size_t index)
{
    const struct work_list *works = &found->lineup.items[index].works;
    uint32_t next = 0;
    for (size_t at = 0; at < works->count; at++) {
        const struct work *work = workload_at(&found->load, works, at),
                          *after = workload_at(&found->load, works, at + 1);
        uint16_t direction = trace_label(found->load.trace, work->label)->direction;
        if (work->frame == NO_ID)
            continue;
        assert_int_equal(work->frame == next, direction == COPY_HOST_TO_DEVICE);
        next += work->frame == next;
        assert_int_equal(work->frame, next - 1);
        assert_int_equal(!after || after->frame != work->frame, direction == COPY_DEVICE_TO_HOST);
    }
    assert_int_equal(next, found->gpu.models.items[index].frames);
    assert_true(next >= FRAMES / 2 - 3);
}

TEST(a_frame_runs_from_its_input_to_its_result_and_a_cut_one_has_no_number)
{
    void (*const frames[])(struct cast *) = {shapes_networks_find("layers_with_copies")->frame,
                                             shapes_networks_find("dynamic_batch")->frame,
                                             shapes_networks_find("two_in_a_loop")->frame,
                                             shapes_find("copies_in_streams_of_their_own")->frame};
    for (uint64_t seed = 1; seed <= SEEDS * COUNT_OF(frames); seed++) {
        struct played played = play(frames[seed % COUNT_OF(frames)], seed, 0, false, FRAMES);
        uint64_t dice = seed;
        struct spans judged = judged_of(&played, WINDOW_HALF, &dice);
        struct found found;
        find(&found, played.trace, &judged);
        for (size_t i = 0; i < found.lineup.count; i++)
            assert_frames_run_from_copy_to_copy(&found, i);
        release(&found);
        free(judged.items);
        trace_close(played.trace);
    }
}

static struct model first_model(const char *name, int frames)
{
    const struct network_program *program = shapes_networks_find(name);
    struct played played = play(program->frame, 1, 0, false, frames);
    struct spans judged = {&played.trace->window, 1, 1};
    struct found found;
    find(&found, played.trace, &judged);
    assert_int_equal(found.gpu.models.count, program->models);
    struct model model = found.gpu.models.items[0];
    release(&found);
    trace_close(played.trace);
    return model;
}

TEST(the_gpu_time_of_a_frame_is_that_of_its_kernels)
{
    assert_in_range(first_model("layers_with_copies", FRAMES).frame_gpu_ns, 76 * 20 * US_NS,
                    76 * 21 * US_NS);
}

TEST(the_layers_of_one_or_two_frames_are_not_taken_for_frames)
{
    for (int frames = 1; frames <= 2; frames++) {
        struct model model = first_model("layers_with_copies", frames);
        assert_true(model.frames == 0 && model.rate_hz < 0 && model.frame_gpu_ns < 0);
    }
}

TEST(a_window_of_under_three_frames_gives_the_right_rate_or_none)
{
    static const char *const programs[] = {"same_kernel_then_wait", "layers_with_copies",
                                           "dynamic_batch", "two_in_a_loop", "on_a_pool"};
    size_t wrong = 0;
    for (uint64_t seed = 1; seed <= 4 * SEEDS * COUNT_OF(programs); seed++) {
        const char *name = programs[seed % COUNT_OF(programs)];
        struct played played = play(shapes_networks_find(name)->frame, seed, 0, false, FRAMES);
        uint64_t dice = seed;
        int64_t step_ns = span_length_ns(played.steady) / FRAMES / 100;
        int64_t from_ns = played.steady.from_ns + step_ns * (1000 + unit_random(&dice, 1000));
        struct span window = {from_ns, from_ns + step_ns * (110 + unit_random(&dice, 190))};
        struct found found;
        find(&found, played.trace, &(struct spans){&window, 1, 1});
        for (size_t i = 0; i < found.gpu.models.count; i++) {
            double rate_hz = found.gpu.models.items[i].rate_hz;
            if (rate_hz < 0 || fabs(log(rate_hz / played.rate_hz)) < log(1.5))
                continue;
            print_error("%s, seed %u: %.0f, not %.0f\n", name, (unsigned)seed, rate_hz,
                        played.rate_hz);
            wrong++;
        }
        release(&found);
        trace_close(played.trace);
    }
    assert_int_equal(wrong, 0);
}

TEST(a_few_frames_before_a_long_silence_give_no_rate)
{
    struct played played = play(shapes_networks_find("layers_with_copies")->frame, 1, 0, false, 5);
    for (int64_t silence_ns = 0; silence_ns <= SECOND_NS; silence_ns += SECOND_NS) {
        struct span window = {played.trace->window.from_ns,
                              played.trace->window.to_ns + silence_ns};
        struct found found;
        find(&found, played.trace, &(struct spans){&window, 1, 1});
        assert_int_equal(found.gpu.models.items[0].rate_hz > 0, silence_ns == 0);
        release(&found);
    }
    trace_close(played.trace);
}

TEST(small_work_at_another_rate_is_a_model)
{
    assert_int_equal(first_model("prefetches_for_another", FRAMES).grouping, GROUPED_BY_STREAM);
}

TEST(one_odd_batch_does_not_hide_that_two_take_turns)
{
    assert_int_equal(first_model("two_depths_and_one_odd_batch", FRAMES).grouping, GROUPED_BY_WAIT);
}

TEST(a_few_unlike_turns_are_not_taken_for_frames)
{
    assert_in_range(first_model("uneven_with_a_rare_kernel", FRAMES + 3).frames, FRAMES,
                    FRAMES + 3);
}

TEST(a_short_warm_up_is_left_out_and_a_long_run_is_not)
{
    assert_int_equal(first_model("warms_up_in_a_range", FRAMES).kernels, (FRAMES - 4) * 30);
    assert_int_equal(first_model("names_only_its_last_frames", FRAMES).kernels, FRAMES * 76);
}

TEST(a_stall_of_a_running_program_lowers_its_rate)
{
    assert_in_range(lround(first_model("stalls_once", FRAMES).rate_hz * 10), 150, 153);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            each_program_has_its_models_and_rate_however_it_is_named_shifted_and_traced),
        cmocka_unit_test(so_it_has_in_any_half),
        cmocka_unit_test(so_it_has_when_time_is_left_out),
        cmocka_unit_test(so_it_has_after_its_start_up),
        cmocka_unit_test(a_frame_runs_from_its_input_to_its_result_and_a_cut_one_has_no_number),
        cmocka_unit_test(the_gpu_time_of_a_frame_is_that_of_its_kernels),
        cmocka_unit_test(the_layers_of_one_or_two_frames_are_not_taken_for_frames),
        cmocka_unit_test(a_window_of_under_three_frames_gives_the_right_rate_or_none),
        cmocka_unit_test(a_few_frames_before_a_long_silence_give_no_rate),
        cmocka_unit_test(small_work_at_another_rate_is_a_model),
        cmocka_unit_test(one_odd_batch_does_not_hide_that_two_take_turns),
        cmocka_unit_test(a_few_unlike_turns_are_not_taken_for_frames),
        cmocka_unit_test(a_short_warm_up_is_left_out_and_a_long_run_is_not),
        cmocka_unit_test(a_stall_of_a_running_program_lowers_its_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
