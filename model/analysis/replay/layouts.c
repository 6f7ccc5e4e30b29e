/* Most of these take edges away. Those that part two models of one thread share one rule for which
 * ops go with each. */
#include "model/analysis/replay/layouts.h"

#include <stdlib.h>
#include <string.h>

static enum edited made_if(bool applies)
{
    return applies ? EDIT_MADE : EDIT_NEEDLESS;
}

static uint64_t queues_of(const struct script *script, size_t model)
{
    uint64_t queues = 0;
    for (size_t id = 0; id < script->queue_count; id++)
        queues |= (uint64_t)(script->queues[id].model == model) << id;
    return queues;
}

static uint64_t queues_fed(const struct script *script, const struct player *player)
{
    uint64_t queues = 0;
    for (const struct op *op = player->ops.items; op < player->ops.items + player->ops.count; op++)
        for (uint32_t task = 0; task < op->tasks; task++)
            queues |= UINT64_C(1) << script->tasks[op->first_task + task].queue;
    return queues;
}

/* As bits; work in no model is left out. */
static uint32_t models_fed(const struct player *player)
{
    uint32_t models = 0;
    for (const struct op *op = player->ops.items; op < player->ops.items + player->ops.count; op++)
        models |= (uint32_t)(op->tasks > 0 && op->model != SCRIPT_NO_MODEL) << op->model;
    return models;
}

static bool are_several(uint64_t set)
{
    return (set & (set - 1)) != 0;
}

/* Makes such waits only for what their own player launches. Gives whether any was for more. */
static bool narrow_waits(struct script *script, enum scope scope, bool frees_too)
{
    bool narrowed = false;
    for (size_t i = 0; i < script->player_count; i++) {
        struct player *player = &script->players[i];
        uint64_t fed = queues_fed(script, player);
        for (struct op *op = player->ops.items; op < player->ops.items + player->ops.count; op++) {
            if (op->scope != scope || (op->kind == CALL_MEMORY && !frees_too) ||
                !(op->queues & fed))
                continue;
            narrowed |= (op->queues & ~fed) != 0;
            op->queues &= fed;
        }
    }
    return narrowed;
}

static void part_streams(struct script *script)
{
    for (size_t id = 0; id < script->queue_count; id++) {
        uint64_t own = queues_of(script, script->queues[id].model);
        script->queues[id].siblings &= own;
        script->queues[id].fences &= own;
    }
    for (size_t i = 0; i < script->player_count; i++)
        for (size_t at = 0; at < script->players[i].ops.count; at++)
            script_relock(&script->players[i].ops.items[at], LOCK_GIL_EAGER);
    script->dropped |= 1U << EDGE_FENCE;
    narrow_waits(script, SCOPE_STREAM, false);
}

/* Whether two models' kernels are in one stream. */
static bool share_a_stream(const struct script *script)
{
    uint64_t computing = 0;
    for (size_t id = 0; id < script->task_count; id++)
        computing |= (uint64_t)script->tasks[id].computes << script->tasks[id].queue;
    computing &= ~queues_of(script, SCRIPT_NO_MODEL);
    for (size_t id = 0; id < script->queue_count; id++)
        if (are_several(script->queues[id].siblings & computing))
            return true;
    return false;
}

enum edited layouts_own_streams(struct script *script)
{
    bool applies = share_a_stream(script);
    part_streams(script);
    return made_if(applies);
}

enum edited layouts_leave_default_stream(struct script *script)
{
    bool fenced = false;
    for (size_t id = 0; id < script->queue_count; id++)
        fenced |= (script->queues[id].fences & ~queues_of(script, script->queues[id].model)) != 0;
    for (size_t id = 0; id < script->task_count; id++)
        fenced |=
            script->tasks[id].after_edge == EDGE_FENCE && !(script->dropped >> EDGE_FENCE & 1);
    part_streams(script);
    return made_if(fenced && script->models > 1);
}

enum edited layouts_stream_sync(struct script *script)
{
    return made_if(narrow_waits(script, SCOPE_CONTEXT, false));
}

enum edited layouts_drop_event_wait(struct script *script)
{
    bool waits = false;
    for (size_t id = 0; id < script->task_count; id++)
        waits |= script->tasks[id].after_edge == EDGE_EVENT;
    script->dropped |= 1U << EDGE_EVENT;
    return made_if(waits);
}

enum edited layouts_drop_lock(struct script *script)
{
    bool locked = false;
    for (size_t i = 0; i < script->player_count; i++)
        for (size_t at = 0; at < script->players[i].ops.count; at++)
            locked |= script->players[i].ops.items[at].edge == EDGE_LOCK;
    script->dropped |= 1U << EDGE_LOCK;
    return made_if(locked);
}

static bool computes(const struct script *script, const struct op *op)
{
    for (uint32_t task = 0; task < op->tasks; task++)
        if (script->tasks[op->first_task + task].computes)
            return true;
    return false;
}

/* Moves what follows each model's last kernel behind the turn's last. Gives whether a wait moved.
 */
static bool defer_tails(const struct script *script, struct op *turn, size_t count,
                        struct op *spare)
{
    size_t ends[SCRIPT_MODELS + 1] = {0}, end = 0, kept = 0, deferred = 0;
    bool waited = false;
    for (size_t at = 0; at < count; at++)
        if (computes(script, &turn[at]) && turn[at].model != SCRIPT_NO_MODEL)
            end = ends[turn[at].model] = at + 1;
    for (size_t at = 0; at < end; at++) {
        bool tail = ends[turn[at].model] > 0 && at >= ends[turn[at].model];
        waited |= tail && turn[at].scope != SCOPE_NONE;
        *(tail ? &spare[deferred++] : &turn[kept++]) = turn[at];
    }
    memcpy(turn + kept, spare, deferred * sizeof *spare);
    return waited;
}

/* A turn of the loop ends where a model that it has run begins again, or where it awaits input. */
static size_t turn_length(const struct op *ops, size_t count)
{
    uint32_t seen = 0;
    for (size_t at = 0; at < count; at++) {
        uint32_t bit = UINT32_C(1) << ops[at].model;
        if (at > 0 && (ops[at].paced || (ops[at].opens_frame && seen & bit)))
            return at;
        seen |= ops[at].opens_frame ? bit : 0;
    }
    return count;
}

enum edited layouts_launch_together(struct script *script)
{
    struct op *spare = malloc((script->op_ids + 1) * sizeof *spare);
    size_t turns = 0, waited = 0;
    if (!spare)
        return EDIT_FAILED;
    for (size_t i = 0; i < script->player_count; i++) {
        struct player *player = &script->players[i];
        bool several = are_several(models_fed(player));
        for (size_t at = 0, length; at < player->ops.count; at += length) {
            length = turn_length(player->ops.items + at, player->ops.count - at);
            waited += defer_tails(script, player->ops.items + at, length, spare);
            turns += several;
        }
    }
    free(spare);
    part_streams(script);
    /* The ends of a lap can cut a turn of another order. */
    return made_if(waited > 0 && waited * 5 >= turns);
}

/* A pause of its own becomes host time, unless it is the model's own wait for input. */
static bool take_rest(struct op *op, const struct op *from)
{
    if (op->paced ||
        (op->edge != EDGE_UNSEEN &&
         (op->edge != EDGE_SLEEP || (!from->paced && op->rest_ns * 2 > from->rest_ns))))
        return false;
    op->tail_ns += op->rest_ns;
    op->paced = from->paced;
    op->beat_ns = from->beat_ns;
    op->rest_ns = from->rest_ns;
    op->edge = from->edge;
    op->waker = from->waker;
    op->waker_lags = from->waker_lags;
    return true;
}

/* The ops of the models, which are bits. They keep a wait that was for others too, and the loop's
 * wait for its input. */
static bool take_ops(const struct script *script, const struct player *from, uint32_t models,
                     struct player *to)
{
    const struct op *first = from->ops.items, *input = NULL;
    uint64_t pending = 0;
    *to = (struct player){
        .start_ns = from->start_ns, .lap_ns = from->lap_ns, .process = from->process};
    for (const struct op *op = first; op < first + from->ops.count; op++) {
        struct op kept = *op;
        if (!(models >> op->model & 1)) {
            if (op->paced || (op->edge != EDGE_UNSEEN && op->edge != EDGE_CALLBACK &&
                              (!input || (!input->paced && op->rest_ns > input->rest_ns))))
                input = op;
            if (!(op->queues & pending))
                continue;
            kept.lead_ns = kept.rest_ns = 0;
            kept.edge = EDGE_UNSEEN;
            kept.paced = false;
            kept.model = to->ops.items[to->ops.count - 1].model;
        } else if (op->tasks > 0) {
            pending |= UINT64_C(1) << script->tasks[op->first_task].queue;
            if (input)
                take_rest(&kept, input);
            input = NULL;
        }
        pending = kept.scope == SCOPE_NONE ? pending : 0;
        if (!ARRAY_PUSH(to->ops, kept))
            return false;
    }
    /* The lap is a loop, so its last input is for its first frame. */
    if (input && to->ops.count > 0 && take_rest(to->ops.items, input)) {
        to->ops.items[0].beat_ns -= from->lap_ns;
        to->ops.items[0].waker_lags = true;
    }
    return true;
}

enum edited layouts_alone(struct script *script, size_t model)
{
    uint64_t own = queues_of(script, model);
    uint32_t process = own ? script->queues[__builtin_ctzll(own)].process : NO_ID;
    size_t kept = 0, count = script->player_count;
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        struct player from = script->players[i], *to = &script->players[kept];
        uint32_t fed = models_fed(&from), wanted = UINT32_C(1) << model;
        /* Work in no model may be its preprocessing. */
        if (from.process == process && (fed == 0 || fed & wanted))
            wanted |= UINT32_C(1) << SCRIPT_NO_MODEL;
        ok = take_ops(script, &from, wanted, to) && ok;
        free(from.ops.items);
        kept += to->ops.items != NULL;
    }
    script->player_count = kept;
    script->dropped |= 1U << EDGE_EVENT;
    edits_warm_caches(script);
    for (size_t m = 0; m < script->models; m++)
        script->frames[m] = m == model ? script->frames[m] : 0;
    return ok ? EDIT_MADE : EDIT_FAILED;
}

/* Gives each model of a player one of its own. Work in no model goes with the first. */
static enum edited part_players(struct script *script)
{
    enum edited edited = EDIT_NEEDLESS;
    for (size_t i = 0, count = script->player_count; i < count; i++) {
        struct player from = script->players[i];
        uint32_t fed = models_fed(&from), also = UINT32_C(1) << SCRIPT_NO_MODEL;
        if (!are_several(fed) ||
            script->player_count + (size_t)__builtin_popcount(fed) > SCRIPT_PLAYERS)
            continue;
        bool ok = true;
        for (; ok && fed; fed &= fed - 1, also = 0)
            ok = take_ops(script, &from, (fed & -fed) | also,
                          &script->players[also ? i : script->player_count++]);
        free(from.ops.items);
        if (!ok)
            return EDIT_FAILED;
        edited = EDIT_MADE;
        script->keeps_event_order = true;
    }
    return edited;
}

enum edited layouts_threads(struct script *script)
{
    enum edited edited = part_players(script);
    part_streams(script);
    narrow_waits(script, SCOPE_CONTEXT, false);
    return edited;
}

/* How many different values the queues of models have. */
static size_t count_distinct(const struct script *script, bool contexts)
{
    bool seen[SCRIPT_GROUPS] = {false};
    size_t count = 0;
    for (const struct task_queue *queue = script->queues;
         queue < script->queues + script->queue_count; queue++) {
        bool *own = &seen[contexts ? queue->context : queue->process];
        count += queue->model != SCRIPT_NO_MODEL && !*own;
        *own |= queue->model != SCRIPT_NO_MODEL;
    }
    return count;
}

enum edited layouts_processes(struct script *script)
{
    const uint32_t first_new = SCRIPT_GROUPS - SCRIPT_MODELS;
    if (count_distinct(script, false) >= script->models)
        return EDIT_NEEDLESS;
    if (layouts_threads(script) == EDIT_FAILED)
        return EDIT_FAILED;
    narrow_waits(script, SCOPE_CONTEXT, true);
    script->dropped |= 1U << EDGE_LOCK | 1U << EDGE_COPY_LOCK;
    for (size_t i = 0; i < script->player_count; i++) {
        struct player *player = &script->players[i];
        uint32_t fed = models_fed(player);
        player->process = first_new + (fed ? (uint32_t)__builtin_ctz(fed) : 0);
    }
    for (struct task_queue *queue = script->queues; queue < script->queues + script->queue_count;
         queue++)
        queue->process = queue->context = first_new + queue->model % SCRIPT_MODELS;
    return EDIT_MADE;
}

static void unite_contexts(struct script *script)
{
    for (size_t id = 0; id < script->queue_count; id++)
        script->queues[id].context = 0;
}

enum edited layouts_one_process(struct script *script)
{
    bool applies = count_distinct(script, false) > 1;
    unite_contexts(script);
    for (size_t id = 0; id < script->queue_count; id++)
        script->queues[id].process = 0;
    for (size_t i = 0; i < script->player_count; i++)
        script->players[i].process = 0;
    return made_if(applies);
}

enum edited layouts_one_context(struct script *script)
{
    bool applies = count_distinct(script, true) > 1 && count_distinct(script, false) == 1;
    unite_contexts(script);
    return made_if(applies);
}

enum edited layouts_mps(struct script *script)
{
    bool applies = count_distinct(script, true) > 1 && count_distinct(script, false) > 1;
    unite_contexts(script);
    return made_if(applies);
}
