/* The viewer, driven by keys on a made-up trace whose every time is known. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "model/naming/names.h"
#include "tests/support/scene.h"
#include "tests/support/unit.h"
#include "tui/viewer/actions/keys.h"
#include "tui/viewer/timeline/banner.h"

static struct scene scene;

static int open_file(void **state)
{
    (void)state;
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    return 0;
}

static int open_large_file(void **state)
{
    (void)state;
    scene_open(&scene, VIEWER_FILE, "detector", 10000);
    return 0;
}

static int open_live(void **state)
{
    (void)state;
    scene_open(&scene, VIEWER_LIVE, "detector", 200);
    return 0;
}

static int close_scene(void **state)
{
    (void)state;
    scene_close(&scene);
    return 0;
}

TEST(streams_are_named_by_the_ranges_that_feed_them)
{
    SHOWS(scene_row(&scene, "classifier"), "[clas");
    SHOWS(scene_row(&scene, "stream 14"), "[gemm");
    SHOWS(scene_row(&scene, "streams at once"), "1111");
    LACKS(scene_row(&scene, "streams at once"), "2");
    SHOWS(scene_press(&scene, "0"), "GPU 0 busy    60%");
    SHOWS(scene.text, "UNCONTENDED");
}

TEST(details_tell_where_a_kernel_came_from)
{
    const char *wanted[] = {"void nn::gemm<float>(int)",
                            "128×2×1",
                            "256×1×1",
                            "registers       40",
                            "queued          100 µs",
                            "launcher 100 › frame 25 › classifier"};
    scene_press(&scene, "/frame 25<Enter>/gemm<Enter><Enter>");
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        SHOWS(scene.text, wanted[i]);
}

TEST(jumps_follow_a_launch_and_lead_back)
{
    SHOWS(scene_press(&scene, "/frame 7<Enter>"), "range frame 7 ");
    SHOWS(scene.text, "GPU time 6.00 ms in 2 pieces");
    SHOWS(scene_press(&scene, "]"), "length 3.00 ms   at 0.071000 s");
    SHOWS(scene_press(&scene, "["), "call cudaLaunchKernel ");
    SHOWS(scene_press(&scene, "]"), "at 0.071000 s");
    SHOWS(scene_press(&scene, "bbb"), "range frame 7 ");
    SHOWS(scene_press(&scene, "/nonesuch<Enter>"), "Nothing is named 'nonesuch'");
    SHOWS(scene_press(&scene, "/read<Enter>t"), "length 2.90 ms   at 0.037000 s");
}

TEST(a_long_search_goes_on_between_frames)
{
    SHOWS(scene_press(&scene, "/frame 17<Enter>"), "Searching");
    while (viewer_work(scene.viewer))
        continue;
    SHOWS(scene_press(&scene, ""), "at 0.170000 s");
    SHOWS(scene.text, "Went round");
    SHOWS(scene_press(&scene, "/frame 9999<Enter>]"), "at 99.991000 s");
    SHOWS(scene_press(&scene, "/frame 8000<Enter>"), "Searching");
    LACKS(scene_press(&scene, "<Esc>"), "Searching");
    assert_false(viewer_work(scene.viewer));
    SHOWS(scene.text, "at 99.991000 s");
    SHOWS(scene_press(&scene, "/frame 10000<Enter>"), "Searching");
    while (viewer_work(scene.viewer))
        continue;
    SHOWS(scene_press(&scene, ""), "Nothing is named");
    while (viewer_waiting(scene.viewer))
        sched_yield();
}

TEST(a_long_path_keeps_its_innermost_range)
{
    scene_draw(&scene, 40, 24);
    SHOWS(scene_press(&scene, "/gemm<Enter>"), "from launcher 100 › … › classifier");
}

TEST(a_mark_measures_and_narrows_the_tables)
{
    SHOWS(scene_press(&scene, "/frame 7<Enter>m.m"),
          "length 18.5 ms   at 0.070000 s   GPU busy 65%");
    SHOWS(scene_press(&scene, "4"), "in the marked 18.5 ms");
    SHOWS(scene_press(&scene, "c/gemm<Enter>"), "2   6.00 ms   3.00 ms   3.00 ms   3.00 ms");
    LACKS(scene.text, "detector");
    SHOWS(scene_press(&scene, "<Enter>"), "at 0.075000 s");
}

TEST(an_idle_gap_says_what_the_threads_did)
{
    SHOWS(scene_press(&scene, "/frame 7<Enter>i"), "length 3.00 ms   at 0.078000 s");
    SHOWS(scene.text, "grabber 101 read");
    SHOWS(scene_press(&scene, "<Enter>"), "sleeper 102");
}

TEST(rows_fold_filter_and_hide)
{
    SHOWS(scene_press(&scene, ""), "1 quiet thread");
    LACKS(scene.text, "sleeper");
    SHOWS(scene_press(&scene, "H"), "sleeper");
    LACKS(scene_press(&scene, "Z"), "grabber");
    SHOWS(scene_press(&scene, "/sent<Enter>"), "grabber");
    LACKS(scene_press(&scene, "Z\\grab<Enter>"), "stream 13");
    SHOWS(scene_press(&scene, "<Esc><Esc>"), "stream 13");
}

TEST(lost_and_unknown_time_never_look_idle)
{
    trace_add_loss(scene.trace,
                   (struct loss){0, NO_ID, 1 << SOURCE_KERNELS, {78 * MS_NS, 80 * MS_NS}, 9});
    scene.trace->processes.items[0].covered[SOURCE_KERNELS].to_ns = 500 * MS_NS;
    scene.trace->window.to_ns = SECOND_NS;
    scene_update(&scene);
    SHOWS(scene_press(&scene, "0"), "lost 9");
    SHOWS(scene.text, "GPU 0 busy    60%");
    SHOWS(scene_row(&scene, "GPU 0"), "╳");
    SHOWS(scene_row(&scene, "stream 14"), "··········");
    SHOWS(scene_row(&scene, "GPU load"), "··········");
    LACKS(scene_row(&scene, "launcher"), "╳");
    LACKS(scene_press(&scene, "/frame 7<Enter>i"), "at 0.078000 s");
    SHOWS(scene_press(&scene, "5"), "9 records");
    SHOWS(scene_press(&scene, "G"), "absent: only root may read it");
}

TEST(a_row_that_is_mostly_unknown_has_no_share)
{
    scene.trace->processes.items[0].covered[SOURCE_KERNELS].to_ns = 50 * MS_NS;
    scene_update(&scene);
    SHOWS(scene_press(&scene, "0"), "GPU 0 busy      –");
}

TEST(overlap_between_contexts_is_drawn_as_taking_turns)
{
    for (uint32_t context = 1; context <= 2; context++) {
        uint32_t stream = trace_stream(scene.trace, 0, context, 20);
        struct label label = {.kind = SLICE_KERNEL, .name = trace_add_text(scene.trace, "long")};
        scene.trace->streams.items[stream].gpu = 0;
        trace_add_slice(scene.trace, trace_lane(scene.trace, LANE_STREAM, stream),
                        (struct slice){0, 500 * MS_NS, trace_add_label(scene.trace, &label), 0});
        scene_update(&scene);
        SHOWS(scene_row(&scene, "streams at once"), context == 1 ? "2222" : "▒▒▒▒");
    }
    LACKS(scene_row(&scene, "streams at once"), "2");
    SHOWS(scene_row(&scene, "stream 20"), "░░░░");
    SHOWS(scene_row(&scene, "classifier"), "░");
}

TEST(the_warning_that_bears_on_the_answer_has_the_one_row)
{
    trace_add_note(scene.trace, NOTE_INFO, "i", 0, "a footnote");
    trace_add_note(scene.trace, NOTE_WARNING, "cupti-stays", 0, "CUPTI stays");
    scene_draw(&scene, 80, 24);
    SHOWS(scene_press(&scene, ""), "! CUPTI stays");
    LACKS(scene.text, "footnote");
    int ruler_y = scene.viewer->layout.ruler_y;
    trace_add_note(
        scene.trace, NOTE_WARNING, "w", 0,
        "On this board the traced process itself must be root, so running dstop with "
        "sudo is not enough. Restart the pipeline as root, and record it again: THE-END");
    SHOWS(scene_press(&scene, ""), "! On this board");
    SHOWS(scene.text, "… 5 info (+1)");
    trace_add_note(scene.trace, NOTE_INCOMPLETE, "cut-short", 0, "the file is cut short");
    SHOWS(scene_press(&scene, ""), "! the file is cut short");
    LACKS(scene.text, "On this board");
    assert_int_equal(scene.viewer->layout.ruler_y, ruler_y);
    SHOWS(scene_press(&scene, "5"), "THE-END");
}

TEST(tensorrt_layers_start_folded)
{
    struct trace *trace = scene.trace;
    uint32_t lane = trace_lane(trace, LANE_RANGES, trace_thread(trace, 1, 103));
    const char *names[] = {"ExecutionContext::enqueue", "Conv_0"};
    for (int64_t depth = 0; depth < 2; depth++) {
        struct label label = {.kind = SLICE_RANGE, .domain = trace_add_text(trace, "TensorRT")};
        uint32_t arg = names_set(trace, &label, names[depth]);
        trace_add_slice(
            trace, lane,
            (struct slice){depth, 500 * MS_NS - depth, trace_add_label(trace, &label), arg});
    }
    scene_update(&scene);
    SHOWS(scene_press(&scene, ""), "enqueue");
    LACKS(scene.text, "Conv_0");
    SHOWS(scene_press(&scene, "/enqueue<Enter>z"), "Conv_0");
}

TEST(live_freezes_and_runs_on)
{
    SHOWS(scene_press(&scene, "<Space>"), "FROZEN");
    char *frozen = strdup(scene.text);
    scene_grow(&scene, 33);
    assert_string_equal(scene_press(&scene, ""), frozen);
    assert_int_equal(viewer_span_to_save(scene.viewer).to_ns, 2 * SECOND_NS);
    free(frozen);
    SHOWS(scene_press(&scene, "<Space>"), "all 2.33 s");
    SHOWS(scene_press(&scene, "a"), "FROZEN");
}

TEST(a_live_answer_that_is_kept_for_long_gives_its_age)
{
    char scope[64];
    struct span span = scene.viewer->extent;
    SHOWS(state_scope(scene.viewer, ANALYSIS_VERDICT, span, scope), "the last 2.00 s");
    scene_grow(&scene, 600);
    SHOWS(state_scope(scene.viewer, ANALYSIS_VERDICT, span, scope), "the 2.00 s up to 6 s ago");
    LACKS(scene_press(&scene, "<Space>"), "s ago");
}

static enum style badge_of(enum verdict verdict, double gain, const enum outlook *best)
{
    struct change change = {.outlook = best ? *best : OUTLOOK_FRAMES};
    struct gpu_result gpu = {.gain = gain, .changes = {&change, best != NULL, 1}};
    scene_draw(&scene, 80, 24);
    banner_badge(&(struct pen){&scene.grid, 0, 0, 80}, verdict, &gpu);
    return grid_at(&scene.grid, 1, 0).style;
}

TEST(the_verdict_is_red_only_when_a_change_is_worth_making)
{
    for (enum verdict verdict = VERDICT_SINGLE; verdict < VERDICTS; verdict++) {
        for (enum outlook best = 0; best < OUTLOOKS; best++)
            assert_int_equal(badge_of(verdict, 1, &best),
                             best == OUTLOOK_FRAMES ? STYLE_BADGE_BAD : STYLE_BADGE_GOOD);
        assert_int_equal(badge_of(verdict, 1, NULL), STYLE_BADGE_GOOD);
    }
    assert_int_equal(badge_of(VERDICT_SERIAL, UNMEASURED, NULL), STYLE_BADGE_BAD);
    assert_int_equal(badge_of(VERDICT_PARTLY_PARALLEL, UNMEASURED, NULL), STYLE_BADGE_WARN);
    assert_int_equal(badge_of(VERDICT_UNKNOWN, 1, NULL), STYLE_BADGE);
}

TEST(an_arrow_in_ascii_is_not_a_greater_than_sign)
{
    scene_draw(&scene, 80, 24);
    scene.grid.ascii = true;
    struct pen pen = {&scene.grid, 0, 0, 80};
    grid_text(&pen, STYLE_PLAIN, "61 → 88");
    assert_int_equal(pen.x, grid_text_width(&scene.grid, "61 → 88"));
    for (int x = 0; x < 8; x++)
        assert_int_equal(grid_at(&scene.grid, x, 0).character, "61 -> 88"[x]);
}

TEST(a_trigger_holds_the_latest_or_the_slowest)
{
    SHOWS(scene_press(&scene, "t"), "LATEST frame");
    char *held = strdup(scene_row(&scene, "stream 14"));
    scene_grow(&scene, 7);
    assert_string_equal(scene_row(&scene, "stream 14"), held);
    SHOWS(scene.text, "range frame 204 ");
    free(held);
    SHOWS(scene_press(&scene, "/read<Enter>tt"), "SLOWEST read");
    scene_grow(&scene, 7);
    SHOWS(scene_press(&scene, ""), "length 2.90 ms   at 0.037000 s");
    SHOWS(scene_press(&scene, "t"), "LIVE");
}

TEST(time_beyond_the_recording_is_not_idle)
{
    scene_press(&scene, " ");
    struct axis *axis = &scene.viewer->at.axis;
    for (int side = 0; side < 2; side++) {
        int64_t edge_ns = side ? scene.viewer->extent.to_ns : scene.viewer->extent.from_ns;
        axis->from_ns = edge_ns - axis->columns / 2 * axis->column_ns;
        SHOWS(scene_row(&scene, "GPU 0 busy"), "··········");
        SHOWS(scene_row(&scene, "stream 14"), "··········");
        SHOWS(scene_row(&scene, "launcher"), "··········");
    }
}

TEST(a_trigger_on_the_newest_instance_holds_a_whole_one)
{
    scene_press(&scene, " /frame 199<Enter>fsst");
    SHOWS(scene.text, "LATEST frame");
    assert_true(axis_span(scene.viewer->at.axis).to_ns <= scene.viewer->extent.to_ns);
}

TEST(a_running_kernel_and_an_open_range_are_not_idle)
{
    struct trace *trace = scene.trace;
    struct label label = {.kind = SLICE_RANGE, .name = trace_add_text(trace, "stuck")};
    struct lane *lane = &trace->lanes.items[trace->threads.items[0].lanes[LANE_RANGES]];
    trace->window.to_ns = 2600 * MS_NS;
    assert_true(ARRAY_PUSH(lane->open, (struct slice){2 * SECOND_NS, 2600 * MS_NS,
                                                      trace_add_label(trace, &label), 0}));
    scene_update(&scene);
    SHOWS(scene_row(&scene, "GPU 0"), "····················");
    SHOWS(scene_row(&scene, "launcher"), "[stuck");
}

TEST(the_manual_lists_every_key)
{
    static char manual[32768];
    FILE *file = fopen("docs/viewer.md", "r");
    assert_non_null(file);
    assert_in_range(fread(manual, 1, sizeof manual, file), 1, sizeof manual - 1);
    fclose(file);
    const char *at = strstr(manual, "| Keys | What they do |\n|---|---|\n");
    assert_non_null(at);
    at = strstr(at, "-|\n") + 3;
    for (size_t i = 0; i < key_binding_count; i++) {
        char keys[KEYS_TEXT_BYTES], line[256];
        int length = snprintf(line, sizeof line, "| `%s` | %s |\n",
                              keys_text(&key_bindings[i], SIZE_MAX, keys), key_bindings[i].help);
        if (strncmp(at, line, (size_t)length) != 0)
            fail_msg("the manual should go on with: %s", line);
        at += length;
    }
    assert_int_not_equal(*at, '|');
}

#define ON_FILE(test) cmocka_unit_test_setup_teardown(test, open_file, close_scene)
#define ON_LIVE(test) cmocka_unit_test_setup_teardown(test, open_live, close_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FILE(streams_are_named_by_the_ranges_that_feed_them),
        ON_FILE(details_tell_where_a_kernel_came_from),
        ON_FILE(jumps_follow_a_launch_and_lead_back),
        cmocka_unit_test_setup_teardown(a_long_search_goes_on_between_frames, open_large_file,
                                        close_scene),
        ON_FILE(a_long_path_keeps_its_innermost_range),
        ON_FILE(a_mark_measures_and_narrows_the_tables),
        ON_FILE(an_idle_gap_says_what_the_threads_did),
        ON_FILE(rows_fold_filter_and_hide),
        ON_FILE(lost_and_unknown_time_never_look_idle),
        ON_FILE(a_row_that_is_mostly_unknown_has_no_share),
        ON_FILE(overlap_between_contexts_is_drawn_as_taking_turns),
        ON_FILE(the_warning_that_bears_on_the_answer_has_the_one_row),
        ON_FILE(tensorrt_layers_start_folded),
        ON_LIVE(live_freezes_and_runs_on),
        ON_LIVE(a_live_answer_that_is_kept_for_long_gives_its_age),
        ON_FILE(the_verdict_is_red_only_when_a_change_is_worth_making),
        ON_FILE(an_arrow_in_ascii_is_not_a_greater_than_sign),
        ON_LIVE(a_trigger_holds_the_latest_or_the_slowest),
        ON_LIVE(time_beyond_the_recording_is_not_idle),
        ON_LIVE(a_trigger_on_the_newest_instance_holds_a_whole_one),
        ON_LIVE(a_running_kernel_and_an_open_range_are_not_idle),
        cmocka_unit_test(the_manual_lists_every_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
