/* From the helper's samples to lanes, and the self-test's check of those against kernels. */
#include "capture/counters/counter_slices.h"

#include "capture/doctor/selftest_counters.h"
#include "tests/support/unit.h"

#define ZERO_NS (7 * SECOND_NS)
#define FRAME_NS (6 * MS_NS)

enum {
    SAMPLES = 600
};

static struct counter_slices open_slices(void)
{
    struct trace *trace = trace_open();
    trace->window = (struct span){0, SAMPLES * COUNTER_PERIOD_NS};
    return (struct counter_slices){.trace = trace,
                                   .zero_ns = ZERO_NS,
                                   .end_ns = trace->window.to_ns,
                                   .counters = 1 << COUNTER_SM_ACTIVE,
                                   .whole_ns = TIME_MIN};
}

static struct counter_sample sample_at(int index, int value)
{
    int64_t from_ns = ZERO_NS + index * COUNTER_PERIOD_NS;
    return (struct counter_sample){{from_ns, from_ns + COUNTER_PERIOD_NS}, {(uint16_t)value}};
}

TEST(each_instant_has_its_sample_or_is_lost_however_the_batches_fall)
{
    for (uint64_t first = 1, seed = 1; first <= 50; seed = ++first) {
        struct counter_slices slices = open_slices();
        struct counter_sample batch[COUNTER_BATCH];
        int wanted[SAMPLES]; /* -1 where it was dropped */
        size_t count = 0;
        uint64_t dropped = 0;
        for (int i = -20; i < SAMPLES + 20; i++) {
            int value =
                i > -20 && unit_random(&seed, 9) == 0 ? -1 : (int)unit_random(&seed, 3) * 500;
            if (i >= 0 && i < SAMPLES)
                dropped += (wanted[i] = value) < 0;
            if (value >= 0)
                batch[count++] = sample_at(i, value);
            if (count == COUNTER_BATCH || unit_random(&seed, 30) == 0 || i == SAMPLES + 19) {
                counter_slices_add(&slices, batch, count);
                count = 0;
            }
        }
        struct trace *trace = slices.trace;
        assert_true(trace_commit(trace));
        assert_int_equal(trace->lanes.count, 1U);
        assert_int_equal(trace->lanes.items[0].rows.count, 1U);
        const struct row *row = trace->lanes.items[0].rows.items[0];
        assert_int_equal(row_busy_ns(row, SPAN_ALL), span_length_ns(trace->window));
        assert_int_equal(slices.lost, dropped);
        for (int i = 0; i < SAMPLES; i++) {
            struct slice slice = row_slice(row, row_open_from(row, i * COUNTER_PERIOD_NS + 1));
            bool lost = trace_label(trace, slice.label)->kind == SLICE_SAMPLES_LOST;
            assert_int_equal(lost ? -1 : (int)slice.arg, wanted[i]);
        }
        trace_close(trace);
    }
}

TEST(lanes_follow_a_gpu_whose_number_changes)
{
    struct trace *trace = trace_open();
    uint32_t first = hardware_add_counter(trace, 0, COUNTER_DRAM);
    uint32_t second = hardware_add_counter(trace, 2, COUNTER_DRAM);
    hardware_swap_counters(trace, 0, 2);
    hardware_swap_counters(trace, 0, 1);
    assert_int_equal(hardware_counter(trace, 2, COUNTER_DRAM), first);
    assert_int_equal(hardware_counter(trace, 1, COUNTER_DRAM), second);
    assert_int_equal(hardware_counter(trace, 0, COUNTER_DRAM), NO_ID);
    trace_close(trace);
}

static void ignore(enum finding_level level, const char *topic, const char *text)
{
    (void)level, (void)topic, (void)text;
}

/* A kernel fills the first millisecond of each frame. The counters show it `late_ns` later, on top
 * of other work. */
static struct findings self_test(int64_t late_ns, int other_work, int samples)
{
    struct counter_slices slices = open_slices();
    struct trace *trace = slices.trace;
    struct findings findings = {.show = ignore};
    uint32_t stream = trace_stream(trace, trace_add_process(trace, 1), 1, 1);
    uint32_t kernel = trace_add_label(trace, &(struct label){.kind = SLICE_KERNEL});
    trace->streams.items[stream].gpu = trace_add_gpu(trace, 0);
    for (int64_t at_ns = 0; at_ns < trace->window.to_ns; at_ns += FRAME_NS)
        trace_add_slice(trace, trace_lane(trace, LANE_STREAM, stream),
                        (struct slice){at_ns, at_ns + MS_NS, kernel, 1});
    for (int i = 0; i < samples; i++) {
        bool busy = (i * COUNTER_PERIOD_NS + FRAME_NS - late_ns) % FRAME_NS < MS_NS;
        struct counter_sample sample = sample_at(i, other_work + (busy ? 60 : 0));
        counter_slices_add(&slices, &sample, 1);
    }
    trace_commit(trace);
    selftest_counters(
        &(struct selftest_window){.findings = &findings, .topic = "", .trace = trace});
    trace_close(trace);
    return findings;
}

TEST(the_self_test_passes_only_counters_that_follow_the_kernels)
{
    assert_int_equal(self_test(0, 0, SAMPLES).counts[FINDING_OK], 1U);
    assert_int_equal(self_test(2 * MS_NS, 0, SAMPLES).counts[FINDING_FAILURE], 1U);
    assert_int_equal(self_test(0, 0, SAMPLES / 2).counts[FINDING_FAILURE], 1U);
    assert_int_equal(self_test(0, 0, 0).counts[FINDING_FAILURE], 1U);
    struct findings crowded = self_test(0, 500, SAMPLES);
    assert_int_equal(crowded.untested, 1U);
    assert_int_equal(crowded.counts[FINDING_OK], 0U);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instant_has_its_sample_or_is_lost_however_the_batches_fall),
        cmocka_unit_test(lanes_follow_a_gpu_whose_number_changes),
        cmocka_unit_test(the_self_test_passes_only_counters_that_follow_the_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
