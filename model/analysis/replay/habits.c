/* Each habit is a median over the excerpt. Where it shows none, an H100's stands in. */
#include "model/analysis/replay/habits.h"

#include <stdlib.h>

#include "model/analysis/graph/work_edges.h"
#include "model/base/quantile.h"

/* No driver's turns are shorter, and a replay takes a step for each. */
#define SHORTEST_TURN_NS (100 * US_NS)

enum habit_figure {
    FIGURE_LAUNCH,
    FIGURE_LATENCY,
    FIGURE_EAGER_TURNOVER,
    FIGURE_GRAPH_TURNOVER,
    FIGURE_GRAPH_THOUSANDTHS,
    FIGURE_SWITCH, /* these two are kept with the work in no model */
    FIGURE_TURN,
    FIGURES
};

static const int64_t stand_ins[FIGURES] = {
    [FIGURE_LAUNCH] = 6 * US_NS,      [FIGURE_LATENCY] = 2 * US_NS,
    [FIGURE_EAGER_TURNOVER] = US_NS,  [FIGURE_GRAPH_TURNOVER] = 100,
    [FIGURE_GRAPH_THOUSANDTHS] = 500, [FIGURE_SWITCH] = 140 * US_NS,
    [FIGURE_TURN] = (int64_t)TURN_NS,
};

struct figures {
    ARRAY(int64_t) of[SCRIPT_MODELS + 1][FIGURES];
};

static bool note_work(struct figures *figures, const struct graph *graph, uint32_t id)
{
    const struct work *work = graph_work(graph, id);
    const struct work_node *node = &graph->nodes[id];
    if (node->step == NO_ID)
        return true;
    const struct step *step = &graph->steps.items[node->step];
    size_t model = work->model < SCRIPT_MODELS ? work->model : SCRIPT_NO_MODEL;
    bool eager = graph_is_eager(graph, step);
    int64_t waited_ns = work->start_ns - node->ready_ns, call_ns = span_length_ns(step->call);
    if (eager && !ARRAY_PUSH(figures->of[model][FIGURE_LAUNCH], call_ns))
        return false;
    if (node->met.kind == EDGE_CONTEXT &&
        graph_work(graph, node->met.from)->end_ns < work->start_ns)
        return ARRAY_PUSH(figures->of[SCRIPT_NO_MODEL][FIGURE_SWITCH],
                          work->start_ns - graph_work(graph, node->met.from)->end_ns);
    if (node->met.kind == EDGE_STREAM && waited_ns <= TURNOVER_NS)
        return ARRAY_PUSH(figures->of[model][eager ? FIGURE_EAGER_TURNOVER : FIGURE_GRAPH_TURNOVER],
                          waited_ns);
    if (node->met.kind != EDGE_LAUNCH || step->work != id || step->scope != SCOPE_NONE)
        return true;
    if (eager)
        return ARRAY_PUSH(figures->of[model][FIGURE_LATENCY],
                          max_ns(0, work->start_ns - step->call.to_ns));
    double share = (double)(work->start_ns - step->call.from_ns) / (double)(call_ns + 1);
    return ARRAY_PUSH(figures->of[model][FIGURE_GRAPH_THOUSANDTHS],
                      (int64_t)(1000 * (share < 0   ? 0
                                        : share < 1 ? share
                                                    : 1)));
}

/* A turn that ended in the midst of a kernel ran to its limit. */
static bool note_turn(struct figures *figures, const struct graph *graph, uint32_t id)
{
    const struct work *work = graph_work(graph, id);
    struct preemption turns =
        workload_preemption(graph->load, work, (struct span){work->start_ns, work->end_ns});
    return !work->computes || turns.cut_turn_ns < SHORTEST_TURN_NS ||
           (ARRAY_PUSH(figures->of[SCRIPT_NO_MODEL][FIGURE_TURN], turns.cut_turn_ns) &&
            ARRAY_PUSH(figures->of[SCRIPT_NO_MODEL][FIGURE_SWITCH],
                       turns.switch_ns / turns.switches));
}

static int64_t median(struct figures *figures, size_t model, enum habit_figure figure)
{
    size_t count = figures->of[model][figure].count;
    return count ? quantile_of(figures->of[model][figure].items, count, 50) : stand_ins[figure];
}

bool habits_find(const struct graph *graph, struct excerpt excerpt, struct habits *habits)
{
    struct figures figures = {0};
    bool ok = true;
    for (uint32_t id = excerpt.first_work; ok && id < excerpt.end_work; id++)
        ok = note_work(&figures, graph, id) && note_turn(&figures, graph, id);
    habits->turn_ns = median(&figures, SCRIPT_NO_MODEL, FIGURE_TURN);
    habits->switch_ns = median(&figures, SCRIPT_NO_MODEL, FIGURE_SWITCH);
    for (size_t m = 0; m <= SCRIPT_MODELS; m++) {
        habits->models[m] =
            (struct habit){median(&figures, m, FIGURE_LAUNCH),
                           median(&figures, m, FIGURE_LATENCY),
                           {median(&figures, m, FIGURE_EAGER_TURNOVER),
                            median(&figures, m, FIGURE_GRAPH_TURNOVER)},
                           (double)median(&figures, m, FIGURE_GRAPH_THOUSANDTHS) / 1000};
        for (enum habit_figure figure = 0; figure < FIGURES; figure++)
            free(figures.of[m][figure].items);
    }
    return ok;
}
