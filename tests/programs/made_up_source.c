/* Stands for a recorder of a source that only tests/system/test_tables.py adds to kinds.def:
 *     made_up_source FILE KIND
 * writes 10 ms of one running thread in a range. The source covers the first five, with an event of
 * that kind in each.
 */
#include <stdio.h>
#include <string.h>

#include "model/formats/capture/store.h"

static struct label make_label(struct trace *trace, enum slice_kind kind, const char *name)
{
    uint32_t file = trace_add_text(trace, "app.py");
    uint32_t outer =
        trace_add_frame(trace, (struct stack_frame){0, trace_add_text(trace, "main"), file, 7, 0});
    struct stack_frame inner = {outer, trace_add_text(trace, "detect"), file, 42, 0};
    struct argument holder = {.key = trace_add_text(trace, "holder"),
                              .text = trace_add_text(trace, "cam \"0\"")};
    struct argument waiters = {.key = trace_add_text(trace, "waiters"),
                               .number = -3,
                               .next = trace_add_argument(trace, holder)};
    return (struct label){.kind = (uint16_t)kind,
                          .name = trace_add_text(trace, name),
                          .stack = trace_add_frame(trace, inner),
                          .arguments = trace_add_argument(trace, waiters)};
}

static void record(struct trace *trace, enum slice_kind kind)
{
    enum lane_kind lane_kind = slice_descriptors[kind].lane;
    uint32_t process = trace_add_process(trace, 4112), thread = trace_thread(trace, process, 4113);
    trace->window = (struct span){0, 10 * MS_NS};
    trace->processes.items[process].covered[lane_descriptors[lane_kind].source] =
        (struct span){0, 5 * MS_NS};
    trace->processes.items[process].covered[SOURCE_CPU] = trace->window;
    struct label range = {.kind = SLICE_RANGE}, running = {.kind = SLICE_CPU};
    trace_add_slice(trace, trace_lane(trace, LANE_RANGES, thread),
                    (struct slice){0, 10 * MS_NS, trace_add_label(trace, &range), 0});
    trace_add_slice(trace, trace_lane(trace, LANE_CPU, thread),
                    (struct slice){0, 10 * MS_NS, trace_add_label(trace, &running), 0});
    for (int64_t at = 0; at < 5; at++) {
        struct label label = make_label(trace, kind, at == 3 ? "rare" : "usual");
        trace_add_slice(trace, trace_lane(trace, lane_kind, thread),
                        (struct slice){at * MS_NS, at * MS_NS + 800 * US_NS,
                                       trace_add_label(trace, &label), 0});
    }
}

int main(int count, char **arguments)
{
    struct error error = {"no such kind, or out of memory"};
    struct trace *trace = count == 3 ? trace_open() : NULL;
    bool saved = false;
    for (enum slice_kind kind = 0; trace && kind < SLICE_KINDS; kind++) {
        if (strcmp(slice_descriptors[kind].name, arguments[2]) != 0)
            continue;
        record(trace, kind);
        saved = trace_commit(trace) && store_save(trace, SPAN_ALL, arguments[1], false, &error);
    }
    trace_close(trace);
    if (!saved)
        fprintf(stderr, "%s\n", error.text);
    return !saved;
}
