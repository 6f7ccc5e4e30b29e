/* Names, symbols, units and the sanitiser. */
#include <stdio.h>
#include <string.h>

#include "model/base/text.h"
#include "model/base/units.h"
#include "model/naming/names.h"
#include "model/naming/symbol.h"
#include "tests/support/unit.h"

static struct slice add_range(struct trace *trace, const char *name)
{
    if (trace->threads.count == 0)
        trace_thread(trace, trace_add_process(trace, 1), 1);
    struct label label = {.kind = SLICE_RANGE};
    struct slice slice = {.arg = names_set(trace, &label, name)};
    slice.label = trace_add_label(trace, &label);
    assert_true(trace_add_slice(trace, trace_lane(trace, LANE_RANGES, 0), slice));
    return slice;
}

TEST(counters_leave_the_stem)
{
    static const char *const cases[][2] = {
        {"frame 41", "frame"},
        {"convert_buf batch_num=7", "convert_buf batch_num"},
        {"osd_(Frame=12)", "osd_(Frame)"},
        {"frame 007 cam 2", "frame cam 2"},
        {"ProfilerStep#3", "ProfilerStep"},
        {"resnet50", "resnet50"},
        {"yolo 1.5", "yolo 1.5"},
        {"camera 2", "camera 2"},
    };
    char buffer[64];
    struct trace *trace = trace_open();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(names_stem(trace, add_range(trace, cases[i][0]), buffer, sizeof buffer),
                            cases[i][1]);
    trace_close(trace);
}

TEST(a_number_that_recurs_is_an_identity_and_one_that_does_not_is_a_counter)
{
    char name[64], buffer[64];
    struct trace *trace = trace_open();
    struct slice worker, tile;
    for (int i = 0; i < 1000; i++) {
        snprintf(name, sizeof name, "worker %d", i % 2);
        worker = add_range(trace, name);
        snprintf(name, sizeof name, "tile %d", i);
        tile = add_range(trace, name);
    }
    assert_string_equal(names_stem(trace, worker, buffer, sizeof buffer), "worker 1");
    assert_string_equal(names_stem(trace, tile, buffer, sizeof buffer), "tile");
    assert_int_equal(trace_label_count(trace), 2);
    trace_close(trace);
}

TEST(any_name_is_put_together_as_it_was_written)
{
    static const char letters[] = "00123456789 =._a";
    uint64_t seed = 1;
    struct trace *trace = trace_open();
    for (int round = 0; round < 20000; round++) {
        char name[24] = "", buffer[64];
        for (uint32_t i = 0, length = unit_random(&seed, sizeof name); i < length; i++)
            name[i] = letters[unit_random(&seed, sizeof letters - 1)];
        assert_string_equal(names_whole(trace, add_range(trace, name), buffer, sizeof buffer),
                            name);
    }
    trace_close(trace);
}

TEST(kernel_names_are_demangled_and_shortened)
{
    static const char *const cases[][2] = {
        {"_Z4spinPfi", "spin"},
        {"void at::native::(anonymous namespace)::pool<float, a::b<3> >(int, c<d>)", "pool"},
        {"std::enable_if<!(false), void>::type internal::gemv<int>(p)", "gemv"},
        {"void cutlass::Kernel2<cutlass_80_gemm_tn>(cutlass_80_gemm_tn::P)", "cutlass_80_gemm_tn"},
        {"void cutlass::Kernel<cutlass_75_gemm_nn>(cutlass_75_gemm_nn::P)", "cutlass_75_gemm_nn"},
        {"void cutlass::Kernel<cutlass::gemm::Gemm<int> >(P)", "Kernel"},
        {"void Kernel<float>(float *)", "Kernel"},
        {"void cutlass::Kernel<cutlass_cut_off", "Kernel"},
        {"sm90_xmma_gemm_f32", "sm90_xmma_gemm_f32"},
        {"_Znot mangled", "_Znot mangled"},
    };
    char buffer[64];
    struct trace *trace = trace_open();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *whole = trace_text(trace, symbol_add_kernel(trace, cases[i][0]));
        assert_string_equal(symbol_short(whole, buffer, sizeof buffer), cases[i][1]);
    }
    assert_string_equal(trace_text(trace, symbol_add_call(trace, "cudaMemcpy_ptds_v7000")),
                        "cudaMemcpy");
    trace_close(trace);
}

TEST(times_parse_exactly_and_print_with_three_figures)
{
    int64_t time_ns = 0;
    assert_true(units_parse_time("2.5", &time_ns) && time_ns == 2500 * MS_NS);
    assert_true(units_parse_time("500ms", &time_ns) && time_ns == 500 * MS_NS);
    assert_true(units_parse_time("2m", &time_ns) && time_ns == 120 * SECOND_NS);
    static const char *const bad[] = {"", ".", "-1", "5x", "1e3", "99999999999999999999s"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(units_parse_time(bad[i], &time_ns));
    assert_string_equal(units_time(228400).text, "228 µs");
    assert_string_equal(units_time(999999).text, "1.00 ms");
    assert_string_equal(units_bytes(1536).text, "1.50 KiB");
}

TEST(a_unit_is_taken_in_any_case_with_or_without_a_space)
{
    static const char *const times[] = {"1500 ms", "1500MS",     "1.5sec",      " 1.5 Seconds ",
                                        "1.5S",    "1500000 µs", "1500000μs",   "0.025 MIN",
                                        "0.025M",  "1500 msec",  "1500000000ns"};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        int64_t time_ns = 0;
        assert_true(units_parse_time(times[i], &time_ns));
        assert_int_equal(time_ns, 1500 * MS_NS);
    }
    static const char *const sizes[] = {"1536",   "1536m", "1536 MiB", "1536Mi",     "1.5G",
                                        "1.5 GB", "1.5gb", "1.5 gib",  "1572864 kB", "1610612736B"};
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_true(units_parse_bytes(sizes[i], &size_bytes));
        assert_int_equal(size_bytes, 1536 << 20);
    }
    static const char *const bad[] = {"", "GB", "2 G B", "2GBs", "1,5G", "-2G", "99999999999T"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(units_parse_bytes(bad[i], &size_bytes));
    static const char *const rates[] = {"250", "250 HZ", "250Fps ", "250 /S", "0.25 kHz"};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        double rate_hz = 0;
        assert_true(units_parse_rate(rates[i], &rate_hz) && rate_hz == 250);
    }
}

TEST(unsafe_text_is_replaced_and_cut_at_a_whole_character)
{
    char buffer[32];
    const char hostile[] = {'a', 0x1b, '\n', '\xe2', '\x80', '\xae', '\xff', 0};
    assert_string_equal(text_clean(hostile, buffer, sizeof buffer), "a\uFFFD\uFFFD\uFFFD\uFFFD");
    assert_string_equal(text_clean("検出器", buffer, 8), "検出");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_leave_the_stem),
        cmocka_unit_test(a_number_that_recurs_is_an_identity_and_one_that_does_not_is_a_counter),
        cmocka_unit_test(any_name_is_put_together_as_it_was_written),
        cmocka_unit_test(kernel_names_are_demangled_and_shortened),
        cmocka_unit_test(times_parse_exactly_and_print_with_three_figures),
        cmocka_unit_test(a_unit_is_taken_in_any_case_with_or_without_a_space),
        cmocka_unit_test(unsafe_text_is_replaced_and_cut_at_a_whole_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
