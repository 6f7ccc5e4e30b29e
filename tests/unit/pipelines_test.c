/* Paths made of buffer slices, whose drops and latencies are known. Real pipelines are in
 * tests/system/test_pipelines.py; these are the shapes that need plugins which may not be here. */
#include <stdlib.h>
#include <string.h>

#include "model/analysis/pipelines/pipelines.h"
#include "model/analysis/pipelines/trail.h"
#include "model/trace/links.h"
#include "tests/support/unit.h"

#define PERIOD_NS (10 * MS_NS)
#define RAW "video/x-raw"

enum {
    FRAMES = 300,
    PID = 100
};

static struct trace *trace;
static struct pipelines found;

static void begin(void)
{
    trace = trace_open();
    trace->window = (struct span){0, FRAMES * PERIOD_NS};
    uint32_t process = trace_add_process(trace, PID);
    trace->processes.items[process].covered[SOURCE_ELEMENTS] = trace->window;
}

static void judge(size_t paths)
{
    assert_true(trace_commit(trace));
    assert_true(pipelines_find(trace, trace->window, &found));
    assert_int_equal(found.count, paths);
}

static void end(void)
{
    pipelines_release(&found);
    trace_close(trace);
}

/* "factory.pad": the factory is the element's name too, less its digits. */
static struct link_end end_of(const char *text)
{
    char name[64] = "", factory[64] = "";
    size_t length = strcspn(text, ".");
    memcpy(name, text, length);
    memcpy(factory, text, strcspn(name, "0123456789"));
    uint32_t id = trace_add_text(trace, name);
    return (struct link_end){id, id, trace_add_text(trace, factory),
                             trace_add_text(trace, text + length), 0};
}

struct hop {
    const char *from, *to, *media;
    int32_t tid;
};

static void add(struct hop hop, enum slice_kind kind, int64_t time_ns, uint32_t arg)
{
    struct element_link link = {end_of(hop.from), end_of(hop.to), trace_add_text(trace, hop.media),
                                0};
    struct label label = {.kind = (uint16_t)kind, .arguments = links_add(trace, &link)};
    if (time_ns >= 0 && time_ns < trace->window.to_ns)
        trace_add_slice(trace, trace_lane(trace, LANE_BUFFERS, trace_thread(trace, 0, hop.tid)),
                        (struct slice){time_ns, time_ns, trace_add_label(trace, &label), arg});
}

static void push(struct hop hop, int64_t time_ns, int64_t stamp, int64_t memory)
{
    add(hop, SLICE_PUSHED, time_ns, links_key((uint64_t)stamp, (uint64_t)memory));
}

static void survey(struct hop hop, enum link_state state)
{
    hop.tid = PID;
    for (int64_t time_ns = 0; time_ns < trace->window.to_ns; time_ns += SECOND_NS / 2)
        add(hop, SLICE_LINK, time_ns, state);
}

static const struct hop into = {"cam", "queue", RAW, 1}, out_of = {"queue", "fakesink", RAW, 2};

TEST(every_drop_is_found_whatever_marks_the_buffers)
{
    for (uint64_t round = 1; round <= 200; round++) {
        uint64_t seed = round;
        int64_t stay = unit_random(&seed, 20), pool = stay + 2 + unit_random(&seed, 30);
        int64_t stay_ns = stay * PERIOD_NS + MS_NS, dropped = 0, unproven = 0;
        bool stamped = unit_random(&seed, 2);
        uint32_t percent = unit_random(&seed, 3) * 30;
        begin();
        /* Some were on their way before the window, and some still are after it. */
        for (int64_t i = -stay; i < FRAMES; i++) {
            int64_t stamp = stamped ? 1000 + i : -1, memory = 4096 + (i + pool) % pool;
            push(into, i * PERIOD_NS, stamp, memory);
            if (unit_random(&seed, 100) < percent) {
                unproven += i >= 0;
            } else if (i * PERIOD_NS + stay_ns < trace->window.to_ns) {
                push(out_of, i * PERIOD_NS + stay_ns, stamp, memory);
                dropped += unproven;
                unproven = 0;
            }
        }
        judge(1);
        assert_int_equal(found.items[0].dropped, dropped);
        assert_int_equal(found.items[0].state, dropped ? PIPELINE_DROPPING : PIPELINE_OK);
        assert_int_equal(found.items[0].latency_ns, stay_ns);
        assert_int_equal(found.items[0].latency_p99_ns, stay_ns);
        assert_float_equal(found.items[0].in_hz, 100, 0.01);
        end();
    }
}

TEST(buffers_with_one_timestamp_are_not_taken_for_each_other)
{
    begin();
    for (int64_t i = 0; i < FRAMES * 10; i++) {
        push(into, i * MS_NS, 0, 4096 + i % 211);
        push(out_of, (i + 200) * MS_NS + 1, 0, 4096 + i % 211);
    }
    judge(1);
    assert_int_equal(found.items[0].dropped, 0);
    assert_int_equal(found.items[0].latency_ns, 200 * MS_NS + 1);
    end();
}

TEST(pictures_that_an_encoder_reorders_are_not_dropped)
{
    static const int64_t order[] = {3, 1, 0, 2};
    for (int64_t shift = 0; shift < 4; shift++) {
        begin();
        for (int64_t i = 0; i < FRAMES + 4; i++) {
            push((struct hop){"cam", "encoder", RAW, 1}, (i - shift) * PERIOD_NS, i, 4096);
            push((struct hop){"encoder", "fakesink", "video/x-h264", 1},
                 (i - shift + 5) * PERIOD_NS + 1, i / 4 * 4 + order[i % 4], 8192 + i);
        }
        judge(1);
        assert_int_equal(found.items[0].dropped, 0);
        assert_in_range(found.items[0].latency_ns, 5 * PERIOD_NS, 6 * PERIOD_NS + 1);
        end();
    }
}

TEST(packets_are_not_frames)
{
    begin();
    for (int64_t i = 0; i < FRAMES; i++) {
        for (int64_t packet = 0; packet < 5; packet++)
            push((struct hop){"udpsrc", "depay", "application/x-rtp", 1}, i * PERIOD_NS + packet,
                 i * 5 + packet, 4096 + packet);
        push((struct hop){"depay", "decoder", "video/x-h264", 1}, i * PERIOD_NS + 9, i * 5, 1);
        push((struct hop){"decoder", "fakesink", RAW, 2}, i * PERIOD_NS + 9 + MS_NS, i * 5, 2);
    }
    judge(1);
    assert_int_equal(found.items[0].state, PIPELINE_OK);
    assert_float_equal(found.items[0].in_hz, 100, 0.01);
    assert_int_equal(found.items[0].latency_ns, UNMEASURED);
    assert_int_equal(found.items[0].part_latency_ns, MS_NS);
    end();
}

TEST(a_lost_record_is_not_a_drop)
{
    begin();
    for (int64_t i = 0; i < FRAMES; i++) {
        push(into, i * PERIOD_NS, i, 4096);
        if (i < 100 || i > 120)
            push(out_of, i * PERIOD_NS + MS_NS, i, 4096);
    }
    trace_add_loss(
        trace,
        (struct loss){0, NO_ID, 1U << SOURCE_ELEMENTS, {100 * PERIOD_NS, 121 * PERIOD_NS}, 21});
    judge(1);
    assert_int_equal(found.items[0].state, PIPELINE_OK);
    assert_float_equal(found.items[0].out_hz, 100, 0.01);
    end();
}

TEST(only_a_pipeline_that_should_play_is_stuck)
{
    static const enum pipeline_state states[] = {[LINK_PLAYING] = PIPELINE_STUCK,
                                                 [LINK_STOPPED] = PIPELINE_UNKNOWN,
                                                 [LINK_ENDED] = PIPELINE_OK};
    for (enum link_state link = LINK_PLAYING; link <= LINK_ENDED; link++) {
        begin();
        survey(into, link);
        survey(out_of, link);
        for (int64_t i = 0; i < 100; i++) {
            push(into, i * PERIOD_NS, i, 4096);
            push(out_of, i * PERIOD_NS + MS_NS, i, 4096);
        }
        judge(1);
        assert_int_equal(found.items[0].state, states[link]);
        assert_int_equal(found.items[0].period_ns, PERIOD_NS);
        assert_string_equal(found.items[0].stuck_in, link == LINK_PLAYING ? "cam" : "");
        assert_float_equal(found.items[0].in_hz, (link == LINK_PLAYING ? 33 : 100), 0.1);
        end();
    }
}

TEST(a_slow_camera_is_not_a_dead_one)
{
    begin();
    survey(into, LINK_PLAYING);
    survey(out_of, LINK_PLAYING);
    for (int64_t i = 0; i < 2; i++) {
        push(into, i * 1600 * MS_NS, i, 4096);
        push(out_of, i * 1600 * MS_NS + MS_NS, i, 4096);
    }
    judge(1);
    assert_int_equal(found.items[0].state, PIPELINE_OK);
    end();
}

TEST(a_camera_that_was_replaced_is_not_a_dead_one)
{
    const struct hop again = {"cam2", "queue", RAW, 3};
    begin();
    for (int64_t i = 0; i < FRAMES; i++) {
        struct hop source = i < 100 ? into : again;
        push(source, i * PERIOD_NS, i % 100 + (i / 200) * 100, 4096 + i);
        push(out_of, i * PERIOD_NS + MS_NS, i % 100 + (i / 200) * 100, 4096 + i);
        for (int end = 0; end < 2 && i % 50 == 0; end++)
            add(end ? out_of : source, SLICE_LINK, i * PERIOD_NS, LINK_PLAYING);
    }
    judge(1);
    assert_string_equal(found.items[0].title, "cam2 → fakesink");
    assert_int_equal(found.items[0].state, PIPELINE_OK);
    assert_float_equal(found.items[0].in_hz, 100, 0.01);
    assert_int_equal(found.items[0].latency_ns, MS_NS);
    end();
}

TEST(a_batch_that_is_split_again_gives_a_path_for_each_camera)
{
    const struct hop hops[] = {{"cam0", "nvstreammux.sink_0", RAW, 1},
                               {"cam1", "nvstreammux.sink_1", RAW, 2},
                               {"nvstreammux", "nvstreamdemux", RAW, 3},
                               {"nvstreamdemux.src_0", "fakesink0", RAW, 3},
                               {"nvstreamdemux.src_1", "fakesink1", RAW, 3}};
    begin();
    for (size_t h = 0; h < COUNT_OF(hops); h++) {
        survey(hops[h], LINK_PLAYING);
        for (int64_t i = 0; i < FRAMES && h != 1 && h != 4; i++)
            push(hops[h], i * PERIOD_NS + (int64_t)h, i, (int64_t)h + 1);
    }
    judge(2);
    assert_string_equal(found.items[0].title, "cam1 → fakesink1");
    assert_int_equal(found.items[0].state, PIPELINE_STUCK);
    assert_string_equal(found.items[0].stuck_in, "cam1");
    assert_string_equal(found.items[1].title, "cam0 → fakesink0");
    assert_int_equal(found.items[1].state, PIPELINE_OK);
    assert_int_equal(found.items[1].latency_ns, UNMEASURED);
    end();
}

TEST(a_frame_is_followed_back_and_on_from_any_thread)
{
    begin();
    for (int64_t i = 0; i < FRAMES; i++) {
        push(into, i * PERIOD_NS, i, 4096);
        if (i != 50)
            push(out_of, i * PERIOD_NS + 25 * MS_NS, i, 4096);
    }
    judge(1);
    const struct {
        int32_t tid;
        int64_t at_ms, born_ms;
        size_t hops;
        enum trail_ending ending;
    } cases[] = {{1, 1001, 1000, 2, TRAIL_DELIVERED},
                 {2, 1026, 1000, 2, TRAIL_DELIVERED},
                 {1, 501, 500, 1, TRAIL_DROPPED},
                 {1, 2991, 2990, 1, TRAIL_CUT}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trail trail;
        assert_true(trail_follow(trace, trace_thread(trace, 0, cases[i].tid),
                                 cases[i].at_ms * MS_NS, &trail));
        assert_int_equal(trail.hops.count, cases[i].hops);
        assert_int_equal(trail.hops.items[0].pushed_ns, cases[i].born_ms * MS_NS);
        assert_int_equal(trail.ending, cases[i].ending);
        assert_true(trail.from_source);
        free(trail.hops.items);
    }
    end();
}

/* Circles, repeated keys and events in any order, as a damaged file may hold. */
TEST(any_tangle_gives_figures_that_are_possible)
{
    static const char *const ends[] = {"cam",    "queue0",         "queue1",  "tee",
                                       "valve",  "multiqueue.x_1", "appsink", "nvstreammux.y_1",
                                       "funnel", "videorate"};
    static const char *const medias[] = {RAW, "message", "video/x-h264", ""};
    for (uint64_t round = 1; round <= 300; round++) {
        uint64_t seed = round;
        struct hop hops[12];
        begin();
        for (size_t h = 0; h < COUNT_OF(hops); h++)
            hops[h] = (struct hop){ends[unit_random(&seed, COUNT_OF(ends))],
                                   ends[1 + unit_random(&seed, COUNT_OF(ends) - 1)],
                                   medias[unit_random(&seed, COUNT_OF(medias))],
                                   1 + (int32_t)unit_random(&seed, 3)};
        for (int i = 0; i < 300; i++)
            add(hops[unit_random(&seed, COUNT_OF(hops))],
                unit_random(&seed, 2) ? SLICE_PUSHED : SLICE_PUSHED + unit_random(&seed, 6),
                unit_random(&seed, round % 2 ? 1000 : 3000) * MS_NS,
                unit_random(&seed, 4) ? links_key(unit_random(&seed, 9), unit_random(&seed, 2))
                                      : 0);
        assert_true(trace_commit(trace) && pipelines_find(trace, trace->window, &found));
        for (size_t i = 0; i < found.count; i++) {
            const struct pipeline *path = &found.items[i];
            assert_true(path->in_hz >= 0 && path->dropped >= UNMEASURED);
            assert_true(path->latency_ns >= UNMEASURED && path->latency_ns <= path->latency_p99_ns);
            assert_true(i == 0 || path->state <= path[-1].state);
        }
        struct trail trail;
        assert_true(trail_follow(trace, 0, SECOND_NS, &trail));
        free(trail.hops.items);
        end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_drop_is_found_whatever_marks_the_buffers),
        cmocka_unit_test(buffers_with_one_timestamp_are_not_taken_for_each_other),
        cmocka_unit_test(pictures_that_an_encoder_reorders_are_not_dropped),
        cmocka_unit_test(packets_are_not_frames),
        cmocka_unit_test(a_lost_record_is_not_a_drop),
        cmocka_unit_test(only_a_pipeline_that_should_play_is_stuck),
        cmocka_unit_test(a_slow_camera_is_not_a_dead_one),
        cmocka_unit_test(a_camera_that_was_replaced_is_not_a_dead_one),
        cmocka_unit_test(a_batch_that_is_split_again_gives_a_path_for_each_camera),
        cmocka_unit_test(a_frame_is_followed_back_and_on_from_any_thread),
        cmocka_unit_test(any_tangle_gives_figures_that_are_possible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
