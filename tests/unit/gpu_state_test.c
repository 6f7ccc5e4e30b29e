/* The GPU's history and the Top table, against brute force. */
#include <stdlib.h>
#include <string.h>

#include "model/analysis/summary/gpu_state.h"
#include "model/analysis/summary/top.h"
#include "tests/support/unit.h"

enum {
    STREAMS = 4,
    LENGTH = 3000,
    SLICES = 400
};

struct world {
    struct trace *trace;
    uint32_t lanes[STREAMS], kernel, copy;
    bool open[STREAMS][LENGTH];
};

/* Streams 0 to 2 share a context; stream 3 is another process's. */
static void open_world(struct world *world)
{
    struct trace *trace = trace_open();
    *world = (struct world){.trace = trace};
    trace_add_process(trace, 10);
    trace_add_process(trace, 11);
    trace_add_gpu(trace, 0);
    for (uint32_t s = 0; s < STREAMS; s++) {
        uint32_t stream = trace_stream(trace, s / 3, 1, s);
        trace->streams.items[stream].gpu = 0;
        world->lanes[s] = trace_lane(trace, LANE_STREAM, stream);
    }
    world->kernel = trace_add_label(
        trace, &(struct label){.kind = SLICE_KERNEL, .name = trace_add_text(trace, "k")});
    world->copy = trace_add_label(trace, &(struct label){.kind = SLICE_COPY});
    trace->window = (struct span){0, LENGTH};
}

static void add_work(struct world *world, uint64_t *seed, uint32_t around)
{
    uint32_t s = unit_random(seed, STREAMS), start = around + unit_random(seed, 200);
    uint32_t end = start + unit_random(seed, 20);
    bool kernel = unit_random(seed, 8) > 0;
    trace_add_slice(world->trace, world->lanes[s],
                    (struct slice){start, end, kernel ? world->kernel : world->copy, 0});
    for (uint32_t t = start; kernel && t < end; t++)
        world->open[s][t] = true;
}

static struct gpu_state_sum brute_sum(const struct world *world, struct span span, bool mps)
{
    struct gpu_state_sum sum = {0};
    for (int64_t t = span.from_ns; t < span.to_ns; t++) {
        unsigned own = 0U + world->open[0][t] + world->open[1][t] + world->open[2][t];
        bool other = world->open[3][t], turns = own && other && !mps;
        sum.busy_ns += own || other;
        sum.turns_ns += turns;
        sum.stream_ns += turns ? 0 : own + other;
    }
    return sum;
}

static void check_sums(const struct world *world, const struct gpu_state *gpu_state, uint64_t *seed,
                       bool mps)
{
    for (int i = 0; i < 20; i++) {
        struct span span = {unit_random(seed, LENGTH), unit_random(seed, LENGTH)};
        span = span_clip(span, (struct span){world->trace->window.from_ns,
                                             min_ns(LENGTH, world->trace->loaded_ns)});
        struct gpu_state_sum found = gpu_state_sum(gpu_state, 0, span),
                             wanted = brute_sum(world, span, mps);
        assert_memory_equal(&found, &wanted, sizeof found);
    }
}

TEST(sums_follow_late_work_trims_and_late_facts)
{
    for (uint64_t round = 1; round <= 30; round++) {
        uint64_t seed = round;
        struct world world;
        struct gpu_state *gpu_state = gpu_state_open();
        open_world(&world);
        for (uint32_t i = 0; i < SLICES; i++) {
            add_work(&world, &seed, i * 6);
            if (unit_random(&seed, 10) == 0)
                assert_true(trace_commit(world.trace));
            if (i == SLICES / 2 && round % 2)
                trace_trim(world.trace, 500);
            if (unit_random(&seed, 15) == 0 || i + 1 == SLICES) {
                assert_true(trace_commit(world.trace) && gpu_state_update(gpu_state, world.trace));
                check_sums(&world, gpu_state, &seed, false);
            }
        }
        world.trace->processes.items[0].flags = world.trace->processes.items[1].flags = PROCESS_MPS;
        assert_true(gpu_state_update(gpu_state, world.trace));
        check_sums(&world, gpu_state, &seed, true);
        gpu_state_close(gpu_state);
        trace_close(world.trace);
    }
}

TEST(sums_follow_a_file_that_loads)
{
    uint64_t seed = 7;
    struct world world;
    struct gpu_state *gpu_state = gpu_state_open();
    open_world(&world);
    for (uint32_t i = 0; i < SLICES; i++) {
        add_work(&world, &seed, i * 6);
        assert_true(trace_commit(world.trace));
        world.trace->loaded_ns = i + 1 == SLICES ? TIME_MAX : i * 6;
        if (i % 21 == 0) {
            assert_true(gpu_state_update(gpu_state, world.trace));
            check_sums(&world, gpu_state, &seed, false);
        }
    }
    assert_int_equal(world.trace->loaded_ns, TIME_MAX);
    gpu_state_close(gpu_state);
    trace_close(world.trace);
}

TEST(gaps_are_found_both_ways)
{
    uint64_t seed = 3;
    struct world world;
    struct gpu_state *gpu_state = gpu_state_open();
    open_world(&world);
    for (uint32_t i = 0; i < SLICES; i++)
        add_work(&world, &seed, i * 6);
    assert_true(trace_commit(world.trace) && gpu_state_update(gpu_state, world.trace));
    size_t found = 0;
    for (int64_t t = 0, start = -1; t < LENGTH; t++) {
        if (brute_sum(&world, (struct span){t, t + 1}, false).busy_ns == 0)
            continue;
        if (start >= 0 && t - start >= 5) {
            struct span wanted = {start, t}, ahead = gpu_state_gap(gpu_state, 0, start - 1, 5, 1);
            struct span behind = gpu_state_gap(gpu_state, 0, t, 5, -1);
            assert_memory_equal(&ahead, &wanted, sizeof wanted);
            assert_memory_equal(&behind, &wanted, sizeof wanted);
            assert_int_not_equal(gpu_state_gap(gpu_state, 0, start - 1, t - start + 1, 1).from_ns,
                                 start);
            found++;
        }
        start = t + 1;
    }
    assert_true(found > 20);
    gpu_state_close(gpu_state);
    trace_close(world.trace);
}

TEST(top_clips_totals_and_leaves_cut_slices_out_of_lengths)
{
    struct world world;
    struct top top;
    open_world(&world);
    struct label cut = *trace_label(world.trace, world.kernel);
    cut.flags = LABEL_CUT_END;
    for (int64_t i = 0; i < 200; i++) /* each length from 1 to 200 once */
        trace_add_slice(world.trace, world.lanes[i % 2],
                        (struct slice){i * 1000, i * 1000 + 1 + i * 77 % 200, world.kernel, 0});
    trace_add_slice(world.trace, world.lanes[2],
                    (struct slice){299000, 400000, trace_add_label(world.trace, &cut), 0});
    trace_add_slice(world.trace, world.lanes[3], (struct slice){5, 6, world.copy, 0});
    assert_true(trace_commit(world.trace) && top_find(world.trace, (struct span){0, 300000}, &top));
    top_sort(&top, TOP_TOTAL);
    const int64_t wanted[TOP_FIGURES] = {201, 200 * 201 / 2 + 1000, 100, 198, 200};
    assert_int_equal(top.entries.count, 2);
    assert_string_equal(top.entries.items[0].name, "k");
    assert_memory_equal(top.entries.items[0].figures, wanted, sizeof wanted);
    assert_int_equal(top.entries.items[0].longest.slice.end_ns -
                         top.entries.items[0].longest.slice.start_ns,
                     200);
    top_release(&top);
    trace_close(world.trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_follow_late_work_trims_and_late_facts),
        cmocka_unit_test(sums_follow_a_file_that_loads),
        cmocka_unit_test(gaps_are_found_both_ways),
        cmocka_unit_test(top_clips_totals_and_leaves_cut_slices_out_of_lengths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
