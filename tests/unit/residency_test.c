/* What the analysis makes of who held the GPU. */
#include "tests/unit/hardware_fixture.h"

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

/* The GPU has each process's kernels for half of the time, so each would run twice as fast alone.
 */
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_slicing_is_measured_and_kernels_leave_out_others_turns),
        cmocka_unit_test(a_kernel_loses_exactly_the_time_that_is_not_its_contexts),
        cmocka_unit_test(lost_turns_and_turns_of_others_alone_change_no_length),
        cmocka_unit_test(residency_settles_whether_another_process_used_the_gpu),
        cmocka_unit_test(residency_alone_names_the_holders_and_is_no_work),
        cmocka_unit_test(a_turn_that_is_stored_in_parts_is_one),
        cmocka_unit_test(the_replay_takes_lone_lengths_and_turns_from_residency),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
