/* Builds the graph in passes, each linear in its nodes but for a search: the host's steps, what
 * they wait for, the edges between works, and last the edges between actors. */
#include "model/analysis/graph/graph.h"

#include <stdlib.h>

#include "model/analysis/graph/actors.h"
#include "model/analysis/graph/handoffs.h"
#include "model/analysis/graph/rests.h"
#include "model/analysis/graph/returns.h"
#include "model/analysis/graph/steps.h"
#include "model/analysis/graph/work_edges.h"
#include "model/analysis/work/occupancy.h"

struct ending {
    int64_t end_ns;
    uint32_t work;
};

static int compare_endings(const void *left, const void *right)
{
    const struct ending *a = left, *b = right;
    if (a->end_ns != b->end_ns)
        return a->end_ns < b->end_ns ? -1 : 1;
    return (a->work > b->work) - (a->work < b->work);
}

/* Works come in order of their starts, so only a run that overlaps needs sorting. */
static bool order_by_end(struct graph *graph)
{
    ARRAY(struct ending) run = {0};
    size_t count = graph->load->works.count, placed = 0;
    int64_t reach_ns = TIME_MIN;
    bool ok = true;
    for (uint32_t id = 0; ok && id < count; id++) {
        reach_ns = max_ns(reach_ns, graph_work(graph, id)->end_ns);
        ok = ARRAY_PUSH(run, (struct ending){graph_work(graph, id)->end_ns, id});
        if (id + 1 < count && graph_work(graph, id + 1)->start_ns < reach_ns)
            continue;
        if (run.count > 1)
            qsort(run.items, run.count, sizeof *run.items, compare_endings);
        for (size_t i = 0; i < run.count; i++)
            graph->by_end[placed++] = run.items[i].work;
        run.count = 0;
    }
    free(run.items);
    return ok;
}

/* From its first work to its last. A twentieth goes to the gaps between kernels. */
static bool is_saturated(const struct workload *load)
{
    const struct gpu *gpu = &load->size;
    struct span all = SPAN_NONE;
    int64_t crowded_ns = 0;
    for (const struct work *work = load->works.items; work < load->works.items + load->works.count;
         work++) {
        if (occupancy_crowds(gpu, trace_label(load->trace, work->label)))
            crowded_ns +=
                span_length_ns((struct span){max_ns(work->start_ns, all.to_ns), work->end_ns});
        all = span_hull(all, (struct span){work->start_ns, work->end_ns});
    }
    return crowded_ns > spans_within_ns(load->judged, all) / 20 * 19;
}

bool graph_open(struct graph *graph, const struct workload *load, const struct lineup *lineup)
{
    *graph = (struct graph){.load = load,
                            .lineup = lineup,
                            .saturated = is_saturated(load),
                            .nodes = calloc(load->works.count + 1, sizeof *graph->nodes),
                            .by_end = calloc(load->works.count + 1, sizeof *graph->by_end),
                            .gil = calloc(load->trace->processes.count + 1, sizeof *graph->gil)};
    return graph->nodes && graph->by_end && graph->gil && ARRAY_RESERVE(graph->steps, 1) &&
           order_by_end(graph) && steps_list(graph) && returns_find(graph) &&
           work_edges_find(graph) && actors_find(graph) && rests_find(graph) &&
           handoffs_find(graph);
}

void graph_close(struct graph *graph)
{
    for (size_t i = 0; i < graph->actors.count; i++)
        free(graph->actors.items[i].steps.items);
    free(graph->actors.items);
    free(graph->steps.items);
    free(graph->rests.items);
    free(graph->nodes);
    free(graph->by_end);
    free(graph->gil);
}
