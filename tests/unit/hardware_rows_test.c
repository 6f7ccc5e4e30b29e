/* The rows of counters, residency and jobs: their sums against a plain count, and their screens. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model/formats/capture/store.h"
#include "model/formats/load.h"
#include "tests/support/scene_hardware.h"
#include "tests/support/unit.h"
#include "tui/viewer/state/engine_rows.h"
#include "tui/viewer/state/meter_sums.h"

enum {
    MODEL_US = 20000,
    UNSAMPLED = -1,
    LOST = -2
};

static struct span random_span_us(uint64_t *seed, int64_t from_us, int64_t to_us)
{
    from_us += unit_random(seed, (uint32_t)(to_us - from_us));
    return (struct span){from_us, from_us + 1 + unit_random(seed, (uint32_t)(to_us - from_us))};
}

static struct span in_ns(struct span span_us)
{
    return (struct span){span_us.from_ns * US_NS, span_us.to_ns * US_NS};
}

/* Fills the stretch with short samples, losses and gaps, and notes each microsecond's. */
static void add_samples(struct trace *trace, uint64_t *seed, int *values, int64_t at, int64_t end)
{
    while (at < end) {
        int64_t to = min_ns(end, at + 1 + unit_random(seed, 5));
        int value =
            unit_random(seed, 20) ? (int)unit_random(seed, 1001) : LOST + (int)unit_random(seed, 2);
        if (value != UNSAMPLED)
            scene_sample(trace, COUNTER_DRAM, value == LOST ? SLICE_SAMPLES_LOST : SLICE_SAMPLE, at,
                         to, value == LOST ? 900 : (uint32_t)value);
        for (; at < to; at++)
            values[at] = value;
    }
}

TEST(sums_are_exact_through_late_samples_and_trims)
{
    static int values[MODEL_US];
    for (uint64_t round = 1, seed = 1; round <= 6; round++) {
        struct trace *trace = trace_open();
        struct meter_sums sums = {0};
        int64_t kept_us = 0;
        for (int64_t at = 0; at < MODEL_US; at += 2000) {
            add_samples(trace, &seed, values, at + 1000, at + 2000);
            assert_true(trace_commit(trace) && meter_sums_update(&sums, trace));
            add_samples(trace, &seed, values, at, at + 1000);
            assert_true(trace_commit(trace));
            if (unit_random(&seed, 3) == 0)
                trace_trim(trace, (kept_us = max_ns(kept_us, unit_random(&seed, 2) * at)) * US_NS);
            assert_true(meter_sums_update(&sums, trace));
            for (int i = 0; i < 30; i++) {
                struct span span = random_span_us(&seed, kept_us, at + 2000);
                struct meter_sum found = meter_sums_over(&sums, trace, 0, in_ns(span)), plain = {0};
                for (int64_t us = span.from_ns; us < span.to_ns; us++) {
                    plain.reading_ns += values[us] > 0 ? values[us] * (double)US_NS : 0;
                    plain.read_ns += values[us] >= 0 ? US_NS : 0;
                    plain.lost_ns += values[us] == LOST ? US_NS : 0;
                }
                assert_memory_equal(&found, &plain, sizeof found);
            }
        }
        meter_sums_release(&sums);
        trace_close(trace);
    }
}

TEST(turns_and_losses_are_sorted_apart_in_whatever_order_they_come)
{
    enum {
        HOLDERS = 3
    };
    static bool held[HOLDERS + 1][MODEL_US]; /* the last is for losses */
    for (uint64_t round = 1, seed = 1; round <= 6; round++) {
        struct trace *trace = trace_open();
        struct engine_rows rows = {0};
        memset(held, 0, sizeof held);
        trace->window = (struct span){0, MODEL_US * US_NS};
        for (int64_t at = 0; at < MODEL_US - 1000; at += 200) {
            for (int i = 0; i < 3; i++) {
                uint32_t who = unit_random(&seed, HOLDERS + 1);
                struct span span = random_span_us(&seed, max_ns(0, at - 300), at + 200);
                scene_turn(trace, who == HOLDERS ? SLICE_ENGINE_LOST : SLICE_RESIDENT, "",
                           span.from_ns, span.to_ns, who);
                memset(&held[who][span.from_ns], true, (size_t)span_length_ns(span));
            }
            assert_true(trace_commit(trace));
            if (unit_random(&seed, 10) == 0)
                trace_trim(trace, at / 2 * US_NS);
            if (unit_random(&seed, 5) == 0)
                continue;
            assert_true(engine_rows_update(&rows, trace));
            const struct sorted_engine *engine = engine_rows_of(&rows, hardware_residency(trace));
            struct span span = random_span_us(&seed, trace->window.from_ns / US_NS, at + 200);
            int64_t found_ns[HOLDERS + 1] = {
                [HOLDERS] = row_busy_ns(engine->times[ENGINE_LOST], in_ns(span))};
            for (size_t i = 0; i < engine->holders.count; i++)
                found_ns[engine->holders.items[i].pid] =
                    row_busy_ns(engine->holders.items[i].turns, in_ns(span));
            for (int who = 0; who <= HOLDERS; who++) {
                for (int64_t us = span.from_ns; us < span.to_ns; us++)
                    found_ns[who] -= held[who][us] * US_NS;
                assert_int_equal(found_ns[who], 0);
            }
        }
        engine_rows_release(&rows);
        trace_close(trace);
    }
}

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

/* At 121 columns each of the 95 holds 64 samples: eight periods, in each of which two are full. */
TEST(a_periodic_load_does_not_beat_against_the_columns)
{
    struct scene scene;
    scene_open(&scene, VIEWER_STILL, "detector", 61);
    scene.trace->window.to_ns = 95 * 6400 * US_NS;
    for (int64_t at = 0; at < 95 * 6400; at += 100)
        scene_sample(scene.trace, COUNTER_SM_ACTIVE, SLICE_SAMPLE, at, at + 100,
                     at % 800 < 200 ? 1000 : 0);
    /* One long slice weighs as much as its samples. */
    for (int64_t at = 0; at < 95 * 6400; at += 6400) {
        scene_sample(scene.trace, COUNTER_DRAM, SLICE_SAMPLE, at, at + 6300, 1000);
        scene_sample(scene.trace, COUNTER_DRAM, SLICE_SAMPLE, at + 6300, at + 6400, 0);
    }
    scene_update(&scene);
    scene_draw(&scene, 121, 40);
    scene_press(&scene, "0");
    assert_int_equal(count_of(scene_row(&scene, "SMs active"), "▂"), 95);
    assert_int_equal(count_of(scene_row(&scene, "memory bandwidth"), "▇"), 95);
    SHOWS(scene.text, " 25%│▂");
    SHOWS(scene.text, " 98%│▇");
    scene_close(&scene);
}

TEST(lost_unknown_and_zero_each_have_their_own_mark)
{
    struct scene scene;
    scene_open(&scene, VIEWER_STILL, "rival", 8);
    scene_add_hardware(&scene, 2, 6);
    scene_draw(&scene, 101, 40);
    SHOWS(scene_press(&scene, "0"), "lost some");
    assert_string_equal(scene_row(&scene, "SMs active"),
                        "···················· ▆▆▆       ▆▆▆       ╳╳╳       ▆▆▆      "
                        "····················");
    assert_string_equal(scene_row(&scene, "holder (not work)"),
                        "····················o□r□own 100□r□own□□╳╳╳╳╳╳□own□□□r□own□□□"
                        "····················");
    assert_string_equal(scene_row(&scene, "rival 77"),
                        "····················  □         □      ╳╳╳╳╳╳       □       "
                        "····················");
    SHOWS(scene_row(&scene, "Decoder jobs"), " [lau…]   ╳[╳╳╳╳╳╳╳  [lau…]");
    scene_close(&scene);
}

TEST(a_small_screen_keeps_the_models_and_what_is_nearly_full)
{
    struct scene scene;
    scene_open(&scene, VIEWER_STILL, "detector", 20);
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        scene_sample(scene.trace, counter, SLICE_SAMPLE, 0, 200000,
                     counter == COUNTER_DRAM ? 900 : 300);
    scene_update(&scene);
    scene_draw(&scene, 80, 24);
    SHOWS(scene_press(&scene, ""), "▸ GPU 0");
    SHOWS(scene_row(&scene, "SMs active"), "▂▂▂");
    SHOWS(scene_row(&scene, "bandwidth     90%"), "▇▇▇");
    SHOWS(scene_row(&scene, "stream 14"), "[gemm]");
    LACKS(scene.text, "tensor cores");
    scene_draw(&scene, 80, 19);
    LACKS(scene_press(&scene, ""), "bandwidth     90%");
    SHOWS(scene_row(&scene, "classifier"), "[cla…]");
    scene_draw(&scene, 80, 24);
    SHOWS(scene_press(&scene, "gz"), "tensor cores  30%");
    LACKS(scene_press(&scene, "z"), "SMs active");
    scene_close(&scene);
}

TEST(a_gpu_with_no_kernels_still_has_its_rows)
{
    struct scene scene;
    scene_open_threads(&scene, VIEWER_STILL, "rival", 20);
    scene_add_hardware(&scene, 0, 20);
    SHOWS(scene_row(&scene, "GPU 0"), "no kernels are recorded");
    LACKS(scene.text, "GPU 0 busy");
    SHOWS(scene_row(&scene, "rival 77"), "▫");
    SHOWS(scene_press(&scene, "0g<Enter><Enter>"), "SMs active");
    SHOWS(scene_press(&scene, "i"), "No GPU work was recorded");
    scene_close(&scene);
}

TEST(live_counters_can_begin_late_lag_and_stop)
{
    struct scene scene;
    scene_open(&scene, VIEWER_LIVE, "detector", 100);
    LACKS(scene_press(&scene, "<Esc><Esc>"), "SMs active");
    SHOWS(scene_press(&scene, "5"), "--counters records them");
    scene_add_hardware(&scene, 60, 100);
    scene_press(&scene, "1");
    for (int i = 0; i < 5; i++) {
        scene_add_hardware(&scene, scene.frames - 15 * (i > 0), scene.frames + 5);
        scene_grow(&scene, 20);
        /* The screen waits for samples that are 150 ms late. */
        LACKS(strstr(scene_row(&scene, "SMs active"), "▂"), "·");
    }
    scene_grow(&scene, 70);
    const char *row = scene_row(&scene, "SMs active");
    assert_in_range(count_of(row, "·"), 66, 69);
    assert_string_equal(row + strlen(row) - strlen("··"), "··");
    scene_close(&scene);
}

TEST(a_kernel_has_its_counters_and_its_own_turns)
{
    struct scene scene;
    scene_open(&scene, VIEWER_STILL, "conv", 20);
    for (int64_t at = 0; at < 200000; at += 100)
        scene_sample(scene.trace, COUNTER_SM_ACTIVE, SLICE_SAMPLE, at, at + 100,
                     at % 10000 / 1000 == 5 || at % 10000 / 2000 == 3 ? 250 : 900);
    scene_update(&scene);
    SHOWS(scene_press(&scene, "/gemm<Enter>"), "s   SMs 25%   queued");
    scene_turn(scene.trace, SLICE_RESIDENT, "", 0, 6000, 100);
    scene_turn(scene.trace, SLICE_RESIDENT, "rival", 6000, 7000, 77);
    scene_turn(scene.trace, SLICE_RESIDENT, "", 7000, 200000, 100);
    scene_update(&scene);
    SHOWS(scene_press(&scene, "0aaaaa/gemm<Enter>"), "own turns 2.00 ms   whole GPU: SMs 25%");
    SHOWS(scene_press(&scene, "<Enter>"), "process 100: 67%, rival 77: 33%");
    scene_close(&scene);
}

TEST(keys_go_through_jobs_turns_and_losses)
{
    struct scene scene;
    scene_open(&scene, VIEWER_STILL, "rival", 8);
    scene_add_hardware(&scene, 2, 6);
    SHOWS(scene_press(&scene, "0aaaaa/decoder<Enter>"), "Decoder job launcher");
    SHOWS(scene.text, "length 6.00 ms   at 0.021000 s   queued 100 µs");
    SHOWS(scene.text, "from launcher 100 › frame 2 › rival");
    /* That range launches a kernel too. */
    SHOWS(scene_press(&scene, "["), "range rival");
    SHOWS(scene_press(&scene, "]"), "at 0.021000 s   queued 100 µs\n from launcher");
    SHOWS(scene.text, "Decoder job");
    SHOWS(scene_press(&scene, ".."), "lost records Decoder");
    SHOWS(scene_press(&scene, "."), "at 0.041000 s");
    SHOWS(scene_press(&scene, ",,"), "at 0.031000 s");
    SHOWS(scene_press(&scene, "/rival 77<Enter>"), "GPU held by rival 77");
    SHOWS(scene.text, "not work: a holder may be idle   its kernels were not recorded");
    SHOWS(scene_press(&scene, "jj."), "at 0.042000 s");
    SHOWS(scene_press(&scene, "."), "at 0.052000 s");
    SHOWS(scene_press(&scene, "."), "There is nothing later");
    SHOWS(scene_press(&scene, "5G"), "own 100: 90%, rival 77: 10% of the 50% that is known");
    scene_close(&scene);
}

TEST(a_thread_that_launches_nothing_leads_to_its_job)
{
    struct scene scene;
    scene_open_threads(&scene, VIEWER_STILL, "work", 8);
    scene_job(scene.trace, 31000, 36000);
    scene_update(&scene);
    SHOWS(scene_press(&scene, "/decoder<Enter>["), "waits on a lock");
    SHOWS(scene_press(&scene, "f]"), "Decoder job MainThread");
    scene_close(&scene);
}

static bool lives_not(int32_t pid, int32_t tid)
{
    (void)pid;
    (void)tid;
    return false;
}

TEST(they_outlast_a_trim_and_a_renumbering_and_are_saved)
{
    struct scene scene;
    struct renumbering maps;
    struct error error;
    char before[4096], path[] = "/tmp/dstop-hardware-XXXXXX";
    scene_open(&scene, VIEWER_LIVE, "rival", 300);
    struct trace *trace = scene.trace;
    uint32_t brief = trace_add_process(trace, 5), meter = trace_add_meter(trace, "process.memory");
    trace->processes.items[brief].life.to_ns = 1;
    trace->meters.items[meter].process = brief + 1;
    trace_lane(trace, LANE_METER, meter);
    scene_add_hardware(&scene, 0, 300);
    scene_press(&scene, "<Esc><Esc>wwwwww");
    snprintf(before, sizeof before, "%s", scene_row(&scene, "holder (not work)"));
    trace_trim(trace, SECOND_NS);
    assert_true(forget_ended(trace, lives_not, &maps) && viewer_renumber(scene.viewer, &maps));
    forget_release(&maps);
    scene_update(&scene);
    assert_string_equal(scene_row(&scene, "holder (not work)"), before);
    SHOWS(scene_row(&scene, "SMs active"), "▆");
    SHOWS(scene_row(&scene, "Decoder jobs"), "[lau…]   [lau…]");
    close(mkstemp(path));
    assert_true(store_save(trace, (struct span){2 * SECOND_NS + 1, TIME_MAX}, path, true, &error));
    struct trace *saved =
        load_file(path, (struct load_options){.span = {TIME_MIN, TIME_MAX}}, &error);
    unlink(path);
    assert_non_null(saved);
    assert_int_equal(lane_count(&saved->lanes.items[hardware_residency(saved)]), 300);
    meter = hardware_counter(saved, 0, COUNTER_TENSOR);
    struct meter_sum sum = meter_sums_over(&(struct meter_sums){0}, saved, meter, SPAN_ALL);
    assert_true(sum.read_ns == SECOND_NS && fabs(meter_sums_mean(sum) - 240) < 1e-9);
    trace_close(saved);
    scene_close(&scene);
}

TEST(info_says_why_there_are_no_counters)
{
    struct scene scene;
    scene_open(&scene, VIEWER_STILL, "detector", 4);
    SHOWS(scene_press(&scene, "5"), "--counters records them");
    uint32_t meter = hardware_add_counter(scene.trace, 0, COUNTER_DRAM);
    scene.trace->meters.items[meter].absent = trace_add_text(scene.trace, "it is refused");
    SHOWS(scene_press(&scene, ""), "none: it is refused");
    trace_add_note(scene.trace, NOTE_WARNING, "no-counters", NO_ID, "another tool has them");
    SHOWS(strstr(scene_press(&scene, ""), "for the reason below"), "another tool has them");
    scene_close(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_are_exact_through_late_samples_and_trims),
        cmocka_unit_test(turns_and_losses_are_sorted_apart_in_whatever_order_they_come),
        cmocka_unit_test(a_periodic_load_does_not_beat_against_the_columns),
        cmocka_unit_test(lost_unknown_and_zero_each_have_their_own_mark),
        cmocka_unit_test(a_small_screen_keeps_the_models_and_what_is_nearly_full),
        cmocka_unit_test(a_gpu_with_no_kernels_still_has_its_rows),
        cmocka_unit_test(live_counters_can_begin_late_lag_and_stop),
        cmocka_unit_test(a_kernel_has_its_counters_and_its_own_turns),
        cmocka_unit_test(keys_go_through_jobs_turns_and_losses),
        cmocka_unit_test(a_thread_that_launches_nothing_leads_to_its_job),
        cmocka_unit_test(they_outlast_a_trim_and_a_renumbering_and_are_saved),
        cmocka_unit_test(info_says_why_there_are_no_counters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
