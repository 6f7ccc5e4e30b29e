/* A thread's steps run in order, so a thread is an actor. In a pool that order is chance: a model
 * that changes threads, and is never in two at once, is an actor of its own. */
#include "model/analysis/graph/actors.h"

#include <stdlib.h>

enum {
    /* One move in so many may overlap, since a thread can be slow to leave its last call. */
    OVERLAPS_DIVISOR = 20,
};

struct timed_step {
    int64_t from_ns;
    uint32_t step;
};

struct model_steps {
    size_t moves;
    ARRAY(struct timed_step) steps;
};

static bool is_kept(const struct step *step)
{
    return step->work != NO_ID || step->listed;
}

/* Up to its next wait, what a thread does belongs to the model that it launched last. What comes
 * after that prepares the next one. A thread that launches nothing waits for another's model. */
static void give_models(struct graph *graph)
{
    struct step *first = graph->steps.items, *end = first + graph->steps.count;
    const struct step *launch = NULL;
    bool waited = false;
    for (struct step *step = first; step < end; step++) {
        launch = launch && launch->thread == step->thread ? launch : NULL;
        if (step->model != NO_ID) {
            launch = step;
            waited = false;
        } else if (launch && (step->work == NO_ID || !waited)) {
            step->model = launch->model;
        } else if (step->work != NO_ID) {
            launch = NULL;
        }
        waited |= step->scope != SCOPE_NONE;
    }
    launch = NULL;
    for (struct step *step = end; step-- > first;) {
        launch = launch && launch->thread == step->thread ? launch : NULL;
        /* What came before the judged time was for frames whose work is not here. */
        bool early =
            step->work == NO_ID && step->call.to_ns < graph->load->judged->items[0].from_ns;
        if (step->model == NO_ID && !early && (launch || step->awaited != NO_ID))
            step->model = launch ? launch->model : graph_work(graph, step->awaited)->model;
        else if (step->work != NO_ID && step->model != NO_ID)
            launch = step;
    }
}

/* Only in its frames: a warm-up is often on another thread. */
static size_t count_moves(const struct graph *graph, const struct model_work *model)
{
    size_t moves = 0;
    uint32_t last = NO_ID;
    for (size_t at = 0; at < model->works.count; at++) {
        const struct work *work = workload_at(graph->load, &model->works, at);
        uint32_t thread = work->frame == NO_ID ? NO_ID : work->thread;
        moves += thread != NO_ID && last != NO_ID && thread != last;
        last = thread == NO_ID ? last : thread;
    }
    return moves;
}

static int compare_timed(const void *left, const void *right)
{
    const struct timed_step *a = left, *b = right;
    if (a->from_ns != b->from_ns)
        return a->from_ns < b->from_ns ? -1 : 1;
    return (a->step > b->step) - (a->step < b->step);
}

static bool is_pooled(const struct graph *graph, struct model_steps *model)
{
    size_t overlaps = 0;
    uint32_t latest = 0; /* a thread that goes back to an earlier frame was in it all along */
    qsort(model->steps.items, model->steps.count, sizeof *model->steps.items, compare_timed);
    for (size_t i = 1; i < model->steps.count; i++) {
        const struct step *step = &graph->steps.items[model->steps.items[i].step];
        const struct step *before = &graph->steps.items[model->steps.items[i - 1].step];
        uint32_t frame = step->work == NO_ID ? NO_ID : graph_work(graph, step->work)->frame;
        overlaps += step->thread != before->thread &&
                    (before->call.to_ns > step->call.from_ns || frame < latest);
        latest = frame == NO_ID ? latest : frame;
    }
    return overlaps * OVERLAPS_DIVISOR <= model->moves;
}

static bool add_actor(struct graph *graph, uint32_t first, bool pooled)
{
    uint32_t thread = graph->steps.items[first].thread;
    struct actor actor = {.process = graph->load->trace->threads.items[thread].process,
                          .pooled = pooled};
    return ARRAY_PUSH(graph->actors, actor);
}

static bool append(struct graph *graph, uint32_t id)
{
    struct actor *actor = &graph->actors.items[graph->actors.count - 1];
    struct step *step = &graph->steps.items[id];
    step->actor = (uint32_t)graph->actors.count - 1;
    step->previous = actor->steps.count ? actor->steps.items[actor->steps.count - 1] : NO_ID;
    return ARRAY_PUSH(actor->steps, id);
}

static bool add_pooled(struct graph *graph, struct model_steps *models)
{
    bool ok = true;
    for (size_t m = 0; m < graph->lineup->count; m++)
        models[m].moves = count_moves(graph, &graph->lineup->items[m]);
    for (uint32_t id = 0; ok && id < graph->steps.count; id++) {
        const struct step *step = &graph->steps.items[id];
        if (is_kept(step) && step->model != NO_ID && models[step->model].moves > 0)
            ok = ARRAY_PUSH(models[step->model].steps, (struct timed_step){step->call.from_ns, id});
    }
    for (size_t m = 0; ok && m < graph->lineup->count; m++) {
        if (models[m].steps.count == 0 || !is_pooled(graph, &models[m]))
            continue;
        ok = add_actor(graph, models[m].steps.items[0].step, true);
        for (size_t i = 0; ok && i < models[m].steps.count; i++)
            ok = append(graph, models[m].steps.items[i].step);
    }
    return ok;
}

bool actors_find(struct graph *graph)
{
    struct model_steps *models = calloc(graph->lineup->count + 1, sizeof *models);
    give_models(graph);
    bool ok = models && add_pooled(graph, models);
    uint32_t thread = NO_ID;
    for (uint32_t id = 0; ok && id < graph->steps.count; id++) {
        const struct step *step = &graph->steps.items[id];
        if (!is_kept(step) || step->actor != NO_ID)
            continue;
        ok = (step->thread == thread || add_actor(graph, id, false)) && append(graph, id);
        thread = step->thread;
    }
    for (size_t m = 0; models && m < graph->lineup->count; m++)
        free(models[m].steps.items);
    free(models);
    return ok;
}
