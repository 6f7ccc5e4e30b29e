/* What the analysis makes of a board's engines and its over-current events. */
#include "tests/unit/hardware_fixture.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_engine_has_its_figures_and_its_submitters),
        cmocka_unit_test(only_a_full_engine_is_the_limit),
        cmocka_unit_test(over_current_events_are_counted_in_the_span),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
