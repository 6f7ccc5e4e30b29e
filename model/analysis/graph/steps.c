/* Lists the outermost calls of every thread of the GPU's processes, and ties each work to its call.
 * A run of polls is one step, as it is one wait. */
#include "model/analysis/graph/steps.h"

#include <stdlib.h>

struct step_range {
    size_t first, end, cursor;
};

static bool list_span(struct graph *graph, uint32_t thread, const struct row *row, size_t first,
                      size_t end)
{
    struct waits *waits = graph->load->waits;
    const struct slice *wait = NULL;
    struct span span = {row_slice(row, first).start_ns, row_slice(row, end - 1).end_ns + 1};
    size_t waits_left = waits_within(waits, thread, span, &wait);
    int64_t taken_ns = TIME_MIN;
    if (!ARRAY_RESERVE(graph->steps, graph->steps.count + (end - first)))
        return false;
    for (size_t at = first; at < end; at++) {
        struct slice call = row_slice(row, at);
        enum call_kind kind = waits_kind(waits, call.label);
        for (; waits_left > 0 && wait->start_ns < call.start_ns; waits_left--)
            wait++;
        bool listed = waits_left > 0 && wait->start_ns == call.start_ns;
        if (kind == CALL_IGNORED || call.start_ns < taken_ns || (kind == CALL_QUERY && !listed))
            continue;
        taken_ns = listed ? wait->end_ns : call.end_ns;
        graph->steps.items[graph->steps.count++] = (struct step){.call = {call.start_ns, taken_ns},
                                                                 .label = call.label,
                                                                 .correlation = call.arg,
                                                                 .thread = thread,
                                                                 .actor = NO_ID,
                                                                 .previous = NO_ID,
                                                                 .model = NO_ID,
                                                                 .work = NO_ID,
                                                                 .awaited = NO_ID,
                                                                 .stream = NO_ID,
                                                                 .rest = NO_ID,
                                                                 .kind = (uint8_t)kind,
                                                                 .listed = listed};
    }
    return true;
}

static bool list_thread(struct graph *graph, uint32_t thread)
{
    const struct workload *load = graph->load;
    uint32_t lane = load->trace->threads.items[thread].lanes[LANE_CALLS];
    if (lane == NO_ID || load->trace->lanes.items[lane].rows.count == 0)
        return true;
    const struct row *row = load->trace->lanes.items[lane].rows.items[0];
    size_t end = 0;
    for (size_t i = 0; i < load->called.count; i++) {
        size_t first = row_open_from(row, load->called.items[i].from_ns);
        first = first > end ? first : end;
        end = row_starting_from(row, load->called.items[i].to_ns);
        if (first < end && !list_span(graph, thread, row, first, end))
            return false;
    }
    return true;
}

static bool holds(const struct step *step, struct span call)
{
    return step->call.from_ns <= call.from_ns && call.to_ns <= step->call.to_ns;
}

/* Works are taken from last to first, so a thread's launch is mostly just before the one before. */
static uint32_t find_step(const struct graph *graph, struct step_range *range, struct span call)
{
    const struct step *steps = graph->steps.items;
    if (range->cursor > range->first && holds(&steps[range->cursor - 1], call))
        return (uint32_t)--range->cursor;
    if (range->cursor < range->end && holds(&steps[range->cursor], call))
        return (uint32_t)range->cursor;
    size_t low = range->first, high = range->end;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (steps[middle].call.from_ns <= call.from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == range->first || !holds(&steps[low - 1], call))
        return NO_ID;
    return (uint32_t)(range->cursor = low - 1);
}

static void tie_works(struct graph *graph, struct step_range *ranges)
{
    for (uint32_t id = (uint32_t)graph->load->works.count; id-- > 0;) {
        const struct work *work = graph_work(graph, id);
        struct work_node *node = &graph->nodes[id];
        node->next = NO_ID;
        node->step =
            work->thread == NO_ID ? NO_ID : find_step(graph, &ranges[work->thread], work->call);
        if (node->step == NO_ID)
            continue;
        struct step *step = &graph->steps.items[node->step];
        node->next = step->work;
        step->work = id;
        step->model = work->model;
    }
}

bool steps_list(struct graph *graph)
{
    const struct trace *trace = graph->load->trace;
    struct step_range *ranges = calloc(trace->threads.count + 1, sizeof *ranges);
    bool *uses = calloc(trace->processes.count + 1, sizeof *uses), ok = ranges && uses;
    for (size_t i = 0; ok && i < trace->streams.count; i++)
        uses[trace->streams.items[i].process] |= graph->load->by_stream[i].count > 0;
    for (uint32_t thread = 0; ok && thread < trace->threads.count; thread++) {
        size_t first = graph->steps.count;
        ok = !uses[trace->threads.items[thread].process] || list_thread(graph, thread);
        ranges[thread] = (struct step_range){first, graph->steps.count, graph->steps.count};
    }
    if (ok)
        tie_works(graph, ranges);
    free(ranges);
    free(uses);
    return ok;
}
