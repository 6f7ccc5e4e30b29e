/* Each actor's lap becomes a player, each of its steps an op, and their works tasks. Edges are
 * resolved last, since they can point at any of them. */
#include "model/analysis/replay/casting.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/graph/work_edges.h"
#include "model/analysis/replay/op_times.h"
#include "model/analysis/work/occupancy.h"

struct casting {
    struct cast_script *cast;
    struct script *script;
    const struct graph *graph;
    struct excerpt excerpt;
    struct habits habits;
    struct lone_works lone;
    ARRAY(struct gpu_task) tasks;
    ARRAY(uint32_t) steps, works; /* by op, and by task */
    uint32_t *op_of, *task_of;    /* by step and by work, plus one */
    uint32_t *player_of;          /* by actor, plus one */
    ARRAY(uint32_t) processes;
    int64_t zero_ns;
};

static uint8_t model_of(uint32_t model)
{
    return model < SCRIPT_MODELS ? (uint8_t)model : SCRIPT_NO_MODEL;
}

static uint32_t number_process(struct casting *casting, uint32_t process)
{
    uint32_t at = 0;
    while (at < casting->processes.count && casting->processes.items[at] != process)
        at++;
    if (at == casting->processes.count)
        casting->processes.items[casting->processes.count++] = process;
    return at;
}

static void relate(const struct workload *load, struct task_queue *queues, uint32_t id)
{
    const struct trace *trace = load->trace;
    struct task_queue *own = &queues[id];
    const struct stream *a = &trace->streams.items[own->stream];
    for (uint32_t other = id + 1; other-- > 0;) {
        const struct stream *b = &trace->streams.items[queues[other].stream];
        unsigned kinds = 1U << load->kinds[own->stream] | 1U << load->kinds[queues[other].stream];
        bool fenced =
            streams_in_one_context(a, b) && kinds == (1U << STREAM_DEFAULT | 1U << STREAM_BLOCKING);
        own->siblings |= (uint64_t)(a == b) << other;
        own->fences |= (uint64_t)fenced << other;
        queues[other].siblings |= (uint64_t)(a == b) << id;
        queues[other].fences |= (uint64_t)fenced << id;
        if (trace_streams_share(trace, own->stream, queues[other].stream))
            own->context = other;
    }
}

static uint8_t queue_of(struct casting *casting, const struct work *work, uint8_t model)
{
    struct script *script = casting->script;
    const struct stream *stream = graph_stream(casting->graph, work);
    uint32_t id = 0;
    while (id < script->queue_count &&
           (script->queues[id].stream != work->stream || script->queues[id].model != model))
        id++;
    casting->cast->too_many |= id == SCRIPT_QUEUES;
    if (id < script->queue_count || id == SCRIPT_QUEUES)
        return (uint8_t)(id % SCRIPT_QUEUES);
    script->queues[script->queue_count++] =
        (struct task_queue){.stream = work->stream,
                            .process = number_process(casting, stream->process),
                            .priority = stream->priority,
                            .model = model};
    relate(casting->graph->load, script->queues, id);
    return (uint8_t)id;
}

/* A later kernel finds room in the last wave. If that fills the SMs too, it must wait until the
 * first blocks end, in about the wave's last third. */
static double open_share(double waves)
{
    bool full = waves > 0.5 && ceil(waves) - waves < 0.1;
    return (full ? 1.0 / 3 : 1) / fmax(1, ceil(waves));
}

static bool add_task(struct casting *casting, uint32_t id, const struct step *step)
{
    const struct graph *graph = casting->graph;
    const struct work *work = graph_work(graph, id);
    const struct work_node *node = &graph->nodes[id];
    const struct gpu *gpu = &graph->load->size;
    const struct label *label = trace_label(graph->load->trace, work->label);
    uint32_t claim = id - casting->excerpt.first_work;
    struct gpu_task task = {.length_ns = claim < casting->lone.claims.count
                                             ? casting->lone.claims.items[claim].lone_ns
                                             : (float)work_length_ns(work),
                            .queue = queue_of(casting, work, model_of(step->model)),
                            .engine = (uint8_t)script_engine(label),
                            .computes = work->computes};
    task.demand = task.engine == ENGINE_SMS
                      ? script_demand(occupancy_demand(gpu, label), task.length_ns)
                      : (float)(task.engine != ENGINE_NONE);
    if (casting->lone.needs && claim < casting->lone.claims.count && task.engine == ENGINE_SMS) {
        struct lone_needs needs = casting->lone.needs[claim];
        task.demand = needs.sms < 0 ? task.demand : needs.sms;
        task.memory = fmaxf(0, needs.memory);
    }
    task.tail_ns = task.length_ns * (float)open_share(occupancy_waves(gpu, label));
    bool queued = node->met.kind == EDGE_STREAM || node->met.kind == EDGE_EVENT ||
                  node->met.kind == EDGE_FENCE;
    if (queued && node->ready_ns > step->call.to_ns &&
        work->start_ns - node->ready_ns > TURNOVER_NS)
        task.stall_ns = (float)(work->start_ns - node->ready_ns);
    casting->task_of[id] = (uint32_t)casting->tasks.count + 1;
    return ARRAY_PUSH(casting->tasks, task) && ARRAY_PUSH(casting->works, id);
}

static bool add_op(struct casting *casting, struct player *player, uint32_t id)
{
    const struct graph *graph = casting->graph;
    const struct step *step = &graph->steps.items[id];
    struct op op = {.id = (uint32_t)casting->steps.count,
                    .speed = 1,
                    .first_task = (uint32_t)casting->tasks.count,
                    .until = NO_ID,
                    .waker = NO_ID,
                    .model = model_of(step->model),
                    .scope = step->scope,
                    .kind = step->kind,
                    .eager = graph_is_eager(graph, step),
                    .in_burst = graph_in_burst(graph, step),
                    .pageable = graph_copies_pageable(graph, step)};
    op_times_cut(graph, step, &casting->habits.models[op.model], casting->zero_ns, &op);
    for (uint32_t work = step->work; work != NO_ID; work = graph->nodes[work].next, op.tasks++)
        if (!add_task(casting, work, step))
            return false;
    casting->op_of[id] = op.id + 1;
    return ARRAY_PUSH(player->ops, op) && ARRAY_PUSH(casting->steps, id);
}

static bool add_player(struct casting *casting, uint32_t id)
{
    const struct graph *graph = casting->graph;
    const struct actor *actor = &graph->actors.items[id];
    struct lap lap = excerpt_lap(graph, actor, casting->excerpt.span);
    casting->cast->too_many |=
        lap.first < lap.end && casting->script->player_count == SCRIPT_PLAYERS;
    if (lap.first >= lap.end || casting->cast->too_many)
        return true;
    const struct step *steps = graph->steps.items, *first = &steps[actor->steps.items[lap.first]];
    struct player *player = &casting->script->players[casting->script->player_count++];
    casting->player_of[id] = (uint32_t)casting->script->player_count;
    *player = (struct player){.start_ns = (double)(first->call.from_ns - casting->zero_ns),
                              .lap_ns = (double)lap.length_ns,
                              .process = number_process(casting, actor->process)};
    for (size_t at = lap.first; at < lap.end; at++)
        if (!add_op(casting, player, actor->steps.items[at]))
            return false;
    /* With no frames to go by, it does the same again once in each lap. */
    if (!lap.whole) {
        struct op *op = player->ops.items;
        op->lead_ns = op->rest_ns = op->tail_ns = 0;
        op->paced = true;
        op->beat_ns = player->start_ns;
        op->edge = op->edge == EDGE_QUEUE ? EDGE_QUEUE : EDGE_SLEEP;
    }
    return true;
}

/* A frame ends with its last work. One that the lap cuts in two counts once. */
static void mark_frames(struct casting *casting)
{
    struct script *script = casting->script;
    uint32_t latest[SCRIPT_MODELS + 1] = {0}, frames[SCRIPT_MODELS + 1] = {0}; /* plus one */
    for (uint32_t id = (uint32_t)casting->graph->load->works.count; id-- > 0;) {
        const struct work *work = graph_work(casting->graph, id);
        uint8_t model = model_of(work->model);
        if (model == SCRIPT_NO_MODEL || work->frame == NO_ID ||
            (latest[model] && work->frame + 1 >= latest[model]))
            continue;
        latest[model] = work->frame + 1;
        if (casting->task_of[id]) {
            casting->tasks.items[casting->task_of[id] - 1].ends_frame = true;
            script->frames[model]++;
        }
    }
    for (struct player *player = script->players; player < script->players + script->player_count;
         player++)
        for (struct op *op = player->ops.items; op < player->ops.items + player->ops.count; op++) {
            const struct work *work =
                op->tasks ? graph_work(casting->graph, casting->works.items[op->first_task]) : NULL;
            uint32_t frame = work && work->model != NO_ID ? work->frame + 1 : frames[op->model];
            op->opens_frame = frame != frames[op->model];
            if (op->opens_frame)
                casting->cast->rates_hz[op->model] =
                    script->frames[op->model] * 1e9 / player->lap_ns;
            frames[op->model] = frame;
        }
}

static void resolve_task(struct casting *casting, size_t id)
{
    const struct graph *graph = casting->graph;
    const struct work *work = graph_work(graph, casting->works.items[id]);
    struct edge edge = graph->nodes[casting->works.items[id]].after;
    struct gpu_task *task = &casting->tasks.items[id];
    task->after = edge.from == NO_ID ? NO_ID : casting->task_of[edge.from] - 1;
    if (task->after == NO_ID)
        return;
    const struct task_queue *queues = casting->script->queues;
    uint8_t own = queues[task->queue].model;
    uint8_t other = queues[casting->tasks.items[task->after].queue].model;
    bool crosses =
        own != other && work->model != NO_ID && graph_work(graph, edge.from)->model != NO_ID;
    task->after_edge = crosses ? edge.kind : EDGE_STREAM;
}

static void resolve_wait(struct casting *casting, const struct step *step, struct op *op)
{
    const struct script *script = casting->script;
    const struct trace *trace = casting->graph->load->trace;
    if (step->scope == SCOPE_OWN || step->scope == SCOPE_WORK)
        op->until = casting->task_of[step->awaited] - 1;
    for (size_t id = 0; id < script->queue_count; id++) {
        const struct task_queue *queue = &script->queues[id];
        const struct stream *stream = &trace->streams.items[queue->stream];
        bool in_context = step->stream == NO_ID
                              ? stream->process == trace->threads.items[step->thread].process
                              : streams_in_one_context(stream, &trace->streams.items[step->stream]);
        if (step->scope == SCOPE_CONTEXT
                ? in_context
                : step->scope == SCOPE_STREAM && queue->stream == step->stream)
            op->queues |= UINT64_C(1) << id;
    }
}

/* A waker from before the lap is its player's last op, a lap earlier. One from after it is not
 * there to wait for, so the rest keeps its length. */
static void resolve_waker(struct casting *casting, const struct step *step, struct op *op)
{
    const struct graph *graph = casting->graph;
    if (op->edge == EDGE_UNSEEN || op->edge == EDGE_SLEEP || op->edge == EDGE_PACE)
        return;
    const struct rest *rest = &graph->rests.items[step->rest];
    op->waker = (op->edge == EDGE_CALLBACK ? casting->task_of : casting->op_of)[rest->met.from] - 1;
    if (op->waker != NO_ID || op->edge == EDGE_CALLBACK)
        return;
    const struct step *waker = &graph->steps.items[rest->met.from];
    uint32_t id = casting->player_of[waker->actor];
    const struct player *other = id ? &casting->script->players[id - 1] : NULL;
    op->waker_lags = other && (double)(waker->call.from_ns - casting->zero_ns) < other->start_ns;
    if (op->waker_lags)
        op->waker = other->ops.items[other->ops.count - 1].id;
    else
        op->rest_ns = (float)span_length_ns(rest->asleep);
}

static bool shares_stream(const struct script *script, size_t queue)
{
    return script->queues[queue].siblings != UINT64_C(1) << queue;
}

static void resolve(struct casting *casting)
{
    struct script *script = casting->script;
    for (size_t id = 0; id < casting->tasks.count; id++)
        resolve_task(casting, id);
    for (struct player *player = script->players; player < script->players + script->player_count;
         player++)
        for (struct op *op = player->ops.items; op < player->ops.items + player->ops.count; op++) {
            const struct step *step = &casting->graph->steps.items[casting->steps.items[op->id]];
            if (step->scope != SCOPE_NONE)
                resolve_wait(casting, step, op);
            resolve_waker(casting, step, op);
            if (op->eager && shares_stream(script, casting->tasks.items[op->first_task].queue))
                script_relock(op, LOCK_GIL_STREAM);
        }
}

static void measure_crowding(const struct graph *graph, struct excerpt excerpt,
                             const struct claims *lone, struct sharing *sharing)
{
    double took_ns[SCRIPT_MODELS + 1] = {0}, lone_ns[SCRIPT_MODELS + 1] = {0};
    double all_ns[SCRIPT_MODELS + 1] = {0};
    double length_ns = (double)max_ns(span_length_ns(excerpt.span), 1);
    for (uint32_t i = 0; i < lone->count; i++) {
        const struct claim *claim = &lone->items[i];
        uint8_t model = model_of(graph_work(graph, excerpt.first_work + i)->model);
        if (claim->pool != ENGINE_SMS)
            continue;
        all_ns[model] += claim->lone_ns;
        took_ns[model] += claim->shared_ns > 0 ? (double)span_length_ns(claim->span) : 0;
        lone_ns[model] += claim->shared_ns > 0 ? claim->lone_ns : 0;
    }
    for (size_t m = 0; m <= SCRIPT_MODELS; m++) {
        sharing->gil[m] /= length_ns;
        sharing->crowding[m] = (took_ns[m] - lone_ns[m]) / length_ns;
        sharing->stretch[m] = lone_ns[m] * 4 > all_ns[m] ? took_ns[m] / lone_ns[m] : 0;
    }
}

static bool cast_all(struct casting *casting)
{
    const struct graph *graph = casting->graph;
    struct script *script = casting->script;
    if (!habits_find(graph, casting->excerpt, &casting->habits) ||
        !lone_works(graph, casting->excerpt, &casting->lone))
        return false;
    for (uint32_t id = 0; id < graph->actors.count; id++)
        if (!add_player(casting, id))
            return false;
    mark_frames(casting);
    resolve(casting);
    script->models = graph->lineup->count < SCRIPT_MODELS ? graph->lineup->count : SCRIPT_MODELS;
    script->task_count = casting->tasks.count;
    script->op_ids = casting->steps.count;
    script->turn_ns = (double)casting->habits.turn_ns;
    script->switch_ns = (double)casting->habits.switch_ns;
    for (size_t m = 0; m <= SCRIPT_MODELS; m++)
        script->launch_ns[m] = (double)casting->habits.models[m].launch_ns;
    if (!op_times_unshare(graph, casting->steps.items, script, casting->cast->sharing.gil))
        return false;
    measure_crowding(graph, casting->excerpt, &casting->lone.claims, &casting->cast->sharing);
    return true;
}

bool casting_open(struct cast_script *cast, const struct graph *graph, struct excerpt excerpt)
{
    *cast = (struct cast_script){0};
    struct casting casting = {
        .cast = cast,
        .script = &cast->script,
        .graph = graph,
        .excerpt = excerpt,
        .op_of = calloc(graph->steps.count + 1, sizeof *casting.op_of),
        .task_of = calloc(graph->load->works.count + 1, sizeof *casting.task_of),
        .player_of = calloc(graph->actors.count + 1, sizeof *casting.player_of),
        .zero_ns = excerpt.span.from_ns};
    bool ok = casting.op_of && casting.task_of && casting.player_of &&
              ARRAY_RESERVE(casting.processes, SCRIPT_QUEUES + SCRIPT_PLAYERS) &&
              cast_all(&casting);
    cast->script.tasks = cast->tasks = casting.tasks.items;
    lone_release(&casting.lone);
    free(casting.steps.items);
    free(casting.works.items);
    free(casting.processes.items);
    free(casting.op_of);
    free(casting.task_of);
    free(casting.player_of);
    return ok;
}

bool casting_crowding(const struct graph *graph, struct excerpt excerpt, struct sharing *sharing)
{
    struct lone_works lone = {0};
    bool ok = lone_works(graph, excerpt, &lone);
    *sharing = (struct sharing){0};
    if (ok)
        measure_crowding(graph, excerpt, &lone.claims, sharing);
    lone_release(&lone);
    return ok;
}

void casting_close(struct cast_script *cast)
{
    script_release(&cast->script);
    free(cast->tasks);
}
