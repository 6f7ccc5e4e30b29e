/* One frame's way: known answers on a made-up trace, and what must hold on real captures. */
#include <stdlib.h>
#include <string.h>

#include "model/analysis/journey/journey.h"
#include "model/analysis/verdict/analysis.h"
#include "model/formats/load.h"
#include "tests/support/scene.h"
#include "tests/support/unit.h"

enum {
    FRAMES = 20,
    ASKED_EACH = 60
};

static struct placed slice_at(const struct trace *trace, uint32_t lane, uint32_t r, int64_t time_ns)
{
    const struct row *row = trace->lanes.items[lane].rows.items[r];
    return (struct placed){lane, r, row_slice(row, row_open_from(row, time_ns))};
}

static struct journey follow(const struct trace *trace, const struct analysis *analysis,
                             struct placed at)
{
    struct journey_finder finder = {.trace = trace};
    struct journey journey;
    assert_true(
        journey_find(&finder, analysis, at, (at.slice.start_ns + at.slice.end_ns) / 2, &journey));
    journey_finder_release(&finder);
    return journey;
}

static void assert_steps(const struct journey *journey, const char *names)
{
    char listed[1000] = "";
    for (size_t i = 0; i < journey->steps.count; i++)
        snprintf(listed + strlen(listed), sizeof listed - strlen(listed), "%s%u %s", i ? ", " : "",
                 journey->steps.items[i].depth, journey->steps.items[i].name);
    assert_string_equal(listed, names);
}

TEST(a_kernel_gives_its_models_frame_and_the_parts_that_were_laid_down)
{
    struct scene scene;
    scene_open(&scene, VIEWER_FILE, "detector", FRAMES);
    struct placed kernel = slice_at(scene.trace, scene.trace->streams.items[0].lane, 0, 52 * MS_NS);
    struct journey journey = follow(scene.trace, NULL, kernel);
    assert_string_equal(journey.title, "detector");
    assert_steps(&journey, "0 detector, 1 cudaLaunchKernel, 2 queued on the GPU, 2 detector, "
                           "1 cudaDeviceSynchronize");
    assert_int_equal(journey.selected, 3);
    assert_int_equal(journey.span.from_ns, 50500 * US_NS);
    int64_t parts_ns[TIME_PARTS] = {[PART_WORKING] = 450 * US_NS,
                                    [PART_GPU] = 3000 * US_NS,
                                    [PART_GPU_WAIT] = 150 * US_NS,
                                    [PART_OFF_CPU] = 100 * US_NS};
    assert_memory_equal(journey.parts_ns, parts_ns, sizeof parts_ns);
    assert_int_equal(journey.neighbours[0].slice.start_ns, kernel.slice.start_ns - SCENE_FRAME_NS);
    assert_int_equal(journey.neighbours[1].slice.start_ns, kernel.slice.start_ns + SCENE_FRAME_NS);
    free(journey.steps.items);
    scene_close(&scene);
}

TEST(a_range_gives_the_outermost_that_repeats)
{
    struct scene scene;
    scene_open(&scene, VIEWER_FILE, "detector", FRAMES);
    uint32_t lane = scene.trace->threads.items[0].lanes[LANE_RANGES];
    struct journey journey = follow(scene.trace, NULL, slice_at(scene.trace, lane, 1, 56 * MS_NS));
    assert_string_equal(journey.title, "frame 5");
    assert_string_equal(journey.steps.items[journey.selected].name, "classifier");
    assert_int_equal(span_length_ns(journey.span), 8500 * US_NS);
    assert_int_equal(journey.parts_ns[PART_GPU], 6 * MS_NS);
    free(journey.steps.items);
    scene_close(&scene);
}

TEST(what_was_not_recorded_is_neither_work_nor_sleep)
{
    struct scene scene;
    scene_open(&scene, VIEWER_FILE, "detector", FRAMES);
    uint32_t lane = scene.trace->threads.items[1].lanes[LANE_RANGES];
    trace_add_loss(scene.trace,
                   (struct loss){1, NO_ID, 1 << SOURCE_RANGES, {58 * MS_NS, 59 * MS_NS}, 1});
    struct journey journey = follow(scene.trace, NULL, slice_at(scene.trace, lane, 0, 58 * MS_NS));
    assert_int_equal(journey.parts_ns[PART_HOST], 2500 * US_NS);
    assert_non_null(strstr(journey.remark, "lost"));
    free(journey.steps.items);
    scene_close(&scene);
}

TEST(the_keys_open_step_go_and_come_back)
{
    struct scene scene;
    scene_open(&scene, VIEWER_FILE, "detector", FRAMES);
    SHOWS(scene_press(&scene, "/frame 7<Enter>F"), "frame 7 at 0.070 s");
    SHOWS(scene_press(&scene, ""), "8.50 ms = 6.00 ms on the GPU + ");
    SHOWS(scene_press(&scene, ".."), "frame 9 at 0.090 s");
    SHOWS(scene_press(&scene, ",j"), "detector, on ");
    LACKS(scene_press(&scene, "<Enter>"), "frame 8 at");
    SHOWS(scene_press(&scene, ""), "at 0.080500 s");
    SHOWS(scene_press(&scene, "b"), "frame 8 at 0.080 s");
    SHOWS(scene_press(&scene, ",,,,,,,,,"), "There is no earlier frame");
    for (int columns = 1; columns < 130; columns += 7)
        for (int rows = 1; rows < 30; rows += 5)
            scene_draw(&scene, columns, rows);
    LACKS(scene_press(&scene, "F"), "frame 0 at");
    scene_close(&scene);
}

TEST(threads_with_only_states_and_samples_have_no_frame)
{
    struct scene scene;
    scene_open_threads(&scene, VIEWER_FILE, "suppress_boxes", FRAMES);
    SHOWS(scene_press(&scene, "/suppress<Enter>F"), "no GPU frame and no range");
    scene_close(&scene);
}

static void check_sums(const struct journey *journey)
{
    int64_t sum_ns = 0;
    for (enum time_part part = 0; part < TIME_PARTS; part++) {
        assert_true(journey->parts_ns[part] >= 0);
        sum_ns += journey->parts_ns[part];
    }
    assert_int_equal(sum_ns, span_length_ns(journey->span));
    assert_in_range(journey->selected, 0, journey->steps.count - 1);
    for (size_t i = 0; i < journey->steps.count; i++)
        assert_true(journey->steps.items[i].span.from_ns >= journey->span.from_ns &&
                    journey->steps.items[i].span.to_ns <= journey->span.to_ns);
}

/* Any of the frame's work leads to the same frame. */
static void check_work(const struct trace *trace, const struct analysis *analysis,
                       const struct journey *journey, struct placed work, uint64_t *seed)
{
    const struct journey_step *own = &journey->steps.items[journey->selected];
    assert_int_equal(own->kind, STEP_GPU_WORK);
    assert_true(own->span.from_ns <= work.slice.start_ns && own->span.to_ns >= work.slice.end_ns);
    const struct journey_step *other =
        &journey->steps.items[unit_random(seed, (uint32_t)journey->steps.count)];
    if (other->kind != STEP_GPU_WORK)
        return;
    struct journey again = follow(trace, analysis, other->at);
    assert_memory_equal(&again.span, &journey->span, sizeof again.span);
    free(again.steps.items);
}

TEST(in_real_captures_the_parts_add_up_and_a_frame_holds_what_was_asked_about)
{
    static const char *const paths[] = {
        "examples/demo.db", "examples/pytorch.db", "examples/scenarios/shared-stream.db",
        "examples/scenarios/event-chain.db", "examples/scenarios/no-cupti.db"};
    uint64_t seed = 1;
    for (size_t p = 0; p < COUNT_OF(paths); p++) {
        struct error error;
        struct trace *trace =
            load_file(paths[p], (struct load_options){.span = {TIME_MIN, TIME_MAX}}, &error);
        assert_non_null(trace);
        struct analysis *analysis =
            analysis_open(trace, (struct analysis_options){.span = {TIME_MIN, TIME_MAX}}, &error);
        int64_t quarter_ns = span_length_ns(trace->window) / 4;
        for (size_t asked = 0; asked < ASKED_EACH;) {
            uint32_t id = unit_random(&seed, (uint32_t)trace->lanes.count);
            const struct lane *lane = &trace->lanes.items[id];
            int64_t time_ns =
                trace->window.from_ns + quarter_ns + quarter_ns * unit_random(&seed, 2000) / 1000;
            if ((lane->kind != LANE_STREAM && lane->kind != LANE_RANGES &&
                 lane->kind != LANE_CALLS) ||
                lane->rows.count == 0 ||
                row_end_ns(lane->rows.items[0]) <= time_ns + quarter_ns / 2)
                continue;
            struct placed at = slice_at(trace, id, 0, time_ns);
            struct journey journey = follow(trace, analysis, at);
            assert_int_equal(journey.ending, JOURNEY_DONE);
            check_sums(&journey);
            if (lane->kind == LANE_STREAM)
                check_work(trace, analysis, &journey, at, &seed);
            free(journey.steps.items);
            asked++;
        }
        analysis_close(analysis);
        trace_close(trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_gives_its_models_frame_and_the_parts_that_were_laid_down),
        cmocka_unit_test(a_range_gives_the_outermost_that_repeats),
        cmocka_unit_test(what_was_not_recorded_is_neither_work_nor_sleep),
        cmocka_unit_test(the_keys_open_step_go_and_come_back),
        cmocka_unit_test(threads_with_only_states_and_samples_have_no_frame),
        cmocka_unit_test(in_real_captures_the_parts_add_up_and_a_frame_holds_what_was_asked_about),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
