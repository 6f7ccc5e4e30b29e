/* States, samples, sites and wakers in the viewer, on made-up traces whose every time is known. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model/analysis/threads/states.h"
#include "model/base/clock.h"
#include "tests/support/scene.h"
#include "tests/support/unit.h"
#include "tui/viewer/state/state.h"

static struct scene scene;

static int open_threads(void **state)
{
    (void)state;
    scene_open_threads(&scene, VIEWER_STILL, "suppress_boxes", 50);
    return 0;
}

static int open_live(void **state)
{
    (void)state;
    scene_open_threads(&scene, VIEWER_LIVE, "suppress_boxes", 200);
    return 0;
}

static int open_gpu(void **state)
{
    (void)state;
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    return 0;
}

static int close_scene(void **state)
{
    (void)state;
    scene_close(&scene);
    return 0;
}

/* Shows the time from `from_ms` on, at eight columns a millisecond. */
static void look_at(int64_t from_ms)
{
    scene_press(&scene, "1");
    scene.viewer->at.axis.from_ns = from_ms * MS_NS;
    scene.viewer->at.axis.column_ns = MS_NS / 8;
}

/* Selects what the thread's state row has at that time. */
static const char *point_at(uint32_t thread, int64_t time_us)
{
    struct position *at = &scene.viewer->at;
    look_at(time_us / 10000 * 10);
    at->track = (struct track){.kind = TRACK_LANE,
                               .owner = scene.trace->threads.items[thread].lanes[LANE_STATE]};
    at->cursor_ns = time_us * US_NS;
    return scene_press(&scene, "lh");
}

static void add_slice(uint32_t thread, struct label label, const char *name, int64_t from_us,
                      int64_t to_us, uint32_t arg)
{
    struct trace *trace = scene.trace;
    label.name = trace_add_text(trace, name);
    assert_true(trace_add_slice(
        trace, trace_lane(trace, slice_descriptors[label.kind].lane, thread),
        (struct slice){from_us * US_NS, to_us * US_NS, trace_add_label(trace, &label), arg}));
}

TEST(a_state_row_names_its_waits_and_stands_in_for_the_cpu_row)
{
    look_at(100);
    assert_string_equal(scene_row(&scene, "detector"),
                        "lock                ████████████████████GIL                 core"
                        "███████████████");
    SHOWS(scene_row(&scene, "classifier"), "I/O                 GIL ");
    SHOWS(scene.text, "GIL held");
    LACKS(scene.text, " cpu ");
    SHOWS(scene_press(&scene, "/classify<Enter>z"), " cpu ");
    look_at(100);
    scene.grid.ascii = true;
    SHOWS(scene_press(&scene, ""), "|lock                ####################GIL ");
}

TEST(zoomed_out_a_state_row_has_the_share_and_the_main_wait)
{
    scene_grow(&scene, 3110);
    SHOWS(scene_press(&scene, "0"), "detector 201  45%");
    SHOWS(scene_row(&scene, "detector"), "▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄");
    SHOWS(scene_row(&scene, "camera"), "lock▁▁▁▁▁▁▁▁▁▁");
    LACKS(scene_row(&scene, "camera"), "sleep");
    SHOWS(scene.text, " suppress_boxes ~");
    LACKS(scene.text, "<suppress_boxes");
}

TEST(unknown_and_lost_states_never_look_like_waits)
{
    uint32_t sources = 1 << SOURCE_STATES | 1 << SOURCE_STACKS;
    trace_add_loss(scene.trace, (struct loss){0, NO_ID, sources, {101 * MS_NS, 102 * MS_NS}, 3});
    scene.trace->window.to_ns = SECOND_NS;
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        scene.trace->processes.items[0].covered[source].to_ns = SECOND_NS;
    scene_update(&scene);
    look_at(100);
    SHOWS(scene_row(&scene, "detector"), "╳╳╳╳╳╳╳╳");
    SHOWS(scene_row(&scene, "sampled  "), "╳╳╳╳╳╳╳╳");
    LACKS(scene_row(&scene, "camera"), "╳");
    look_at(499);
    SHOWS(scene_row(&scene, "detector"), "████████··········");
    SHOWS(scene_row(&scene, "sampled  "), "··········");
}

TEST(samples_nest_the_users_functions)
{
    look_at(100);
    SHOWS(scene_row(&scene, "sampled  "), "<detect:26         ][detect ");
    SHOWS(scene_press(&scene, ""), "│<get               ][suppress_boxes ");
    LACKS(scene.text, "_bootstrap");
    LACKS(scene.text, "__enter__");
    LACKS(scene.text, "<work");
    SHOWS(scene_press(&scene, "/suppress<Enter>z"), "<work");
    LACKS(scene.text, "_bootstrap");
}

TEST(a_sample_is_not_drawn_far_past_its_time_while_its_thread_runs)
{
    uint32_t thread = trace_thread(scene.trace, 0, 210);
    scene.trace->threads.items[thread].name = trace_add_text(scene.trace, "sparse");
    struct label sample = {.kind = SLICE_STACK,
                           .stack = scene_stack(&scene, "main.<locals>.step app.py:1")};
    add_slice(thread, sample, "", 100000, 120000, 10000);
    add_slice(thread, (struct label){.kind = SLICE_RUNNING}, "", 0, 110000, 0);
    add_slice(thread, (struct label){.kind = SLICE_WAIT_GIL}, "", 110000, 120000, 0);
    add_slice(thread, (struct label){.kind = SLICE_GIL}, "", 110000, 120000, 0);
    scene_update(&scene);
    look_at(100);
    SHOWS(scene_press(&scene, ""), "│<step:1      ]····················");
    look_at(110);
    SHOWS(scene_press(&scene, ""), "│<step:1                                        ");
    LACKS(scene_row(&scene, "GIL held"), "sparse");
    SHOWS(scene_row(&scene, "GIL held"), "··········");
}

TEST(the_last_row_of_a_deep_stack_is_its_site)
{
    uint32_t thread = trace_thread(scene.trace, 0, 210);
    const char *stacks[] = {"a app.py:1", "a app.py:2 b app.py:3 c app.py:4 d app.py:5 "
                                          "fifth app.py:6 deepest app.py:7"};
    for (int64_t i = 0; i < 2; i++)
        add_slice(thread,
                  (struct label){.kind = SLICE_STACK, .stack = scene_stack(&scene, stacks[i])}, "",
                  i * 250000, (i + 1) * 250000, 240000);
    scene_update(&scene);
    SHOWS(scene_press(&scene, "/deepest<Enter>"), "deepest:7");
    SHOWS(scene.text, "sampled│");
    LACKS(scene.text, "fifth");
    SHOWS(scene_press(&scene, "z"), "fifth");
}

TEST(the_gil_has_one_row_for_its_process)
{
    look_at(100);
    SHOWS(scene_row(&scene, "GIL held"), "[detector          ][classifier    ]◆━━━");
    SHOWS(scene_press(&scene, "gj."), "holds the GIL");
    look_at(100);
    scene.viewer->at.cursor_ns = 107300 * US_NS;
    SHOWS(scene_press(&scene, "lh"), "garbage collection");
    SHOWS(scene_press(&scene, "f"), "[◆ GC in cla");
    SHOWS(scene_press(&scene, "."), "in detector 201");
}

TEST(only_threads_that_work_or_are_waited_for_have_rows)
{
    SHOWS(scene_press(&scene, ""), "2 quiet threads");
    LACKS(scene.text, "heartbeat");
    uint32_t waiter = trace_thread(scene.trace, 1, 301);
    add_slice(waiter, (struct label){.kind = SLICE_WAIT_IO}, "read", 0, 9995, 203);
    scene_update(&scene);
    LACKS(scene_press(&scene, ""), "heartbeat");
    SHOWS(scene_press(&scene, "0"), "heartbeat");
    LACKS(scene.text, "MainThread");
}

TEST(a_key_follows_the_wakers)
{
    SHOWS(point_at(1, 106000), "waits for the GIL");
    SHOWS(scene.text, "woken by classifier 202");
    SHOWS(scene.text, "sampled in suppress_boxes, app.py:20");
    SHOWS(scene_press(&scene, "u"), "classifier 202 woke detector 201 here");
    assert_int_equal(scene.viewer->at.cursor_ns, 107500 * US_NS - 1);
    SHOWS(scene_press(&scene, "u"), "detector 201 woke classifier 202 here");
    SHOWS(scene_press(&scene, "u"), "grab.py 300 woke detector 201 here");
    SHOWS(scene_press(&scene, "u"), "grab.py 300 was woken by a timer");
    SHOWS(scene.text, "length 2.00 ms   at 0.100000 s");
    SHOWS(scene_press(&scene, "bbbb"), "length 2.50 ms   at 0.105000 s");
    point_at(2, 101000);
    SHOWS(scene_press(&scene, "u"), "woken by a thread outside the recording");
    scene.trace->processes.items[0].covered[SOURCE_WAKEUPS] = (struct span){0};
    SHOWS(scene_press(&scene, "u"), "Who woke whom was not recorded");
}

TEST(a_waker_that_has_just_stopped_is_found_where_it_ran)
{
    uint32_t thread = trace_thread(scene.trace, 1, 301);
    add_slice(thread, (struct label){.kind = SLICE_WAIT_IO}, "read", 100000, 103040, 300);
    scene_update(&scene);
    point_at(thread, 101000);
    SHOWS(scene_press(&scene, "u"), "length 1.00 ms   at 0.102000 s");
}

TEST(a_wait_in_parts_is_one_wait)
{
    scene_press(&scene, "H");
    SHOWS(point_at(0, 101000), "length at least 500 ms");
    SHOWS(scene.text, "not woken");
    SHOWS(scene_press(&scene, "."), "There is nothing later");
}

TEST(samples_are_found_by_function_or_line)
{
    SHOWS(scene_press(&scene, "/app.py:19<Enter>"), "from suppress_boxes, app.py:19");
    SHOWS(scene_press(&scene, "/camera:13<Enter>"), "from camera, app.py:13");
    SHOWS(scene_press(&scene, "/beat<Enter>"), "heartbeat 203");
    SHOWS(scene.text, "1 quiet thread");
    SHOWS(scene_press(&scene, "/app.py:1<Enter>"), "Nothing is named");
}

TEST(details_have_the_whole_stack_and_the_source_line)
{
    SHOWS(scene_press(&scene, "/detect:26<Enter><Enter>"), "▸ detect ");
    SHOWS(scene.text, "/usr/lib/python3.8/synchronize.py:95");
    SHOWS(scene.text, "_bootstrap");
    SHOWS(scene.text, "cannot be read here");

    char path[] = "/tmp/dstop-details-XXXXXX.py", text[] = "def lone():\n    frames.get()\n";
    int fd = mkstemps(path, 3);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
    struct stack_frame frame = {0, trace_add_text(scene.trace, "lone"),
                                trace_add_text(scene.trace, path), 2, 0};
    add_slice(trace_thread(scene.trace, 0, 210),
              (struct label){.kind = SLICE_STACK, .stack = trace_add_frame(scene.trace, frame)}, "",
              0, 1000, 0);
    scene_update(&scene);
    bool hidden = !strstr(scene_press(&scene, "q/lone<Enter><Enter>"), "frames.get()");
    scene.trace->zero_unix_ns = clock_read_ns(CLOCK_REALTIME) + 600 * SECOND_NS;
    scene_press(&scene, "q<Enter>");
    unlink(path);
    assert_true(hidden);
    SHOWS(scene.text, "frames.get()");
}

TEST(top_lists_the_sites_with_quiet_threads_last)
{
    scene_draw(&scene, 80, 24);
    SHOWS(scene_press(&scene, "4"), "Sampled sites in all 500 ms");
    SHOWS(scene.text, "350 ms   70%  grab.py     camera            app.py:14         lock 100%");
    assert_true(strstr(scene.text, "app.py:19") < strstr(scene.text, "heartbeat"));
    SHOWS(scene_press(&scene, "l"), ">   350 ms   70%  detector    suppress_boxes");
    SHOWS(scene_press(&scene, "/:26<Enter><Enter>"), "from detect, app.py:26");
}

TEST(a_program_with_no_gpu_opens_on_its_bottleneck)
{
    scene_draw(&scene, 80, 24);
    LACKS(scene_press(&scene, ""), "UNKNOWN");
    const struct bottleneck *bottleneck =
        &state_analysis(scene.viewer, ANALYSIS_STAGES)->stages.bottleneck;
    char start[24];
    snprintf(start, sizeof start, "%.20s", bottleneck->sentence);
    SHOWS(scene.text, start);
    assert_int_equal(scene.trace->lanes.items[scene.viewer->at.selected.lane].owner,
                     bottleneck->thread);
    SHOWS(scene_press(&scene, "2"), start);
    LACKS(scene.text, "UNKNOWN");
    SHOWS(scene_press(&scene, "<Enter>"), "sampled stack");
}

TEST(live_states_roll_on)
{
    SHOWS(scene_press(&scene, ""), "detector 201  45%");
    trace_trim(scene.trace, SECOND_NS);
    scene_grow(&scene, 100);
    SHOWS(scene_press(&scene, " 0"), "detector 201  45%");
    SHOWS(scene.text, "classifier    25%");
}

TEST(a_cuda_wait_lies_over_a_thread_that_spins)
{
    add_slice(0, (struct label){.kind = SLICE_RUNNING}, "", 0, 500000, 0);
    scene_update(&scene);
    look_at(100);
    SHOWS(scene_row(&scene, "state"), "███████▅gpu  ");
    SHOWS(point_at(0, 102000), "call cudaDeviceSynchronize");
    SHOWS(scene_press(&scene, "0"), "state        37%");
}

TEST(a_kernel_has_the_site_of_its_launch_and_a_probe_its_function)
{
    uint32_t thread = trace_thread(scene.trace, 0, 110);
    struct label launch = {.kind = SLICE_CALL,
                           .stack = scene_stack(&scene, "detect app.py:41 forward conv.py:9")};
    add_slice(thread, launch, "cudaLaunchKernel", 8100, 8200, 9001);
    add_slice(thread, (struct label){.kind = SLICE_CALL}, "cudaLaunchKernel", 8200, 8300, 9002);
    add_slice(0, (struct label){.kind = SLICE_KERNEL}, "opening", 8300, 8400, 9001);
    add_slice(0, (struct label){.kind = SLICE_KERNEL}, "closing", 8400, 8500, 9002);
    add_slice(thread,
              (struct label){.kind = SLICE_PROBE, .stack = scene_stack(&scene, "count app.py:7")},
              "osd.sink", 9000, 9500, 0);
    add_slice(thread, (struct label){.kind = SLICE_STACK, .stack = launch.stack}, "", 0, 9000, 0);
    scene_update(&scene);
    SHOWS(scene_press(&scene, "/opening<Enter>"), "from detect, app.py:41   in thread 110");
    SHOWS(scene_press(&scene, "<Enter>"), "conv.py:9");
    SHOWS(scene_press(&scene, "q[f"), "cudaLaunchKernel app.py:41");
    SHOWS(scene_press(&scene, "/closing<Enter>"), "after launch in detect, app.py:41");
    SHOWS(scene_press(&scene, "/count<Enter>"), "─ probe count ");
    SHOWS(scene.text, "from count, app.py:7   pad osd.sink");
    LACKS(scene.text, "sampled");
    SHOWS(scene_press(&scene, "z"), "sampled");
    LACKS(scene_press(&scene, "04"), "app.py:41");
    SHOWS(scene_press(&scene, "C"), "app.py:41");
}

/* Calls arrive late, and old time is trimmed away. */
TEST(the_running_sums_agree_with_a_walk)
{
    static const char *const calls[] = {"cudaLaunchKernel", "cudaStreamSynchronize"};
    struct trace *trace = scene.trace;
    uint32_t thread = trace_thread(trace, 0, 110);
    uint64_t seed = 7;
    for (int64_t round = 0, state_us = 0, call_us = 0; round < 60; round++) {
        for (uint32_t n = unit_random(&seed, 200); n > 0; n--) {
            int64_t from_us = state_us + (unit_random(&seed, 20) ? 0 : 30);
            state_us = from_us + unit_random(&seed, round % 7 ? 100 : 2000);
            add_slice(
                thread,
                (struct label){.kind = (uint16_t)(SLICE_RUNNING + unit_random(&seed, RUN_STATES))},
                "", from_us, state_us, 0);
        }
        while (round % 3 == 0 && call_us < state_us) {
            int64_t from_us = call_us + unit_random(&seed, 200);
            call_us = from_us + unit_random(&seed, 100);
            add_slice(thread, (struct label){.kind = SLICE_CALL}, calls[unit_random(&seed, 2)],
                      from_us, call_us, 0);
        }
        trace->window.to_ns = max_ns(trace->window.to_ns, state_us * US_NS);
        if (round % 10 == 9)
            trace_trim(trace, state_us / 2 * US_NS);
        scene_update(&scene);
        for (int i = 0; i < 40; i++) {
            uint32_t length_us = (uint32_t)(span_length_ns(trace->window) / US_NS);
            struct span span = {trace->window.from_ns + unit_random(&seed, length_us) * US_NS, 0};
            span.to_ns = span.from_ns + (unit_random(&seed, length_us) >> i % 8) * US_NS;
            struct state_times walked,
                summed = thread_digest_states(scene.viewer->digest, thread, span);
            states_sum(trace, thread, span, walked.ns);
            assert_memory_equal(&walked, &summed, sizeof walked);
        }
    }
}

#define ON_THREADS(test) cmocka_unit_test_setup_teardown(test, open_threads, close_scene)
#define ON_GPU(test) cmocka_unit_test_setup_teardown(test, open_gpu, close_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_THREADS(a_state_row_names_its_waits_and_stands_in_for_the_cpu_row),
        ON_THREADS(zoomed_out_a_state_row_has_the_share_and_the_main_wait),
        ON_THREADS(unknown_and_lost_states_never_look_like_waits),
        ON_THREADS(samples_nest_the_users_functions),
        ON_THREADS(a_sample_is_not_drawn_far_past_its_time_while_its_thread_runs),
        ON_THREADS(the_last_row_of_a_deep_stack_is_its_site),
        ON_THREADS(the_gil_has_one_row_for_its_process),
        ON_THREADS(only_threads_that_work_or_are_waited_for_have_rows),
        ON_THREADS(a_key_follows_the_wakers),
        ON_THREADS(a_waker_that_has_just_stopped_is_found_where_it_ran),
        ON_THREADS(a_wait_in_parts_is_one_wait),
        ON_THREADS(samples_are_found_by_function_or_line),
        ON_THREADS(details_have_the_whole_stack_and_the_source_line),
        ON_THREADS(top_lists_the_sites_with_quiet_threads_last),
        ON_THREADS(a_program_with_no_gpu_opens_on_its_bottleneck),
        cmocka_unit_test_setup_teardown(live_states_roll_on, open_live, close_scene),
        ON_GPU(a_cuda_wait_lies_over_a_thread_that_spins),
        ON_GPU(a_kernel_has_the_site_of_its_launch_and_a_probe_its_function),
        ON_GPU(the_running_sums_agree_with_a_walk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
