/* Readings over a span, and when the meters do and do not give a warning. */
#include <string.h>

#include "model/analysis/summary/board.h"
#include "tests/support/unit.h"

/* One sample a second; a negative value leaves a gap. */
static uint32_t add_meter(struct trace *trace, const char *key, int32_t full_scale,
                          const int32_t values[4])
{
    uint32_t meter = trace_add_meter(trace, key);
    uint32_t label = trace_add_label(trace, &(struct label){.kind = SLICE_SAMPLE});
    trace->meters.items[meter].full_scale = full_scale;
    trace->window = (struct span){0, 4 * SECOND_NS};
    for (int64_t i = 0; i < 4; i++)
        if (values[i] >= 0)
            trace_add_slice(
                trace, trace_lane(trace, LANE_METER, meter),
                (struct slice){i * SECOND_NS, (i + 1) * SECOND_NS, label, (uint32_t)values[i]});
    assert_true(trace_commit(trace));
    return meter;
}

#define METER(key, full_scale, ...) add_meter(trace, key, full_scale, (int32_t[]){__VA_ARGS__})

static const char *only_warning(const struct trace *trace, int64_t from_s, int64_t to_s)
{
    struct board_warning warnings[BOARD_WARNINGS_MOST];
    size_t count =
        board_warnings(trace, (struct span){from_s * SECOND_NS, to_s * SECOND_NS}, warnings);
    assert_in_range(count, 0, 1);
    return count ? warnings[0].id : "";
}

TEST(a_gap_is_not_a_zero)
{
    struct trace *trace = trace_open();
    struct board_reading reading;
    uint32_t meter = METER("gpu.load", 100, 10, -1, 40, 90);
    assert_true(board_read(trace, meter, (struct span){500 * MS_NS, 3 * SECOND_NS}, &reading));
    assert_true(reading.mean == 30 && reading.least == 10 && reading.most == 40);
    assert_int_equal(reading.read_ns, 1500 * MS_NS);
    assert_false(board_read(trace, meter, (struct span){SECOND_NS, 2 * SECOND_NS}, &reading));
    assert_false(board_read(trace, board_meter(trace, "none"), SPAN_ALL, &reading));
    trace_close(trace);
}

TEST(a_low_clock_is_blamed_only_while_it_sits_at_a_low_limit)
{
    struct trace *trace = trace_open();
    METER("gpu.clock", 1300, 306, 1300, 612, 612);
    METER("gpu.clock_limit", 1300, 612, 1300, 612, 612);
    METER("gpu.temperature", 0, 99, 99, 60, 99);
    assert_string_equal(only_warning(trace, 0, 2), "");
    assert_string_equal(only_warning(trace, 2, 3), "gpu-clock-power");
    assert_string_equal(only_warning(trace, 3, 4), "gpu-clock-heat");
    trace_close(trace);
}

TEST(a_clock_whose_highest_is_unknown_is_not_blamed)
{
    struct trace *trace = trace_open();
    METER("gpu.clock", 0, 612, 612, 612, 612);
    METER("gpu.clock_limit", 0, 612, 612, 612, 612);
    assert_string_equal(only_warning(trace, 0, 4), "");
    trace_close(trace);
}

TEST(an_engine_is_blamed_only_beside_a_gpu_known_to_be_idle)
{
    struct trace *trace = trace_open();
    METER("gpu.load", 100, 5, 80, -1, 5);
    METER("dla1.active", 1, 1, 1, 1, 0);
    assert_string_equal(only_warning(trace, 0, 1), "other-engine-busy");
    for (int64_t second = 1; second < 4; second++)
        assert_string_equal(only_warning(trace, second, second + 1), "");
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_is_not_a_zero),
        cmocka_unit_test(a_low_clock_is_blamed_only_while_it_sits_at_a_low_limit),
        cmocka_unit_test(a_clock_whose_highest_is_unknown_is_not_blamed),
        cmocka_unit_test(an_engine_is_blamed_only_beside_a_gpu_known_to_be_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
