/* Which gaps are stalls, and the causes that need a GPU, on made-up traces. Real programs are in
 * tests/system/test_stalls.py. */
#include <math.h>

#include "model/analysis/stalls/stalls.h"
#include "model/naming/sites.h"
#include "tests/support/sim.h"
#include "tests/unit/stage_fixture.h"

enum {
    SEEDS = 40,
    FRAME_US = 33000,
    FRAMES = 300,
    SINK_TID = 1
};

static struct stalls stalls;

static void find_stalls(const struct trace *of)
{
    struct error error;
    struct analysis *analysis =
        analysis_open(of, (struct analysis_options){.span = {TIME_MIN, TIME_MAX}}, &error);
    stalls_release(&stalls);
    assert_true(analysis && stalls_find(of, analysis->span, analysis, &stalls));
    analysis_close(analysis);
}

static void expect_stalls(size_t count, int64_t end_us)
{
    trace->window.to_ns = end_us * US_NS;
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        trace->processes.items[0].covered[source] = trace->window;
    assert_true(trace_commit(trace));
    find_stalls(trace);
    if (stalls.count != count)
        fail_msg("%zu stalls: %s", stalls.count, stalls.count ? stalls.items[0].evidence : "");
}

static void arrive(int64_t at_us)
{
    named(SLICE_ELEMENT, SINK_TID, "fakesink", "", "out", at_us, at_us + 10);
}

static double uniform(uint64_t *seed)
{
    return (unit_random(seed, 1000000) + 0.5) / 1e6;
}

/* Frames up to a fifth early or late, and one gap of `long_us`. Gives the last one's time. */
static int64_t camera(uint64_t *seed, int odd_frame, int64_t long_us)
{
    int64_t at_us = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        at_us += frame == odd_frame ? long_us : (int64_t)(FRAME_US * (0.8 + 0.4 * uniform(seed)));
        arrive(at_us);
    }
    return at_us;
}

TEST(one_long_gap_among_uneven_ones_is_found_exactly)
{
    for (uint64_t run = 1, seed = 1; run <= SEEDS; run++, begin_anew()) {
        int64_t long_us = 120000 + unit_random(&seed, 20000000);
        expect_stalls(1, camera(&seed, 10 + (int)unit_random(&seed, FRAMES - 20), long_us) + 100);
        assert_int_equal(span_length_ns(stalls.items[0].span), long_us * US_NS);
        assert_in_range(stalls.items[0].usual_ns / US_NS, FRAME_US * 0.95, FRAME_US * 1.05);
        assert_string_equal(stalls.items[0].name, "out");
        assert_int_equal(stalls.items[0].cause, STALL_UNKNOWN);
        assert_int_equal(stalls.items[0].culprit, NO_ID);
    }
}

TEST(a_dropped_frame_is_no_stall)
{
    for (int frame = 0; frame < FRAMES; frame++)
        if (frame % 50 != 49)
            arrive(frame * FRAME_US + (frame % 50 ? 0 : 500));
    expect_stalls(0, FRAMES * FRAME_US);
    assert_true(stalls.judged);
}

TEST(what_comes_by_chance_in_bursts_or_in_batches_has_none)
{
    for (uint64_t run = 0, seed = 1; run < 4 * SEEDS; run++, begin_anew()) {
        int64_t at_us = 0, size = 2 + unit_random(&seed, 30),
                step_us = 50 + unit_random(&seed, 5000);
        int64_t count = 30 + unit_random(&seed, 600);
        /* A steady beat with a single pause is a stall, so batches need a second pause. */
        count = run % 4 == 2 ? max_ns(count, 2 * size + 1) : count;
        for (int n = 0; n < count; n++) {
            double chance_us = -log(uniform(&seed)) * 100000;
            at_us += run % 4 == 0 ? 20 + (int64_t)chance_us
                     : run % 4 == 1
                         ? (unit_random(&seed, 8) ? step_us : 20 + (int64_t)chance_us * 5)
                     : run % 4 == 2 ? (n % size ? step_us : 400000)
                                    : (n % size ? 50 : FRAME_US);
            arrive(at_us);
        }
        expect_stalls(0, at_us + 100);
    }
}

TEST(the_packets_of_a_frame_count_as_one)
{
    int64_t at_us = 0;
    for (int n = 0; n < 10 * FRAMES; n++)
        arrive(at_us += n == 1000 ? 300000 : n % 10 ? 100 : FRAME_US - 900);
    expect_stalls(1, at_us + 100);
    assert_int_equal(stalls.items[0].usual_ns, FRAME_US * US_NS);
}

TEST(frames_that_rush_after_a_stall_do_not_hide_it)
{
    for (int frame = 0; frame < 100; frame++)
        arrive(frame >= 20 && frame < 70 ? 70 * FRAME_US - 100 * (70 - frame) : frame * FRAME_US);
    expect_stalls(1, 100 * FRAME_US);
    assert_int_equal(stalls.items[0].usual_ns, FRAME_US * US_NS);
}

TEST(lost_time_is_no_stall)
{
    uint64_t seed = 1;
    int64_t end_us = camera(&seed, 100, 500000) + 100;
    expect_stalls(1, end_us);
    int64_t at_ns = stalls.items[0].span.from_ns + 100 * MS_NS;
    trace_add_loss(trace, (struct loss){0, NO_ID, 1 << SOURCE_ELEMENTS, {at_ns, at_ns + MS_NS}, 9});
    expect_stalls(0, end_us);
}

TEST(start_up_and_tear_down_are_none_but_the_same_gaps_in_a_late_attach_are)
{
    int64_t at_us = 0;
    for (int frame = 0; frame < FRAMES; frame++)
        arrive(at_us += frame == 5 || frame == FRAMES - 1 ? 900000 : FRAME_US);
    expect_stalls(2, at_us + 100);
    trace->processes.items[0].life = (struct span){0, at_us * US_NS};
    expect_stalls(0, at_us + 3000000);
}

TEST(one_event_in_many_stages_is_one_stall_named_after_the_sink)
{
    for (int frame = 0; frame < FRAMES; frame++) {
        int64_t at_us =
            frame * FRAME_US + (frame >= 100 ? 200000 : 0) + (frame >= 200 ? 300000 : 0);
        element(2, "decode", 0, at_us, at_us + 500);
        range(3, "infer", at_us + 1000, at_us + 9000);
        arrive(at_us + 10000);
    }
    expect_stalls(2, FRAMES * FRAME_US + 500000);
    assert_string_equal(stalls.items[0].name, "out");
    assert_int_equal(span_length_ns(stalls.items[0].span), (300000 + FRAME_US) * US_NS);
}

TEST(work_that_goes_to_another_worker_or_is_skipped_is_no_stall)
{
    for (int frame = 0; frame < FRAMES; frame++) {
        int64_t at_us = frame * FRAME_US;
        range(frame / 50 % 2 ? 2 : 3, "pooled", at_us, at_us + 1000);
        range(4, "read", at_us, at_us + 1000);
        if (frame < 100 || frame > 150)
            range(4, "track", at_us + 2000, at_us + 3000);
    }
    expect_stalls(0, FRAMES * FRAME_US);
}

TEST(one_of_two_cameras_in_a_range_of_one_name_is_found)
{
    for (int frame = 0; frame < FRAMES; frame++) {
        int64_t at_us = frame * FRAME_US;
        range(2, "infer", at_us, at_us + 1000);
        if (frame <= 100 || frame > 106)
            range(3, "infer", at_us + 5000, at_us + (frame == 100 ? 200000 : 6000));
    }
    expect_stalls(1, FRAMES * FRAME_US);
    assert_int_equal(trace->threads.items[stalls.items[0].thread].tid, 3);
    assert_int_equal(stalls.items[0].at.slice.start_ns, (100 * FRAME_US + 5000) * US_NS);
}

TEST(the_pause_between_two_epochs_is_none_but_one_inside_an_epoch_is)
{
    int64_t at_us = 0;
    for (int epoch = 0; epoch < 4; epoch++) {
        int64_t from_us = at_us += 400000;
        for (int step = 0; step < 100;
             step++, at_us += epoch == 2 && step == 50 ? 250000 : FRAME_US)
            range(2, "step", at_us + 1, at_us + 1000);
        range(2, "epoch", from_us, at_us);
    }
    expect_stalls(1, at_us);
    assert_int_equal(span_length_ns(stalls.items[0].span), 250 * MS_NS);
}

TEST(a_range_that_never_ends_is_a_stall_and_a_loop_that_has_finished_is_not)
{
    for (int frame = 0; frame < 50; frame++)
        range(2, "infer", frame * FRAME_US, frame * FRAME_US + 1000);
    expect_stalls(0, 5000000);
    range(2, "infer", 50 * FRAME_US, 5000000);
    expect_stalls(1, 5000000);
    assert_true(stalls.items[0].unended);
}

/* One frame is blocked for 200 ms in a system call, until a process that was not recorded wakes it.
 */
static enum stall_cause cause_of_blocking_in(const char *call)
{
    int64_t at_us = 0;
    begin_anew();
    for (int frame = 0; frame < 100; frame++, at_us += FRAME_US) {
        arrive(at_us);
        if (frame == 50) {
            plain(LANE_STATE, SLICE_WAIT_OTHER, SINK_TID, call, WAKER_OUTSIDE, at_us,
                  at_us + 200000);
            at_us += 200000;
        }
        plain(LANE_STATE, SLICE_WAIT_SLEEP, SINK_TID, "", WAKER_INTERRUPT, at_us, at_us + FRAME_US);
    }
    expect_stalls(1, at_us);
    return stalls.items[0].cause;
}

TEST(a_wait_for_a_reader_of_the_mappings_is_not_the_threads_own_doing)
{
    assert_int_equal(cause_of_blocking_in("munmap"), STALL_CORE);
    assert_int_equal(cause_of_blocking_in("unlink"), STALL_WORK);
}

/* One frame's CUDA wait is 200 ms longer. For three quarters of that its thread has no core, in
 * `turns` stretches. `work_us` is how long that frame's kernel runs. */
static enum stall_cause cause_of_a_long_cuda_wait(int64_t turns, int64_t work_us)
{
    int64_t at_us = 0;
    begin_anew();
    for (uint32_t frame = 0; frame < 100; frame++, at_us += FRAME_US) {
        int64_t from_us = at_us;
        arrive(at_us);
        launch(SINK_TID, at_us + 10, frame == 50 ? work_us : 2000);
        for (int64_t turn = 0; frame == 50 && turn < turns; turn++, at_us += 200000 / turns) {
            plain(LANE_STATE, SLICE_RUNNING, SINK_TID, "", 0, at_us, at_us + 50000 / turns);
            plain(LANE_STATE, SLICE_WAIT_CORE, SINK_TID, "", 0, at_us + 50000 / turns,
                  at_us + 200000 / turns);
        }
        plain(LANE_CALLS, SLICE_CALL, SINK_TID, "cudaDeviceSynchronize", 1000000 + frame,
              from_us + 100, at_us + 2200);
        plain(LANE_STATE, SLICE_RUNNING, SINK_TID, "", 0, at_us, at_us + 2300);
        plain(LANE_STATE, SLICE_WAIT_SLEEP, SINK_TID, "", WAKER_INTERRUPT, at_us + 2300,
              at_us + FRAME_US);
    }
    expect_stalls(1, at_us);
    return stalls.items[0].cause;
}

TEST(a_core_that_is_lost_inside_a_cuda_wait_is_not_the_gpus_doing)
{
    assert_int_equal(cause_of_a_long_cuda_wait(1, 2000), STALL_CORE);
    assert_int_equal(cause_of_a_long_cuda_wait(1, 202000), STALL_GPU);
    assert_int_equal(cause_of_a_long_cuda_wait(20, 2000), STALL_GPU);
}

/* A Python loop whose frame 50 takes 200 ms longer. Frames `from` up to `to` have no sample. */
static void add_loop(const char *file, int from, int to, int failed_frame)
{
    uint32_t stack =
        trace_add_frame(trace, (struct stack_frame){0, trace_add_text(trace, "run"),
                                                    trace_add_text(trace, file), 7, 0});
    int64_t at_us = 0;
    for (int frame = 0; frame < 100; frame++, at_us += FRAME_US) {
        int64_t from_us = at_us;
        at_us += frame == 50 ? 200000 : 0;
        on_cpu(SINK_TID, from_us, at_us + 5000);
        plain(LANE_STATE, SLICE_RUNNING, SINK_TID, "", 0, from_us, at_us + 5000);
        plain(LANE_STATE, SLICE_WAIT_SLEEP, SINK_TID, "", WAKER_INTERRUPT, at_us + 5000,
              at_us + FRAME_US);
        if (frame < from || frame >= to)
            put(LANE_STACKS, SINK_TID,
                (struct label){.kind = SLICE_STACK, .stack = frame == failed_frame ? 0 : stack}, 0,
                from_us, at_us + FRAME_US);
    }
}

TEST(a_loops_stall_does_not_depend_on_any_one_sample)
{
    uint64_t seed = 1;
    for (int run = 0; run < SEEDS; run++, begin_anew()) {
        bool own = run % 4 > 0;
        int from = run == 1 ? 0 : 30 + (int)unit_random(&seed, 22), to = run == 1 ? 0 : 51;
        add_loop(own ? "/srv/app.py" : "/usr/lib/python3.8/sched.py", from, to,
                 run == 1 ? 50 : (int)unit_random(&seed, 100));
        expect_stalls(own, 100 * FRAME_US + 200000);
    }
}

enum gpu_fault {
    RIVAL_KERNEL,
    SLOW_CLOCK,
    SLOW_HOST
};

static void add_clock(struct sim *sim, struct span low, int64_t end_ns)
{
    char key[32];
    snprintf(key, sizeof key, "gpu%.0d.clock", sim->trace->gpus.items[0].id);
    uint32_t meter = trace_add_meter(sim->trace, key);
    sim->trace->meters.items[meter].name = trace_add_text(sim->trace, "GPU clock");
    sim->trace->meters.items[meter].divisor = 1;
    uint32_t label = trace_add_label(sim->trace, &(struct label){.kind = SLICE_SAMPLE});
    for (int64_t at_ns = 0; at_ns < end_ns; at_ns += 100 * MS_NS) {
        int64_t read_ns = at_ns + 100 * MS_NS;
        trace_add_slice(sim->trace, trace_lane(sim->trace, LANE_METER, meter),
                        (struct slice){sim->zero_ns + at_ns, sim->zero_ns + read_ns, label,
                                       read_ns > low.from_ns && read_ns < low.to_ns ? 306 : 1300});
    }
}

/* A model of 10 ms at 30 frames a second. The clock is low in its odd frame, unless a rival is. */
static struct trace *play(uint64_t seed, unsigned omitted, enum gpu_fault fault, uint32_t *rival)
{
    struct sim sim;
    sim_open(&sim, seed, omitted);
    sim.has_states = true;
    uint32_t process = sim_process(&sim, 0), thread = sim_thread(&sim, process);
    uint32_t stream = sim_stream(&sim, process, STREAM_NON_BLOCKING);
    uint32_t other = sim_stream(&sim, process, STREAM_NON_BLOCKING);
    struct span low = {0};
    *rival = sim_thread(&sim, process);
    sim_enter(&sim, thread, "detect", "app.py", 10);
    sim_enter(&sim, *rival, "retrain", "app.py", 77);
    for (int frame = 0; frame < 100; frame++) {
        int64_t from_ns = sim_now_ns(&sim, thread);
        bool odd = frame == 60;
        if (odd && fault == RIVAL_KERNEL) {
            sim_sleep_until(&sim, *rival, from_ns - MS_NS);
            sim_launch(&sim, *rival, other, 1, 250000, SIM_FULL_GRID);
        }
        sim_push(&sim, thread, "=detector", -1);
        sim_launch(&sim, thread, stream, 5, odd && fault == SLOW_CLOCK ? 25000 : 1000,
                   SIM_FULL_GRID);
        sim_compute(&sim, thread, odd && fault == SLOW_HOST ? 250000 : 100);
        sim_launch(&sim, thread, stream, 5, odd && fault == SLOW_CLOCK ? 25000 : 1000,
                   SIM_FULL_GRID);
        sim_wait(&sim, thread, "cudaStreamSynchronize", stream);
        sim_pop(&sim, thread);
        low = odd && fault != RIVAL_KERNEL ? (struct span){from_ns, sim_now_ns(&sim, thread)} : low;
        sim_sleep_until(&sim, thread, from_ns + FRAME_US * US_NS);
    }
    add_clock(&sim, low, sim_now_ns(&sim, thread));
    return sim_finish(&sim);
}

static const struct stall *only_stall(const struct trace *of, enum stall_cause cause)
{
    find_stalls(of);
    assert_int_equal(stalls.count, 1);
    if (stalls.items[0].cause != cause)
        fail_msg("%s", stalls.items[0].evidence);
    return stalls.items;
}

TEST(a_kernel_that_had_the_gpu_is_named_with_its_launch)
{
    static const unsigned omissions[] = {0, SIM_NO_RANGES, SIM_NO_STATES};
    for (uint64_t seed = 1; seed <= 12; seed++) {
        uint32_t rival;
        struct trace *played = play(seed, omissions[seed % 3], RIVAL_KERNEL, &rival);
        const struct stall *stall = only_stall(played, STALL_GPU);
        assert_int_equal(stall->culprit, rival);
        assert_string_equal(sites_describe(played, stall->site).text, "retrain at app.py:77");
        trace_close(played);
    }
}

TEST(a_clock_that_fell_is_the_cause_only_of_slow_work_on_the_gpu)
{
    for (uint64_t seed = 1; seed <= 12; seed++) {
        uint32_t rival;
        struct trace *played = play(seed, seed % 2 ? SIM_NO_RANGES : 0, SLOW_CLOCK, &rival);
        assert_string_equal(only_stall(played, STALL_CLOCK)->brief, "GPU clock fell to 306 MHz");
        trace_close(played);
        played = play(seed, 0, SLOW_HOST, &rival);
        assert_string_equal(only_stall(played, STALL_WORK)->name, "detector");
        trace_close(played);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(one_long_gap_among_uneven_ones_is_found_exactly),
        CASE(a_dropped_frame_is_no_stall),
        CASE(what_comes_by_chance_in_bursts_or_in_batches_has_none),
        CASE(the_packets_of_a_frame_count_as_one),
        CASE(frames_that_rush_after_a_stall_do_not_hide_it),
        CASE(lost_time_is_no_stall),
        CASE(start_up_and_tear_down_are_none_but_the_same_gaps_in_a_late_attach_are),
        CASE(one_event_in_many_stages_is_one_stall_named_after_the_sink),
        CASE(work_that_goes_to_another_worker_or_is_skipped_is_no_stall),
        CASE(one_of_two_cameras_in_a_range_of_one_name_is_found),
        CASE(the_pause_between_two_epochs_is_none_but_one_inside_an_epoch_is),
        CASE(a_range_that_never_ends_is_a_stall_and_a_loop_that_has_finished_is_not),
        CASE(a_wait_for_a_reader_of_the_mappings_is_not_the_threads_own_doing),
        CASE(a_core_that_is_lost_inside_a_cuda_wait_is_not_the_gpus_doing),
        CASE(a_loops_stall_does_not_depend_on_any_one_sample),
        CASE(a_kernel_that_had_the_gpu_is_named_with_its_launch),
        CASE(a_clock_that_fell_is_the_cause_only_of_slow_work_on_the_gpu),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    stalls_release(&stalls);
    return failed;
}
