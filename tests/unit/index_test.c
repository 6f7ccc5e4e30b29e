/* The index against brute force. */
#include "model/trace/correlation.h"
#include "tests/support/unit.h"

enum {
    SLICES = 5000
};

static void check_row(const struct row *row, const struct slice *slices, size_t count,
                      uint64_t *seed)
{
    assert_int_equal(row_count(row), count);
    for (int query = 0; query < 200 && count > 0; query++) {
        int64_t from_ns = (int64_t)unit_random(seed, SLICES * 60) - 100;
        struct span span = {from_ns, from_ns + unit_random(seed, query % 2 ? 200 : SLICES * 60)};
        int64_t busy_ns = 0;
        size_t first = unit_random(seed, (uint32_t)count), best = first;
        size_t end = first + 1 + unit_random(seed, (uint32_t)(count - first));
        for (size_t i = 0; i < count; i++) {
            struct span own = {slices[i].start_ns, slices[i].end_ns};
            busy_ns += span_length_ns(span_clip(span, own));
            if (i > first && i < end &&
                span_length_ns(own) > slices[best].end_ns - slices[best].start_ns)
                best = i;
        }
        assert_int_equal(row_busy_ns(row, span), busy_ns);
        assert_int_equal(row_longest(row, first, end), best);
    }
}

TEST(a_row_agrees_with_a_scan_also_after_cuts)
{
    static struct slice slices[SLICES];
    for (uint64_t round = 1; round <= 10; round++) {
        uint64_t seed = round;
        struct row *row = row_open();
        int64_t at_ns = 0;
        for (size_t i = 0; i < SLICES; i++) {
            int64_t start_ns = at_ns + unit_random(&seed, 3) * 10;
            at_ns = start_ns + 1 + unit_random(&seed, unit_random(&seed, 50) ? 50 : 900);
            slices[i] = (struct slice){start_ns, at_ns, 0, 0};
            assert_true(row_append(row, slices[i]));
        }
        check_row(row, slices, SLICES, &seed);
        size_t end = 4200 + unit_random(&seed, 700), first = unit_random(&seed, 4000);
        row_truncate(row, end);
        check_row(row, slices, end, &seed);
        row_trim(row, slices[first].start_ns);
        check_row(row, slices + first, end - first, &seed);
        row_close(row);
    }
}

static struct trace *lay_out(const struct slice *slices, size_t count, size_t batch)
{
    struct trace *trace = trace_open();
    uint32_t thread = trace_thread(trace, trace_add_process(trace, 1), 1);
    trace_add_label(trace, &(struct label){0});
    for (size_t i = 0; i < count; i++) {
        assert_true(trace_add_slice(trace, trace_lane(trace, LANE_RANGES, thread), slices[i]));
        if (i % batch == 0)
            assert_true(trace_commit(trace));
    }
    assert_true(trace_commit(trace));
    return trace;
}

TEST(the_layout_does_not_depend_on_when_commits_fall)
{
    struct slice slices[600];
    for (uint64_t round = 1; round <= 20; round++) {
        uint64_t seed = round;
        for (uint32_t i = 0; i < COUNT_OF(slices); i++) {
            int64_t start_ns = unit_random(&seed, 3000);
            slices[i] = (struct slice){start_ns, start_ns + unit_random(&seed, 40), 0, i};
        }
        struct trace *whole = lay_out(slices, COUNT_OF(slices), SIZE_MAX);
        struct trace *steps = lay_out(slices, COUNT_OF(slices), round);
        assert_int_equal(trace_slice_count(steps), COUNT_OF(slices));
        for (size_t r = 0; r < whole->lanes.items[0].rows.count; r++) {
            const struct row *a = whole->lanes.items[0].rows.items[r];
            const struct row *b = steps->lanes.items[0].rows.items[r];
            assert_int_equal(row_count(a), row_count(b));
            for (size_t i = 0; i < row_count(a); i++) {
                assert_int_equal(row_slice(a, i).arg, row_slice(b, i).arg);
                assert_true(i == 0 || row_slice(a, i - 1).end_ns <= row_slice(a, i).start_ns);
            }
        }
        trace_close(whole);
        trace_close(steps);
    }
}

TEST(an_outer_range_that_ends_later_goes_on_top)
{
    const struct slice slices[] = {{20, 30, 0, 2}, {10, 40, 0, 1}, {0, 50, 0, 0}};
    struct trace *trace = lay_out(slices, COUNT_OF(slices), 1);
    for (size_t depth = 0; depth < 3; depth++)
        assert_int_equal(row_slice(trace->lanes.items[0].rows.items[depth], 0).arg, depth);
    trace_close(trace);
}

enum {
    CALLING_THREADS = 40
};

/* Ids leap, wrap and are the same in both processes. Each round commits more of them. */
TEST(every_launch_is_found_among_many_threads_as_calls_arrive)
{
    static uint32_t ids[SLICES], lanes[SLICES][2];
    uint64_t seed = 1;
    struct trace *trace = trace_open();
    uint32_t label = trace_add_label(trace, &(struct label){.kind = SLICE_CALL});
    trace_add_process(trace, 1);
    trace_add_process(trace, 2);
    uint32_t id = UINT32_MAX - 100000;
    for (size_t count = 0; count < SLICES;) {
        for (size_t end = count + SLICES / 4; count < end; count++) {
            id += 2 + 2 * unit_random(&seed, unit_random(&seed, 50) ? 2 : 5000);
            ids[count] = id;
            for (uint32_t process = 0; process < 2; process++) {
                int32_t tid = (int32_t)unit_random(&seed, CALLING_THREADS);
                uint32_t lane = trace_lane(trace, LANE_CALLS, trace_thread(trace, process, tid));
                int64_t at_ns = (int64_t)count * 10;
                lanes[count][process] = lane;
                trace_add_slice(trace, lane, (struct slice){at_ns, at_ns + 1, label, id});
                if (unit_random(&seed, 3) == 0)
                    trace_add_slice(trace, lane, (struct slice){at_ns + 2, at_ns + 3, label, 0});
            }
        }
        assert_true(trace_commit(trace));
        for (size_t i = 0; i < count; i++) {
            uint32_t process = unit_random(&seed, 2);
            struct slice work = {.arg = ids[i]}, stray = {.arg = ids[i] + 1};
            struct placed call = correlation_launch(trace, process, work, NO_ID);
            assert_int_equal(call.lane, lanes[i][process]);
            assert_int_equal(call.slice.start_ns, i * 10);
            assert_int_equal(correlation_launch(trace, process, stray, call.lane).lane, NO_ID);
        }
    }
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_agrees_with_a_scan_also_after_cuts),
        cmocka_unit_test(the_layout_does_not_depend_on_when_commits_fall),
        cmocka_unit_test(an_outer_range_that_ends_later_goes_on_top),
        cmocka_unit_test(every_launch_is_found_among_many_threads_as_calls_arrive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
