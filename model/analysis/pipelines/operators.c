/* An operator is hung if the last survey found it at work, and it has lately neither received nor
 * published. It need not lie on the path: it may hold the scheduler's only thread, or have filled
 * its queue behind a broadcast. Operators change threads, so the one to look at is told by its
 * stack. */
#include "model/analysis/pipelines/operators.h"

#include <fnmatch.h>

#include "model/analysis/threads/samples.h"
#include "model/naming/sites.h"

/* What a thread is in while it runs an operator in Python, in C++, and as seen from GXF. */
static const char *const work_functions[] = {"compute",      "*.compute",       "*::compute",
                                             "*::compute(*", "*::tickCodelet*", "*::startCodelet*"};

static int64_t last_take_ns(const struct network_edge *edge)
{
    return edge->takes.count ? edge->takes.items[edge->takes.count - 1] : TIME_MIN;
}

/* With NO_ID, of any operator. */
static bool has_moved(const struct network *network, uint32_t node, int64_t since_ns)
{
    for (size_t i = 0; i < network->edges.count; i++) {
        const struct network_edge *edge = &network->edges.items[i];
        if (((node == NO_ID || edge->from == node) && network_last_push_ns(edge) > since_ns) ||
            ((node == NO_ID || edge->to == node) && last_take_ns(edge) > since_ns))
            return true;
    }
    return false;
}

static bool is_on(const struct route *route, uint32_t node)
{
    for (size_t i = 0; i < route->count; i++)
        if (route->edges[i]->from == node || route->edges[i]->to == node)
            return true;
    return false;
}

/* How surely the edge's working operator explains the path's silence; 0 for not at all. */
static int nearness(const struct route *route, const struct network_edge *edge, bool all_silent)
{
    if (is_on(route, edge->working))
        return 3;
    return is_on(route, edge->from) || is_on(route, edge->to) ? 2 : all_silent;
}

static bool is_at_work(const struct trace *trace, uint32_t stack)
{
    for (const struct stack_frame *frame; (frame = trace_frame(trace, stack));
         stack = frame->caller)
        for (size_t i = 0; i < COUNT_OF(work_functions); i++)
            if (fnmatch(work_functions[i], trace_text(trace, frame->function), 0) == 0)
                return true;
    return false;
}

static bool has_passed_messages(const struct trace *trace, uint32_t thread, int64_t since_ns)
{
    uint32_t id = trace->threads.items[thread].lanes[LANE_BUFFERS];
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    for (size_t i = 0; lane && i < lane->rows.count; i++) {
        const struct row *row = lane->rows.items[i];
        for (size_t at = row_open_from(row, since_ns); at < row_count(row); at++)
            if (trace_label(trace, row_slice(row, at).label)->kind != SLICE_LINK)
                return true;
    }
    return false;
}

/* The thread that gave the operator its last message; or else the only one that stands in an
 * operator. */
static uint32_t find_thread(const struct network *network, uint32_t node, struct span late)
{
    const struct trace *trace = network->trace;
    const struct network_edge *latest = NULL;
    for (uint32_t id = network->nodes.items[node].first_in; id != NO_ID;
         id = network->edges.items[id].next_in)
        if (!latest || last_take_ns(&network->edges.items[id]) > last_take_ns(latest))
            latest = &network->edges.items[id];
    uint32_t found = NO_ID;
    size_t count = 0;
    for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
        if (trace->threads.items[thread].process != network->process ||
            !is_at_work(trace, samples_within(trace, thread, late)) ||
            has_passed_messages(trace, thread, late.from_ns))
            continue;
        if (latest && latest->taker == thread)
            return thread;
        found = thread;
        count++;
    }
    return count == 1 ? found : NO_ID;
}

struct hung_operator operators_find_hung(const struct route *route, struct span silent)
{
    const struct network *network = route->network;
    /* As a path falls silent, the queues before the blockage still fill. */
    struct span late = {silent.from_ns + span_length_ns(silent) / 2, silent.to_ns};
    bool all_silent = !has_moved(network, NO_ID, late.from_ns);
    struct hung_operator hung = {NO_ID, NO_ID, 0};
    int best = 0;
    for (size_t i = 0; i < network->edges.count; i++) {
        const struct network_edge *edge = &network->edges.items[i];
        if (edge->working == NO_ID || edge->surveyed.to_ns < late.from_ns ||
            nearness(route, edge, all_silent) <= best ||
            has_moved(network, edge->working, late.from_ns))
            continue;
        best = nearness(route, edge, all_silent);
        hung.node = edge->working;
    }
    if (hung.node != NO_ID)
        hung.thread = find_thread(network, hung.node, late);
    if (hung.thread != NO_ID)
        hung.site = sites_of(network->trace, samples_within(network->trace, hung.thread, late));
    return hung;
}
