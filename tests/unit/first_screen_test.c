/* The first screen: where it opens, which rows it has, its health table, and what live mode holds.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/scene.h"
#include "tests/support/unit.h"
#include "tui/viewer/state/state.h"

static struct scene scene;

static int close_scene(void **state)
{
    (void)state;
    scene_close(&scene);
    return 0;
}

/* Live answers are paced by the real clock, and a file's are kept. */
static void renew_answers(void)
{
    assert_true(analysis_cache_close(scene.viewer->cache));
    scene.viewer->cache = analysis_cache_open(scene.trace, NULL, 0);
}

/* The program makes no frame for that long. */
static void pause_ms(int length_ms)
{
    scene.frames += (int)(length_ms * MS_NS / SCENE_FRAME_NS);
    scene_grow(&scene, 0);
}

/* As live mode does: a screen for every 200 ms. */
static void run_ms(int length_ms)
{
    for (int ms = 0; ms < length_ms && !scene.viewer->frozen; ms += 200) {
        scene_grow(&scene, 20);
        scene_press(&scene, "");
    }
}

static void add_slice(uint32_t lane, enum slice_kind kind, const char *name, int64_t from_ms,
                      int64_t to_ms)
{
    struct label label = {.kind = (uint16_t)kind, .name = trace_add_text(scene.trace, name)};
    assert_true(trace_add_slice(
        scene.trace, lane,
        (struct slice){from_ms * MS_NS, to_ms * MS_NS, trace_add_label(scene.trace, &label), 0}));
}

static uint32_t add_thread(const char *name, int32_t tid, enum lane_kind kind)
{
    uint32_t thread = trace_thread(scene.trace, 0, tid);
    scene.trace->threads.items[thread].name = trace_add_text(scene.trace, name);
    return trace_lane(scene.trace, kind, thread);
}

static bool has_style(enum style style)
{
    for (int y = 0; y < scene.viewer->layout.ruler_y; y++)
        for (int x = 0; x < scene.grid.columns; x++)
            if (grid_at(&scene.grid, x, y).style == style)
                return true;
    return false;
}

static double visible_frames(void)
{
    return (double)span_length_ns(axis_span(scene.viewer->at.axis)) / SCENE_FRAME_NS;
}

/* Puts healthy paths into the stages' result, before the first screen. */
static struct pipeline *add_paths(size_t count)
{
    struct pipelines *paths = &state_analysis(scene.viewer, ANALYSIS_STAGES)->stages.pipelines;
    assert_null(paths->count ? paths->items : NULL);
    free(paths->items);
    paths->items = calloc(count, sizeof *paths->items);
    assert_non_null(paths->items);
    for (paths->count = 0; paths->count < count; paths->count++) {
        struct pipeline *path = &paths->items[paths->count];
        *path = (struct pipeline){.in_hz = 25,
                                  .out_hz = 25,
                                  .latency_ns = 12 * MS_NS,
                                  .thread = NO_ID,
                                  .period_ns = 40 * MS_NS,
                                  .at_ns = 100 * MS_NS};
        snprintf(path->title, sizeof path->title, "cam%zu → out", paths->count);
    }
    return paths->items;
}

TEST(a_stuck_path_is_the_headline_beside_gpu_work)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    struct pipeline *path = add_paths(1);
    path->state = PIPELINE_STUCK;
    path->thread = trace_find_thread(scene.trace, 0, 102);
    snprintf(path->sentence, sizeof path->sentence, "cam0 has hung.");
    snprintf(path->remark, sizeof path->remark, "in detect");
    scene_draw(&scene, 80, 24);
    SHOWS(scene_press(&scene, ""), "\n  STUCK  cam0 has hung.");
    SHOWS(scene.text, "UNCONTENDED");
    SHOWS(scene.text, "stuck in detect");
    assert_true(has_style(STYLE_BADGE_BAD) && !has_style(STYLE_BADGE_GOOD));
    SHOWS(scene.text, "sleeper");
    SHOWS(scene.text, "stream 13");
    SHOWS(scene.text, "stream 14");
}

TEST(it_opens_on_three_frames_of_a_path_that_drops)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    add_paths(2)->state = PIPELINE_DROPPING;
    scene_press(&scene, "");
    assert_in_range((int)(10 * visible_frames()), 120, 130);
    assert_in_range(axis_column(scene.viewer->at.axis, 100 * MS_NS), 30, 50);
}

TEST(latency_that_is_not_known_is_no_number)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    struct pipeline *paths = add_paths(2);
    paths[0].latency_ns = paths[1].latency_ns = paths[0].part_latency_ns = UNMEASURED;
    paths[1].part_latency_ns = 7 * MS_NS;
    SHOWS(scene_press(&scene, ""), "  –        0  ok");
    SHOWS(scene.text, "≥7.00 ms        0  ok");
    assert_true(has_style(STYLE_BADGE_GOOD));
}

TEST(many_paths_fold_to_the_worst_and_leave_a_timeline)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    struct pipeline *paths = add_paths(32);
    for (size_t sick = 0; sick <= 12; sick += 12) {
        for (size_t i = 0; i <= sick; i++)
            paths[i].state = PIPELINE_DROPPING;
        for (int rows = 20; rows <= 60; rows += 4) {
            scene_draw(&scene, 80, rows);
            SHOWS(scene_press(&scene, ""), "cam0 → out");
            SHOWS(scene.text, sick ? " more, not all ok" : " more, all ok");
            assert_true(scene.viewer->layout.track_rows >= rows / 3);
        }
    }
}

TEST(a_stall_is_marked_and_is_never_beside_green)
{
    scene_open(&scene, VIEWER_STILL, "detector", 100);
    pause_ms(200);
    scene_grow(&scene, 100);
    SHOWS(scene_press(&scene, ""), " STALL");
    assert_false(has_style(STYLE_BADGE_GOOD));
    SHOWS(scene_row(&scene, "all 2.20 s"), "!!!");
    struct span visible = axis_span(scene.viewer->at.axis);
    assert_true(visible.from_ns < 990 * MS_NS && visible.to_ns > 1210 * MS_NS);
    assert_true(span_length_ns(visible) < 500 * MS_NS);
    SHOWS(scene_press(&scene, "/frame 7<Enter>mm"), "!!!");
}

TEST(quiet_is_judged_on_the_visible_time)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    uint32_t stream = trace_stream(scene.trace, 0, 1, 20);
    scene.trace->streams.items[stream].gpu = 0;
    add_slice(trace_lane(scene.trace, LANE_STREAM, stream), SLICE_COPY, "", 1, 2);
    add_slice(add_thread("loader", 103, LANE_RANGES), SLICE_RANGE, "load", 0, 60);
    scene_update(&scene);
    LACKS(scene_press(&scene, ""), "loader");
    LACKS(scene.text, "stream 20");
    SHOWS(scene.text, "1 idle stream, 2 quiet threads");
    SHOWS(scene_press(&scene, "0"), "loader");
    SHOWS(scene.text, "stream 20");
    LACKS(scene_press(&scene, "b"), "loader");
    SHOWS(scene_press(&scene, "wwwwwwwwwwww"), "grabber");
    SHOWS(scene.text, "stream 13");
    SHOWS(scene_press(&scene, "/load<Enter>ddddddddddddddd"), ">  loader");
}

TEST(the_chosen_row_keeps_its_place_as_others_come_and_go)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    for (int32_t i = 0; i < 40; i++)
        add_slice(add_thread("worker", 200 + i, LANE_RANGES), SLICE_RANGE, "job", 0,
                  i % 2 ? 500 : 100);
    scene_update(&scene);
    scene_draw(&scene, 80, 24);
    scene_press(&scene, "<PgDn>");
    scene_press(&scene, "kk");
    size_t count = scene.viewer->tracks.list.count;
    size_t row = state_track(scene.viewer) - scene.viewer->first_track;
    struct track chosen = scene.viewer->at.track;
    scene_press(&scene, "0");
    assert_int_equal(scene.viewer->tracks.list.count, count + 20);
    assert_true(tracks_same(scene.viewer->at.track, chosen));
    assert_int_equal(state_track(scene.viewer) - scene.viewer->first_track, row);
}

TEST(a_stream_whose_records_were_lost_is_not_idle)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    uint32_t stream = trace_stream(scene.trace, 0, 1, 20);
    scene.trace->streams.items[stream].gpu = 0;
    add_slice(trace_lane(scene.trace, LANE_STREAM, stream), SLICE_COPY, "", 1, 2);
    trace_add_loss(scene.trace,
                   (struct loss){0, NO_ID, 1 << SOURCE_KERNELS, {5 * MS_NS, 500 * MS_NS}, 9});
    scene_update(&scene);
    SHOWS(scene_row(&scene, "stream 20"), "╳╳╳");
}

TEST(the_agents_thread_is_neither_shown_nor_counted)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    add_slice(add_thread("dstop-agent", 103, LANE_CPU), SLICE_CPU, "", 0, 500);
    scene_update(&scene);
    SHOWS(scene_press(&scene, ""), "1 quiet thread ");
    const char *const tours[] = {"0", "H", "\\dstop<Enter>", "<Esc>i<Enter>"};
    for (size_t i = 0; i < COUNT_OF(tours); i++)
        LACKS(scene_press(&scene, tours[i]), "dstop-agent");
}

TEST(a_wait_inside_an_element_is_not_drawn_as_work)
{
    scene_open(&scene, VIEWER_STILL, "detector", 50);
    uint32_t lane = add_thread("queue:src", 103, LANE_RANGES);
    for (int64_t ms = 0; ms < 500; ms += 10) {
        add_slice(lane, SLICE_ELEMENT, "queue", ms, ms + 10);
        add_slice(lane, SLICE_ELEMENT_WAIT, "blocked", ms + 2, ms + 10);
    }
    scene.trace->processes.items[0].covered[SOURCE_ELEMENTS] = scene.trace->window;
    scene_update(&scene);
    SHOWS(scene_row(&scene, "queue:src"), "─────]");
    scene_press(&scene, "0");
    LACKS(scene_row(&scene, "queue:src"), "█");
    SHOWS(scene_row(&scene, "queue:src"), "▃");
}

static void await_answers(void)
{
    for (int round = 0; round < 3; round++, scene_press(&scene, ""))
        while (viewer_waiting(scene.viewer))
            sched_yield();
}

/* A third model, at a tenth of the others' rate, which only the analysis tells of. */
static void add_large_file(void)
{
    scene_open(&scene, VIEWER_FILE, "detector", 3000);
    uint32_t stream = trace_stream(scene.trace, 0, 1, 20);
    scene.trace->streams.items[stream].gpu = 0;
    scene.trace->streams.items[stream].kind = STREAM_NON_BLOCKING;
    for (int64_t ms = 0; ms < 30000; ms += 100)
        add_slice(trace_lane(scene.trace, LANE_STREAM, stream), SLICE_KERNEL, "track", ms, ms + 30);
    scene_update(&scene);
}

/* If this thread loses its core, the answer is there for the first frame, and is not late. */
static void open_large_file(void)
{
    add_large_file();
    for (int tries = 0; tries < 100 && !strstr(scene_press(&scene, ""), "Working out"); tries++) {
        await_answers();
        scene_close(&scene);
        add_large_file();
    }
    SHOWS(scene.text, "Working out");
}

TEST(a_late_analysis_places_the_view_again)
{
    open_large_file();
    await_answers();
    assert_in_range((int)visible_frames(), 30, 32);
}

TEST(a_late_analysis_leaves_the_view_once_a_key_was_pressed)
{
    open_large_file();
    /* With no frame before it, which might have the answer. */
    viewer_press(scene.viewer, (struct key_event){.code = 'j'});
    await_answers();
    LACKS(scene.text, "Working out");
    assert_int_equal((int)visible_frames(), 3);
}

TEST(live_holds_a_steady_beat_and_rolls_while_it_has_stopped)
{
    scene_open(&scene, VIEWER_LIVE, "detector", 200);
    char *held = strdup(scene_row(&scene, "stream 14"));
    SHOWS(scene.text, "held still on the latest frame");
    assert_int_equal((int)visible_frames(), 3);
    scene_grow(&scene, 7);
    assert_string_equal(scene_row(&scene, "stream 14"), held);
    pause_ms(1200);
    SHOWS(scene_press(&scene, ""), "rolling");
    LACKS(scene_row(&scene, "stream 14"), "gemm");
    run_ms(2200);
    assert_string_equal(scene_row(&scene, "stream 14"), held);
    scene_press(&scene, "0 ");
    assert_string_equal(scene_row(&scene, "stream 14"), held);
    free(held);
    scene_press(&scene, "<Esc>");
    run_ms(2200);
    SHOWS(scene.text, "rolling");
}

TEST(a_trigger_that_the_user_set_says_how_old_its_picture_is)
{
    scene_open(&scene, VIEWER_LIVE, "detector", 200);
    LACKS(scene_press(&scene, "t"), "s ago");
    pause_ms(2500);
    SHOWS(scene_press(&scene, ""), "LATEST frame 3 s ago");
}

TEST(live_freezes_on_one_stall_that_no_rolling_answer_saw)
{
    scene_open(&scene, VIEWER_LIVE, "detector", 200);
    pause_ms(300);
    scene_grow(&scene, 100);
    SHOWS(scene_press(&scene, "T"), "awaits a stall");
    run_ms(4000);
    assert_false(scene.viewer->frozen);
    int64_t from_ns = scene.trace->window.to_ns;
    pause_ms(200);
    run_ms(6000);
    SHOWS(scene.text, "FROZEN");
    SHOWS(scene.text, " took 210 ms");
    struct span visible = axis_span(scene.viewer->at.axis);
    assert_true(visible.from_ns < from_ns && visible.to_ns > from_ns + 200 * MS_NS);
    assert_in_range(scene.viewer->at.cursor_ns, from_ns - SCENE_FRAME_NS, from_ns + 200 * MS_NS);
    SHOWS(scene_press(&scene, " "), "awaits a stall");
    run_ms(4000);
    LACKS(scene_press(&scene, "T"), "awaits");
    assert_false(scene.viewer->frozen);
}

TEST(live_remembers_a_stall_for_as_long_as_its_history)
{
    scene_open(&scene, VIEWER_LIVE, "detector", 200);
    pause_ms(200);
    for (int second = 4; second <= 36; second += 4) {
        scene_grow(&scene, 400);
        renew_answers();
        bool told = strstr(scene_press(&scene, ""), " STALL") != NULL;
        assert_int_equal(told, second < 30);
        assert_int_equal(strchr(scene_row(&scene, " all "), '!') != NULL, told);
    }
}

#define CASE(test) cmocka_unit_test_teardown(test, close_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_stuck_path_is_the_headline_beside_gpu_work),
        CASE(it_opens_on_three_frames_of_a_path_that_drops),
        CASE(latency_that_is_not_known_is_no_number),
        CASE(many_paths_fold_to_the_worst_and_leave_a_timeline),
        CASE(a_stall_is_marked_and_is_never_beside_green),
        CASE(quiet_is_judged_on_the_visible_time),
        CASE(the_chosen_row_keeps_its_place_as_others_come_and_go),
        CASE(a_stream_whose_records_were_lost_is_not_idle),
        CASE(the_agents_thread_is_neither_shown_nor_counted),
        CASE(a_wait_inside_an_element_is_not_drawn_as_work),
        CASE(a_late_analysis_places_the_view_again),
        CASE(a_late_analysis_leaves_the_view_once_a_key_was_pressed),
        CASE(live_holds_a_steady_beat_and_rolls_while_it_has_stopped),
        CASE(a_trigger_that_the_user_set_says_how_old_its_picture_is),
        CASE(live_freezes_on_one_stall_that_no_rolling_answer_saw),
        CASE(live_remembers_a_stall_for_as_long_as_its_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
