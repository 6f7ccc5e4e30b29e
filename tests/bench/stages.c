/* Prints the seconds that stages_find takes on ten million events, and that one plain scan takes.
 */
#include <stdio.h>

#include "model/analysis/stages/stages.h"
#include "model/base/clock.h"

enum {
    THREADS = 4,
    STEPS = 2, /* in a frame; each is a range, a call, a kernel and a turn on a CPU */
    FRAMES = 10000000 / THREADS / (1 + 4 * STEPS)
};

static void add(struct trace *trace, enum lane_kind lane, uint32_t owner, enum slice_kind kind,
                const char *name, struct slice slice)
{
    slice.label = trace_add_label(
        trace, &(struct label){.kind = (uint16_t)kind, .name = trace_add_text(trace, name)});
    trace_add_slice(trace, trace_lane(trace, lane, owner), slice);
}

static void fill(struct trace *trace)
{
    static const char *const steps[STEPS] = {"detect", "classify"};
    trace->window = (struct span){0, FRAMES * MS_NS};
    trace_add_process(trace, 1);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        trace->processes.items[0].covered[source] = trace->window;
    uint32_t id = 0;
    for (int64_t at = 0; at < trace->window.to_ns; at += MS_NS) {
        for (uint32_t t = 0; t < THREADS; t++) {
            uint32_t thread = trace_thread(trace, 0, (int32_t)t + 1);
            uint32_t stream = trace_stream(trace, 0, 1, t);
            add(trace, LANE_RANGES, thread, SLICE_RANGE, "frame",
                (struct slice){at, at + 9000, 0, 0});
            for (int64_t step = 0, from = at + 100; step < STEPS; step++, from += 4000) {
                struct slice slice = {from, from + 2000 + ++id % 997, 0, 0};
                add(trace, LANE_RANGES, thread, SLICE_RANGE, steps[step], slice);
                add(trace, LANE_CPU, thread, SLICE_CPU, "", slice);
                slice = (struct slice){from + 10, from + 900, 0, id};
                add(trace, LANE_CALLS, thread, SLICE_CALL, "cudaLaunchKernel", slice);
                add(trace, LANE_STREAM, stream, SLICE_KERNEL, "gemm", slice);
            }
        }
    }
    trace_commit(trace);
}

static int64_t scan_ns(const struct trace *trace)
{
    int64_t sum_ns = 0;
    for (const struct lane *lane = trace->lanes.items;
         lane < trace->lanes.items + trace->lanes.count; lane++)
        for (size_t r = 0; r < lane->rows.count; r++)
            for (size_t i = 0; i < row_count(lane->rows.items[r]); i++)
                sum_ns += row_slice(lane->rows.items[r], i).end_ns % 2;
    return sum_ns;
}

int main(void)
{
    struct trace *trace = trace_open();
    fill(trace);
    for (int round = 0; round < 5; round++) {
        struct stages stages;
        int64_t began_ns = clock_now_ns();
        bool ok = stages_find(trace, SPAN_ALL, NULL, &stages) && stages.count == 1 + STEPS;
        int64_t found_ns = clock_now_ns();
        if (!ok || scan_ns(trace) < 0)
            return 1;
        printf("%f %f\n", (double)(found_ns - began_ns) / SECOND_NS,
               (double)(clock_now_ns() - found_ns) / SECOND_NS);
        stages_release(&stages);
    }
    trace_close(trace);
    return 0;
}
