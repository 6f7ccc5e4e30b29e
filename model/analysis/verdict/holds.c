/* Walks back from each work that ends a gap of its model's, until the model's work before it. */
#include "model/analysis/verdict/holds.h"

#include <math.h>
#include <stdlib.h>

enum {
    LOOK_BACK = 64
};

struct hold_walk {
    const struct graph *graph;
    struct holds *holds;
    struct spans busy;   /* of all models */
    int64_t *busy_by_ns; /* the sum before each of those */
    size_t cursor;
    /* The gap: */
    uint32_t model, work;
    int64_t from_ns, now_ns;
};

/* The times that are asked about lie close together. */
static int64_t busy_until_ns(struct hold_walk *walk, int64_t time_ns)
{
    const struct span *busy = walk->busy.items;
    size_t at = walk->cursor, count = walk->busy.count;
    for (size_t tries = 0; tries < 4; tries++)
        at += (size_t)(at < count && busy[at].to_ns <= time_ns) -
              (size_t)(at > 0 && busy[at - 1].to_ns > time_ns);
    if ((at < count && busy[at].to_ns <= time_ns) || (at > 0 && busy[at - 1].to_ns > time_ns))
        at = spans_after(&walk->busy, time_ns);
    walk->cursor = at;
    return walk->busy_by_ns[at] + (at < count ? max_ns(0, time_ns - busy[at].from_ns) : 0);
}

static bool are_alike(const struct hold *a, const struct hold *b)
{
    return a->model == b->model && a->other == b->other && a->lane == b->lane &&
           (a->slice.label == b->slice.label || a->slice.arg == a->held->correlation ||
            (a->holder && a->slice.arg == a->holder->correlation && a->holder->computes));
}

/* Keeps the form that has the most weight, by a majority vote, and an instance of middling length.
 */
static void keep_typical(struct hold_tally *tally, const struct hold *hold, double weight_ns)
{
    double length_ns = (double)span_length_ns(hold->span);
    if (!tally->typical.held || !are_alike(&tally->typical, hold)) {
        if ((tally->votes_ns -= weight_ns) >= 0 && tally->typical.held)
            return;
        *tally = (struct hold_tally){tally->firm_ns, tally->own_ns, *hold, -tally->votes_ns, 0, 0};
    } else {
        tally->votes_ns += weight_ns;
    }
    tally->form_ns += length_ns * (weight_ns + 1);
    tally->form_count += weight_ns + 1;
    double mean_ns = tally->form_ns / tally->form_count;
    if (fabs(length_ns - mean_ns) <= fabs((double)span_length_ns(tally->typical.span) - mean_ns))
        tally->typical = *hold;
}

static struct hold show_work(const struct hold_walk *walk, uint32_t id, uint32_t holder)
{
    const struct graph *graph = walk->graph;
    const struct work *work = graph_work(graph, id);
    return (struct hold){.holder = holder == NO_ID ? NULL : graph_work(graph, holder),
                         .other = holder == NO_ID ? NO_ID : graph_model(graph, holder),
                         .slice = {work->start_ns, work->end_ns, work->label, work->correlation},
                         .lane = graph_stream(graph, work)->lane};
}

static struct hold show_step(const struct hold_walk *walk, const struct step *step, uint32_t holder)
{
    struct hold hold = show_work(walk, walk->work, holder);
    hold.slice =
        (struct slice){step->call.from_ns, step->call.to_ns, step->label, step->correlation};
    hold.lane = walk->graph->load->trace->threads.items[step->thread].lanes[LANE_CALLS];
    return hold;
}

/* Puts the time back to `back_to_ns` down to the cause; CAUSES is none that is seen. */
static void put_down(struct hold_walk *walk, enum cause_id id, struct hold hold, int64_t back_to_ns)
{
    hold.span = (struct span){max_ns(back_to_ns, walk->from_ns), walk->now_ns};
    if (span_length_ns(hold.span) == 0)
        return;
    walk->now_ns = hold.span.from_ns;
    double weight_ns = (double)busy_until_ns(walk, hold.span.to_ns);
    weight_ns -= (double)busy_until_ns(walk, hold.span.from_ns);
    if (id == CAUSES) {
        walk->holds->unseen_ns += weight_ns;
        return;
    }
    struct hold_tally *tally = &walk->holds->causes[id];
    hold.held = graph_work(walk->graph, walk->work);
    hold.model = walk->model;
    *(hold.other == NO_ID ? &tally->own_ns : &tally->firm_ns) += weight_ns;
    if (hold.other < HOLDS_MOST_MODELS)
        walk->holds->firm_ns[walk->model][hold.other] += weight_ns;
    if (weight_ns > 0)
        keep_typical(tally, &hold, weight_ns);
}

static void put_down_own(struct hold_walk *walk, enum cause_id id, int64_t back_to_ns)
{
    put_down(walk, id, show_work(walk, walk->work, NO_ID), back_to_ns);
}

static bool is_other(const struct hold_walk *walk, uint32_t model)
{
    return model != NO_ID && model != walk->model;
}

/* The thread launched both models before it waited, so that wait only ends their frame. */
static bool ends_both(const struct hold_walk *walk, const struct step *wait, uint32_t holder)
{
    const struct graph *graph = walk->graph;
    uint32_t launch = graph->nodes[holder].step;
    if (launch == NO_ID || graph->steps.items[launch].actor != wait->actor)
        return false;
    /* Its last launch came first, and the other's followed with no wait between. */
    for (uint32_t id = wait->previous; id != NO_ID; id = graph->steps.items[id].previous) {
        const struct step *step = &graph->steps.items[id];
        if (step->model == walk->model)
            return step->scope == SCOPE_NONE;
        if (step->rest != NO_ID && graph->rests.items[step->rest].on_beat)
            break;
    }
    return false;
}

static enum cause_id cause_of_wait(const struct hold_walk *walk, const struct step *wait,
                                   uint32_t holder)
{
    const struct work *other = graph_work(walk->graph, holder);
    if (ends_both(walk, wait, holder))
        return CAUSE_STARVED;
    if (wait->kind == CALL_MEMORY)
        return CAUSE_IMPLICIT_SYNC;
    if (other->thread != wait->thread &&
        other->stream == graph_work(walk->graph, walk->work)->stream)
        return CAUSE_SHARED_STREAM;
    return wait->kind == CALL_COPY ? CAUSE_BLOCKING_COPY : CAUSE_HOST_SYNC;
}

/* Gives the step that comes before the rest on the path, or NO_ID where the rest explains it all.
 */
static uint32_t cross_rest(struct hold_walk *walk, const struct step *step)
{
    const struct graph *graph = walk->graph;
    const struct rest *rest = &graph->rests.items[step->rest];
    if (rest_is_delay(rest)) {
        put_down_own(walk, rest->met.kind == EDGE_GIL ? CAUSE_GIL : CAUSE_STARVED,
                     rest->asleep.from_ns);
        return step->previous;
    }
    if (rest->met.from == NO_ID || rest->met.kind == EDGE_CALLBACK) {
        /* A long sleep may be a wait for input, which would have come no sooner. */
        bool ends = rest->met.kind != EDGE_SLEEP || step->previous == NO_ID ||
                    (rest->seen && span_length_ns(rest->asleep) * 2 >
                                       span_length_ns(graph->steps.items[step->previous].call));
        put_down_own(walk, CAUSE_STARVED, ends ? TIME_MIN : rest->asleep.from_ns);
        return ends ? NO_ID : step->previous;
    }
    const struct step *waker = &graph->steps.items[rest->met.from];
    if (!is_other(walk, waker->model))
        return rest->met.from;
    bool copy = rest->met.kind == EDGE_COPY_LOCK;
    waker = copy && waker->work == NO_ID ? &graph->steps.items[waker->previous] : waker;
    uint32_t holder = waker->work != NO_ID ? waker->work : waker->awaited;
    struct hold hold = copy ? show_step(walk, waker, holder) : show_work(walk, walk->work, holder);
    hold.other = waker->model;
    hold.inferred = rest->met.inferred;
    put_down(walk, copy ? CAUSE_BLOCKING_COPY : CAUSE_HOST_SERIAL, hold, rest->asleep.from_ns);
    return step->previous;
}

/* What the thread did for another model is put down to the wait that it then made for it, unless
 * the GPU was waiting for those very launches. */
static void walk_host(struct hold_walk *walk, uint32_t id)
{
    const struct graph *graph = walk->graph;
    enum cause_id waiting = CAUSE_STARVED;
    struct hold wait = show_work(walk, walk->work, NO_ID), own = wait;
    for (bool first = true; id != NO_ID && walk->now_ns > walk->from_ns; first = false) {
        const struct step *step = &graph->steps.items[id];
        uint32_t holder = first ? NO_ID : graph_blocked_by(graph, step);
        bool burst = graph_in_burst(graph, step);
        int64_t from_ns = step->rest == NO_ID ? graph_gap(graph, step).from_ns
                                              : graph->rests.items[step->rest].asleep.to_ns;
        if (holder != NO_ID && is_other(walk, graph_model(graph, holder))) {
            waiting = cause_of_wait(walk, step, holder);
            wait = waiting == CAUSE_STARVED         ? own
                   : waiting == CAUSE_SHARED_STREAM ? show_work(walk, holder, holder)
                                                    : show_step(walk, step, holder);
        }
        if (!is_other(walk, step->model) && holder == NO_ID)
            put_down(walk, burst ? CAUSE_LAUNCH_BOUND : CAUSE_STARVED, own, from_ns);
        else if (burst && graph->nodes[step->work].met.kind == EDGE_LAUNCH)
            put_down(walk, CAUSE_LAUNCH_BOUND, show_work(walk, step->work, step->work), from_ns);
        else
            put_down(walk, waiting, wait, from_ns);
        id = step->rest == NO_ID ? step->previous : cross_rest(walk, step);
    }
    put_down(walk, CAUSE_STARVED, own, TIME_MIN);
}

static enum cause_id cause_of_edge(const struct hold_walk *walk, uint32_t id)
{
    static const enum cause_id causes[] = {
        [EDGE_STREAM] = CAUSE_SHARED_STREAM, [EDGE_FENCE] = CAUSE_DEFAULT_STREAM,
        [EDGE_EVENT] = CAUSE_EVENT_WAIT,     [EDGE_COPY_LOCK] = CAUSE_BLOCKING_COPY,
        [EDGE_CONTEXT] = CAUSE_TIME_SLICING, [EDGE_ROOM] = CAUSE_GPU_FULL,
    };
    const struct graph *graph = walk->graph;
    const struct work *work = graph_work(graph, id);
    enum edge_kind kind = graph->nodes[id].met.kind;
    /* A model that lives in a stream of its own only visits the default one. */
    bool visits = graph_stream_kind(graph, work) == STREAM_DEFAULT &&
                  graph->lineup->items[walk->model].stream != work->stream;
    return causes[kind == EDGE_STREAM && visits ? EDGE_FENCE : kind];
}

static struct hold show_edge(const struct hold_walk *walk, uint32_t id, enum cause_id cause)
{
    const struct graph *graph = walk->graph;
    struct edge edge = graph->nodes[id].met;
    bool on_default = graph_stream_kind(graph, graph_work(graph, edge.from)) == STREAM_DEFAULT;
    bool shows_own = cause == CAUSE_EVENT_WAIT || (cause == CAUSE_DEFAULT_STREAM && !on_default);
    struct hold hold =
        cause == CAUSE_BLOCKING_COPY
            ? show_step(walk, &graph->steps.items[graph->nodes[edge.from].step], edge.from)
            : show_work(walk, shows_own ? id : edge.from, edge.from);
    hold.inferred = edge.inferred;
    return hold;
}

static void walk_gap(struct hold_walk *walk)
{
    const struct graph *graph = walk->graph;
    uint32_t id = walk->work;
    const struct work_node *node = &graph->nodes[id];
    /* Work in no model passes on what held it. */
    for (size_t tries = 0; node->met.kind != EDGE_LAUNCH && node->met.kind != EDGE_UNSEEN &&
                           graph_model(graph, node->met.from) == NO_ID && tries < LOOK_BACK &&
                           graph_work(graph, node->met.from)->start_ns > walk->from_ns;
         tries++)
        node = &graph->nodes[id = node->met.from];
    if (node->met.kind != EDGE_LAUNCH && node->met.kind != EDGE_UNSEEN &&
        is_other(walk, graph_model(graph, node->met.from))) {
        enum cause_id cause = cause_of_edge(walk, id);
        /* Before its launch, it was the host that held it. */
        int64_t from_ns = node->step == NO_ID ? TIME_MIN : graph_work(graph, id)->call.from_ns;
        bool crowded = cause == CAUSE_GPU_FULL || cause == CAUSE_TIME_SLICING;
        put_down(walk, cause, show_edge(walk, id, cause), crowded ? from_ns : TIME_MIN);
    } else if (node->met.kind != EDGE_LAUNCH && node->met.kind != EDGE_UNSEEN) {
        put_down_own(walk, CAUSE_STARVED, TIME_MIN);
    }
    if (node->step != NO_ID)
        walk_host(walk, node->step);
    put_down_own(walk, CAUSES, TIME_MIN);
}

/* A copy of its own is no kernel, so that time is the model's own doing. */
static void walk_model(struct hold_walk *walk)
{
    const struct work_list *works = &walk->graph->lineup->items[walk->model].works;
    int64_t reach_ns = TIME_MAX;
    for (size_t at = 0; at < works->count; at++) {
        const struct work *work = graph_work(walk->graph, walk->work = works->items[at]);
        const struct span *judged = &walk->graph->load->judged->items[0];
        walk->from_ns = at ? reach_ns : min_ns(judged->from_ns, work->start_ns);
        walk->now_ns = work->start_ns;
        if (walk->from_ns < walk->now_ns &&
            busy_until_ns(walk, walk->from_ns) < busy_until_ns(walk, walk->now_ns))
            walk_gap(walk);
        if (!work->computes) {
            walk->from_ns = max_ns(walk->from_ns, work->start_ns);
            walk->now_ns = work->end_ns;
            put_down_own(walk, CAUSE_STARVED, TIME_MIN);
        }
        reach_ns = at ? max_ns(reach_ns, work->end_ns) : work->end_ns;
    }
}

bool holds_find(const struct graph *graph, struct holds *holds)
{
    struct hold_walk walk = {.graph = graph, .holds = holds};
    bool ok = true;
    *holds = (struct holds){0};
    for (uint32_t id = 0; ok && id < graph->load->works.count; id++) {
        const struct work *work = graph_work(graph, id);
        if (work->computes && work->model != NO_ID)
            ok = spans_add_within(&walk.busy, (struct span){work->start_ns, work->end_ns},
                                  graph->load->judged);
    }
    ok = ok && (walk.busy_by_ns = calloc(walk.busy.count + 1, sizeof *walk.busy_by_ns));
    for (size_t i = 0; ok && i < walk.busy.count; i++)
        walk.busy_by_ns[i + 1] = walk.busy_by_ns[i] + span_length_ns(walk.busy.items[i]);
    for (; ok && walk.model < graph->lineup->count && walk.model < HOLDS_MOST_MODELS; walk.model++)
        walk_model(&walk);
    free(walk.busy.items);
    free(walk.busy_by_ns);
    return ok;
}

const struct work *holds_other_at(const struct graph *graph, uint32_t model, int64_t time_ns)
{
    const struct work *found = NULL;
    for (size_t m = 0; m < graph->lineup->count && m < HOLDS_MOST_MODELS; m++) {
        const struct work_list *works = &graph->lineup->items[m].works;
        size_t at = workload_after(graph->load, works, time_ns);
        while (at > 1 && !workload_at(graph->load, works, at - 1)->computes)
            at--;
        const struct work *work = workload_at(graph->load, works, at ? at - 1 : 0);
        if (m != model && work && (!found || work->end_ns > found->end_ns))
            found = work;
    }
    return found;
}
