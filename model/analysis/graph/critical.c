/* Walks back from the model's last whole frame to its first, or through all of its work if it has
 * no frames, along the edges that were met last. A source's beat does not end the walk: the rest is
 * put down to it, and the frame before is next. */
#include "model/analysis/graph/critical.h"

enum spent {
    SPENT_GPU,
    SPENT_HOST,
    SPENT_SOURCE,
    SPENT_ASLEEP,
    SPENT_KINDS
};

/* At a work, or else at a step; at neither, the path is lost. */
struct path_walk {
    const struct graph *graph;
    uint32_t work, step;
    int64_t now_ns;
    int64_t spent_ns[SPENT_KINDS];
};

static void spend(struct path_walk *walk, enum spent kind, int64_t back_to_ns)
{
    if (back_to_ns >= walk->now_ns)
        return;
    walk->spent_ns[kind] +=
        spans_within_ns(walk->graph->load->judged, (struct span){back_to_ns, walk->now_ns});
    walk->now_ns = back_to_ns;
}

/* Goes to the return of the step. */
static void return_from(struct path_walk *walk, uint32_t id)
{
    const struct step *step = id == NO_ID ? NULL : &walk->graph->steps.items[id];
    walk->work = step ? graph_blocked_by(walk->graph, step) : NO_ID;
    walk->step = id;
    if (walk->work != NO_ID)
        spend(walk, SPENT_HOST, graph_work(walk->graph, walk->work)->end_ns);
}

static void leave_work(struct path_walk *walk)
{
    const struct graph *graph = walk->graph;
    const struct work *work = graph_work(graph, walk->work);
    const struct work_node *node = &graph->nodes[walk->work];
    spend(walk, SPENT_GPU, work->start_ns);
    struct edge edge = node->met;
    /* A turn ends when its context runs out of launches, so the path stays with its own. */
    if (edge.kind == EDGE_CONTEXT && node->step != NO_ID) {
        const struct work *previous = workload_previous(graph->load, work);
        spend(walk, SPENT_GPU, node->ready_ns);
        edge = previous && previous->end_ns >= node->ready_ns
                   ? (struct edge){work->previous, EDGE_STREAM, false}
                   : (struct edge){node->step, EDGE_LAUNCH, false};
    }
    walk->work = edge.kind == EDGE_LAUNCH ? NO_ID : edge.from;
    walk->step = edge.kind == EDGE_LAUNCH ? edge.from : NO_ID;
}

static void leave_step(struct path_walk *walk)
{
    const struct graph *graph = walk->graph;
    const struct step *step = &graph->steps.items[walk->step];
    const struct rest *rest = step->rest == NO_ID ? NULL : &graph->rests.items[step->rest];
    spend(walk, SPENT_HOST, rest ? rest->asleep.to_ns : step->call.from_ns);
    if (rest && rest->met.kind == EDGE_CALLBACK) {
        walk->work = rest->met.from;
        spend(walk, SPENT_HOST, graph_work(graph, walk->work)->end_ns);
    } else if (rest && rest->met.from != NO_ID) {
        return_from(walk, rest->met.from);
    } else {
        if (rest)
            spend(walk,
                  rest_is_delay(rest)           ? SPENT_HOST
                  : rest->met.kind == EDGE_PACE ? SPENT_SOURCE
                                                : SPENT_ASLEEP,
                  rest->asleep.from_ns);
        return_from(walk, step->previous);
    }
}

struct critical_path critical_path_of(const struct graph *graph, const struct model_work *model)
{
    struct path_walk walk = {graph, NO_ID, NO_ID, 0, {0}};
    int64_t first_ns = TIME_MAX;
    bool framed = false;
    for (size_t at = 0; at < model->works.count && !framed; at++)
        framed = workload_at(graph->load, &model->works, at)->frame != NO_ID;
    for (size_t at = 0; at < model->works.count; at++) {
        const struct work *work = workload_at(graph->load, &model->works, at);
        if (framed && work->frame == NO_ID)
            continue;
        first_ns = min_ns(first_ns, work->start_ns);
        walk.work = model->works.items[at];
        walk.now_ns = work->end_ns;
    }
    int64_t whole_ns = spans_within_ns(graph->load->judged, (struct span){first_ns, walk.now_ns});
    /* Clocks that disagree can close a circle. */
    for (size_t left = 2 * (graph->load->works.count + graph->steps.count);
         left > 0 && walk.now_ns > first_ns && (walk.work != NO_ID || walk.step != NO_ID); left--)
        (walk.work != NO_ID ? leave_work : leave_step)(&walk);

    double sum_ns = 0;
    for (enum spent kind = 0; kind < SPENT_KINDS; kind++)
        sum_ns += (double)walk.spent_ns[kind];
    /* A path that is lost early, as without calls, says nothing of the whole. */
    if (sum_ns <= 0 || sum_ns * 2 < (double)whole_ns)
        return NO_CRITICAL_PATH;
    return (struct critical_path){
        (double)walk.spent_ns[SPENT_GPU] / sum_ns, (double)walk.spent_ns[SPENT_HOST] / sum_ns,
        (double)walk.spent_ns[SPENT_SOURCE] / sum_ns, (double)walk.spent_ns[SPENT_ASLEEP] / sum_ns};
}
