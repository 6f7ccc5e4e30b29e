/* The triggers of --when, and the watch over a trace that grows. Real waits are in
 * tests/system/test_when.py. */
#include "model/analysis/stalls/lookout.h"
#include "model/analysis/stalls/stalls.h"
#include "tests/unit/stage_fixture.h"

enum {
    FRAME_US = 50000
};

typedef void frame_maker(int frame, int64_t at_us);

static struct condition parsed(const char *text)
{
    struct condition condition;
    struct error error;
    if (!condition_parse(text, &condition, &error))
        fail_msg("%s", error.text);
    return condition;
}

TEST(a_trigger_is_read_as_people_type_it)
{
    static const struct {
        const char *typed, *name, *plain;
        int64_t bound_ns;
    } cases[] = {
        {"gap>150ms", "", "gap>150ms", 150 * MS_NS},
        {"  Gap >= 0.15 s ", "", "Gap>0.15s", 150 * MS_NS},
        {"gap≥.5SEC", "", "gap>.5s", 500 * MS_NS},
        {"infer.src>900µs", "infer.src", "infer.src>900us", 900 * US_NS},
        {"nvinfer 1 queueInput > 900 μs", "nvinfer 1 queueInput", "nvinfer 1 queueInput>900us",
         900 * US_NS},
        {"Net<3>>40ms", "Net<3>", "Net<3>>40ms", 40 * MS_NS},
        {"a->b>2min", "a->b", "a->b>2m", 120 * SECOND_NS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct condition condition = parsed(cases[i].typed), kept;
        assert_string_equal(condition.name, cases[i].name);
        assert_string_equal(condition.text, cases[i].plain);
        condition_note(trace, &condition);
        assert_true(condition_of(trace, &kept));
        assert_string_equal(kept.name, cases[i].name);
        assert_int_equal(kept.bound_ns, cases[i].bound_ns);
    }
}

TEST(any_text_is_refused_with_a_reason_or_has_a_bound)
{
    static const char *const pieces[] = {"gap",         ">", ">=", "≥", " ", "1",
                                         "99999999999", ".", "ms", "s", "<", "-"};
    uint64_t seed = 1;
    for (int run = 0; run < 20000; run++) {
        char text[128] = "";
        for (uint32_t n = unit_random(&seed, 7); n > 0; n--)
            snprintf(strchr(text, '\0'), 16, "%s", pieces[unit_random(&seed, COUNT_OF(pieces))]);
        struct condition condition;
        struct error error = {""};
        if (condition_parse(text, &condition, &error))
            assert_true(condition.bound_ns > 0 &&
                        parsed(condition.text).bound_ns == condition.bound_ns);
        else
            assert_non_null(strstr(error.text, "--when"));
    }
}

/* Plays 20 s into a trace that keeps what the lookout asks for. Gives how often it fired, and the
 * last news that was not quiet. */
static int watch(const char *text, frame_maker *make, struct lookout_news *last)
{
    struct condition condition = parsed(text);
    struct lookout *lookout = lookout_open(&condition, (struct analysis_options){0});
    int fired = 0;
    last->event = LOOKOUT_QUIET;
    for (int frame = 0; frame < 400; frame++) {
        make(frame, frame * FRAME_US);
        trace->window.to_ns = (frame + 1) * FRAME_US * US_NS;
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            trace->processes.items[0].covered[source].to_ns = trace->window.to_ns;
        assert_true(trace_commit(trace));
        trace_trim(trace, trace->window.to_ns - lookout_history_ns(lookout));
        struct lookout_news news;
        lookout_poll(lookout, trace, false, &news);
        fired += news.event == LOOKOUT_FIRED;
        if (news.event != LOOKOUT_QUIET)
            *last = news;
    }
    lookout_close(lookout);
    return fired;
}

/* Two gaps of 200 ms; and in one frame `infer` itself takes 30 ms, in another the sink after it. */
static void pipeline(int frame, int64_t at_us)
{
    if (frame % 150 > 146)
        return;
    int64_t own_us = frame == 350 ? 30000 : 2000, sink_us = frame == 100 ? 40000 : 100;
    element(1, "infer", 0, at_us, at_us + own_us + sink_us);
    named(SLICE_ELEMENT, 1, "fakesink", "", "out", at_us + own_us, at_us + own_us + sink_us);
}

TEST(each_gap_over_the_bound_fires_once)
{
    struct lookout_news news;
    assert_int_equal(watch("gap>150ms", pipeline, &news), 2);
    assert_int_equal(span_length_ns(news.stall.span), 200 * MS_NS);
    begin_anew();
    assert_int_equal(watch("gap>200ms", pipeline, &news), 0);
    assert_string_equal(news.text, "Watching out, which comes every 50.0 ms, and 1 more.");
}

TEST(an_element_counts_without_those_after_it_and_its_report_shows_it)
{
    struct lookout_news news;
    assert_int_equal(watch("infer>20ms", pipeline, &news), 1);
    assert_int_equal(news.stall.span.from_ns, 350 * FRAME_US * US_NS);
    assert_int_equal(news.stall.usual_ns, 2 * MS_NS);
    struct condition condition = parsed("infer>20ms");
    struct stalls stalls;
    condition_note(trace, &condition);
    assert_true(stalls_find(trace, (struct span){16 * SECOND_NS, TIME_MAX}, NULL, &stalls));
    assert_int_equal(stalls.count, 1);
    assert_string_equal(stalls.items[0].name, "infer");
    stalls_release(&stalls);
}

static void slow_camera(int frame, int64_t at_us)
{
    if (frame % 20 == 0)
        named(SLICE_ELEMENT, 2, "appsink", "", "stills", at_us, at_us + 100);
}

static void both_cameras(int frame, int64_t at_us)
{
    slow_camera(frame, at_us);
    pipeline(frame, at_us);
}

TEST(a_slow_camera_is_refused_alone_and_passed_over_beside_a_fast_one)
{
    struct lookout_news news;
    assert_int_equal(watch("gap>150ms", slow_camera, &news), 0);
    assert_int_equal(news.event, LOOKOUT_REFUSED);
    assert_non_null(strstr(news.text, "stills usually has a gap of 1.00 s"));
    begin_anew();
    assert_int_equal(watch("gap>150ms", both_cameras, &news), 2);
}

/* It has no ranges, and one of its frames does not come for 400 ms. */
static void model(int frame, int64_t at_us)
{
    for (int n = 0; n < 4 && (frame <= 300 || frame >= 308); n++)
        launch(1, at_us + n * 1100, 1000);
    if (frame <= 300 || frame >= 308)
        plain(LANE_CALLS, SLICE_CALL, 1, "cudaDeviceSynchronize", 0, at_us + 3400, at_us + 4400);
}

TEST(a_model_with_no_ranges_is_watched)
{
    struct lookout_news news;
    assert_int_equal(watch("gap>150ms", model, &news), 1);
    assert_int_equal(span_length_ns(news.stall.span), 400 * MS_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_trigger_is_read_as_people_type_it),
        CASE(any_text_is_refused_with_a_reason_or_has_a_bound),
        CASE(each_gap_over_the_bound_fires_once),
        CASE(an_element_counts_without_those_after_it_and_its_report_shows_it),
        CASE(a_slow_camera_is_refused_alone_and_passed_over_beside_a_fast_one),
        CASE(a_model_with_no_ranges_is_watched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
