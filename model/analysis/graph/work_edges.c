/* One pass over the works in order of their starts. Of the things that a work must follow, the one
 * that ended last is its edge. If it started well after even that, the GPU was the cause. */
#include "model/analysis/graph/work_edges.h"

#include <stdlib.h>

#include "model/analysis/work/occupancy.h"

/* A GPU takes up to this long to change from one context to another. */
#define LONGEST_SWITCH_NS (300 * US_NS)
/* From the end of a kernel that filled the GPU to the start of one that waited for it. */
#define DRAIN_NS (20 * US_NS)

enum {
    /* So many works can end, or events be used, between an edge's source and the work. */
    LOOK_BACK = 64
};

/* The works that end latest, so far. */
struct context_state {
    uint32_t on_default, on_blocking, pageable_copy;
};

/* The last kernel to start, and the last before it of another stream, or context. */
struct last_two {
    uint32_t last, other;
};

struct edging {
    struct graph *graph;
    struct intern *context_keys;
    ARRAY(struct context_state) contexts;
    uint32_t *context_of; /* by stream, plus one */
    struct last_two of_streams, of_contexts;
};

static struct context_state *context_of(struct edging *edging, uint32_t stream)
{
    if (edging->context_of[stream] == 0) {
        const struct stream *own = &edging->graph->load->trace->streams.items[stream];
        uint32_t key[] = {own->process, own->context};
        uint32_t id = intern_add(edging->context_keys, key, sizeof key);
        if (id >= edging->contexts.count &&
            (id == NO_ID ||
             !ARRAY_PUSH(edging->contexts, (struct context_state){NO_ID, NO_ID, NO_ID})))
            return NULL;
        edging->context_of[stream] = id + 1;
    }
    return &edging->contexts.items[edging->context_of[stream] - 1];
}

static void offer(struct work_node *node, struct edge edge, int64_t time_ns)
{
    if (time_ns > node->ready_ns) {
        node->ready_ns = time_ns;
        node->met = edge;
    }
}

static void offer_work(const struct graph *graph, uint32_t id, struct edge edge)
{
    if (edge.from != NO_ID)
        offer(&graph->nodes[id], edge,
              min_ns(graph_work(graph, edge.from)->end_ns, graph_work(graph, id)->start_ns));
}

/* The last work of another stream that was launched before this one, and had ended by the time. */
static uint32_t last_elsewhere(const struct graph *graph, const struct work *work, int64_t time_ns)
{
    size_t ended = graph_ended_by(graph, time_ns);
    for (size_t at = ended; at-- > 0 && ended - at <= LOOK_BACK;) {
        const struct work *other = graph_work(graph, graph->by_end[at]);
        if (other < work && other->stream != work->stream &&
            graph_stream(graph, other)->process == graph_stream(graph, work)->process &&
            !correlation_before(work->correlation, other->correlation))
            return graph->by_end[at];
    }
    return NO_ID;
}

/* An event recorded on the default stream, or a wait given to it, fences as its work does. */
static bool follows_default_event(const struct graph *graph, const struct work *work,
                                  const struct work *previous)
{
    const struct trace *trace = graph->load->trace;
    uint32_t id = trace->processes.items[graph_stream(graph, work)->process].sync_lane;
    if (trace->lanes.items[id].rows.count == 0)
        return false;
    const struct row *row = trace->lanes.items[id].rows.items[0];
    size_t end = row_starting_from(row, work->call.from_ns);
    for (size_t at = end; at-- > 0 && end - at <= LOOK_BACK &&
                          row_slice(row, at).start_ns >= previous->call.from_ns;) {
        const struct label *fact = trace_label(trace, row_slice(row, at).label);
        if ((fact->kind == SLICE_SYNC_RECORD || fact->kind == SLICE_SYNC_WAIT) &&
            fact->stream - 1 < trace->streams.count &&
            graph->load->kinds[fact->stream - 1] == STREAM_DEFAULT)
            return true;
    }
    return false;
}

/* Where the trace shows a wait and not its source, that is the work that ended last before it. */
static struct edge find_after(const struct graph *graph, uint32_t id)
{
    const struct workload *load = graph->load;
    const struct work *work = graph_work(graph, id), *previous = workload_previous(load, work);
    const struct stream *stream = graph_stream(graph, work);
    struct edge edge = {NO_ID, EDGE_EVENT, true};
    if (work->after_ns != TIME_MIN) {
        edge.inferred = work->after_ns == AFTER_UNKNOWN;
        edge.from = last_elsewhere(graph, work, min_ns(work->after_ns, work->start_ns));
        return edge;
    }
    if (work->start_ns - graph->nodes[id].ready_ns <= TURNOVER_NS)
        return edge;
    bool has_facts = load->trace->processes.items[stream->process].sync_lane != NO_ID;
    bool called = previous && previous->thread != NO_ID && work->thread != NO_ID;
    uint32_t step = graph->nodes[id].step;
    if (step != NO_ID && graph->steps.items[step].work != id) {
        uint32_t branch = last_elsewhere(graph, work, work->start_ns);
        return (struct edge){branch != NO_ID && graph->nodes[branch].step == step ? branch : NO_ID,
                             EDGE_STREAM, true};
    }
    if (called && has_facts && graph_stream_kind(graph, work) == STREAM_BLOCKING &&
        follows_default_event(graph, work, previous))
        return (struct edge){last_elsewhere(graph, work, work->start_ns), EDGE_FENCE, true};
    if (called && !has_facts &&
        waits_for_event(load->waits, work->thread,
                        (struct span){previous->call.to_ns, work->call.from_ns}))
        edge.from = last_elsewhere(graph, work, work->start_ns);
    return edge;
}

static void offer_fence(const struct graph *graph, uint32_t id, const struct context_state *context)
{
    const struct work *work = graph_work(graph, id);
    enum stream_kind kind = graph_stream_kind(graph, work);
    uint32_t from = kind == STREAM_DEFAULT        ? context->on_blocking
                    : kind == STREAM_NON_BLOCKING ? NO_ID
                                                  : context->on_default;
    if (from == NO_ID || graph_work(graph, from)->end_ns > work->start_ns)
        return;
    bool guessed = kind == STREAM_UNKNOWN ||
                   graph_stream_kind(graph, graph_work(graph, from)) == STREAM_UNKNOWN;
    if (!guessed || work->start_ns - graph_work(graph, from)->end_ns <= TURNOVER_NS)
        offer_work(graph, id, (struct edge){from, EDGE_FENCE, guessed});
}

/* A pageable copy holds up the next one, and some launches too, which then take very long. */
static void offer_copy_lock(const struct graph *graph, uint32_t id, struct context_state *context)
{
    struct work_node *node = &graph->nodes[id];
    if (node->step == NO_ID)
        return;
    const struct step *step = &graph->steps.items[node->step];
    const struct work *work = graph_work(graph, id);
    uint32_t from = context->pageable_copy;
    const struct work *holder = from == NO_ID ? NULL : graph_work(graph, from);
    bool copies = graph_copies_pageable(graph, step);
    context->pageable_copy = copies ? id : from;
    if (!holder || holder->thread == work->thread || holder->end_ns > work->start_ns ||
        holder->call.from_ns > work->call.from_ns)
        return;
    struct edge edge = {from, EDGE_COPY_LOCK, true};
    if (copies)
        offer(node, edge, min_ns(holder->call.to_ns, work->start_ns));
    else if (graph_is_eager(graph, step) &&
             holder->call.to_ns - work->call.from_ns > BURST_GAP_NS &&
             holder->call.to_ns <= work->call.to_ns)
        offer(node, edge, min_ns(work->call.to_ns + 1, work->start_ns));
}

/* A copy that starts just as another stream's ends was waiting for the copy engine. */
static void find_busy_engine(const struct graph *graph, uint32_t id)
{
    const struct work *work = graph_work(graph, id);
    size_t ended = graph_ended_by(graph, work->start_ns);
    const struct work *other = ended ? graph_work(graph, graph->by_end[ended - 1]) : NULL;
    if (other && other < work && other->stream != work->stream &&
        other->end_ns + TURNOVER_NS >= work->start_ns &&
        trace_label(graph->load->trace, other->label)->kind == SLICE_COPY)
        graph->nodes[id].met = (struct edge){graph->by_end[ended - 1], EDGE_ROOM, true};
}

/* Whether the GPU held it back once it was ready, for another context's turn or for room. */
static void find_crowding(const struct edging *edging, uint32_t id)
{
    const struct graph *graph = edging->graph;
    const struct trace *trace = graph->load->trace;
    const struct work *work = graph_work(graph, id);
    struct work_node *node = &graph->nodes[id];
    bool called = node->step != NO_ID;
    int64_t ready_ns = called && graph->steps.items[node->step].work == id &&
                               graph->steps.items[node->step].scope == SCOPE_NONE
                           ? max_ns(node->ready_ns, work->call.to_ns)
                           : node->ready_ns;
    if (work->start_ns - ready_ns <= TURNOVER_NS)
        return;
    if (!called)
        node->met = (struct edge){NO_ID, EDGE_UNSEEN, false};

    struct last_two turns = edging->of_contexts, streams = edging->of_streams;
    if (turns.last != NO_ID &&
        trace_streams_share(trace, graph_work(graph, turns.last)->stream, work->stream))
        turns.last = turns.other;
    if (turns.last != NO_ID &&
        graph_work(graph, turns.last)->end_ns + LONGEST_SWITCH_NS >
            (called ? max_ns(ready_ns, work->start_ns - LONGEST_SWITCH_NS) : work->start_ns)) {
        node->met = (struct edge){turns.last, EDGE_CONTEXT, false};
        return;
    }
    if (trace_label(trace, work->label)->kind == SLICE_COPY) {
        find_busy_engine(graph, id);
        return;
    }
    if (streams.last != NO_ID && graph_work(graph, streams.last)->stream == work->stream)
        streams.last = streams.other;
    if (streams.last == NO_ID)
        return;
    const struct work *other = graph_work(graph, streams.last);
    /* Two green contexts have SMs of their own. */
    bool apart = graph_stream(graph, work)->green_parent &&
                 !streams_in_one_context(graph_stream(graph, work), graph_stream(graph, other));
    /* With no call to go by, the ids still show which of a process's launches came first. */
    bool queued =
        called || (graph_stream(graph, work)->process == graph_stream(graph, other)->process
                       ? correlation_before(work->correlation, other->correlation)
                       : work_length_ns(other) > (work->start_ns - ready_ns) / 2);
    if (!apart && queued && other->end_ns > ready_ns &&
        other->end_ns + DRAIN_NS >= work->start_ns &&
        occupancy_crowds(&graph->load->size, trace_label(trace, other->label)))
        node->met = (struct edge){streams.last, EDGE_ROOM, true};
}

static void keep_later(const struct graph *graph, uint32_t *kept, uint32_t id)
{
    if (*kept == NO_ID || graph_work(graph, *kept)->end_ns < graph_work(graph, id)->end_ns)
        *kept = id;
}

static void remember(struct edging *edging, uint32_t id, struct context_state *context)
{
    const struct graph *graph = edging->graph;
    const struct work *work = graph_work(graph, id);
    enum stream_kind kind = graph_stream_kind(graph, work);
    if (kind != STREAM_NON_BLOCKING)
        keep_later(graph, kind == STREAM_DEFAULT ? &context->on_default : &context->on_blocking,
                   id);
    if (!work->computes)
        return;
    uint32_t last = edging->of_streams.last;
    if (last != NO_ID && graph_work(graph, last)->stream != work->stream) {
        edging->of_streams.other = last;
        if (!trace_streams_share(graph->load->trace, graph_work(graph, last)->stream, work->stream))
            edging->of_contexts.other = last;
    }
    edging->of_streams.last = edging->of_contexts.last = id;
}

static bool find_edges(struct edging *edging, uint32_t id)
{
    const struct graph *graph = edging->graph;
    const struct work *work = graph_work(graph, id);
    struct work_node *node = &graph->nodes[id];
    struct context_state *context = context_of(edging, work->stream);
    if (!context)
        return false;
    node->ready_ns = TIME_MIN;
    node->met = (struct edge){NO_ID, EDGE_UNSEEN, false};
    /* A graph, or a copy that blocks, starts before its call returns. */
    if (node->step != NO_ID)
        offer(node, (struct edge){node->step, EDGE_LAUNCH, false},
              work->call.to_ns <= work->start_ns ? work->call.to_ns : work_launched_ns(work));
    offer_work(graph, id, (struct edge){work->previous, EDGE_STREAM, false});
    offer_fence(graph, id, context);
    offer_copy_lock(graph, id, context);
    node->after = find_after(graph, id);
    offer_work(graph, id, node->after);
    find_crowding(edging, id);
    if (node->step == NO_ID && node->met.kind == EDGE_STREAM &&
        work->start_ns - node->ready_ns > TURNOVER_NS)
        node->met = (struct edge){NO_ID, EDGE_UNSEEN, false};
    remember(edging, id, context);
    return true;
}

bool work_edges_find(struct graph *graph)
{
    struct edging edging = {
        .graph = graph,
        .context_keys = intern_open(),
        .context_of = calloc(graph->load->trace->streams.count + 1, sizeof *edging.context_of),
        .of_streams = {NO_ID, NO_ID},
        .of_contexts = {NO_ID, NO_ID}};
    bool ok = edging.context_keys && edging.context_of && ARRAY_RESERVE(edging.contexts, 1);
    for (uint32_t id = 0; ok && id < graph->load->works.count; id++)
        ok = find_edges(&edging, id);
    intern_close(edging.context_keys);
    free(edging.contexts.items);
    free(edging.context_of);
    return ok;
}
