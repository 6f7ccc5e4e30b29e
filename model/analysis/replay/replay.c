/* The host's side of a replay, and its clock. Time jumps from one change to the next: a piece of
 * host work ends, a sleep ends, or something happens on the device. */
#include "model/analysis/replay/replay.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/graph/handoffs.h"
#include "model/analysis/replay/device.h"

enum {
    /* In scripts' worth of tasks: a fast model runs many laps while a slow one does its one. */
    USUAL_EFFORT = 3,
    MOST_EFFORT = 40,
    FEWEST_FRAMES = 5,
};

/* What comes next of an op. */
enum op_phase {
    PHASE_LEAD,
    PHASE_WAKER,
    PHASE_BEAT,
    PHASE_TAIL,
    PHASE_ENTER,
    PHASE_LAUNCH,
    PHASE_WAIT,
    PHASE_RETURN,
};

struct player_state {
    const struct player *player;
    const struct op *op;
    enum op_phase phase;
    uint32_t lap;
    double wakes_ns;     /* it sleeps until then */
    double left_ns;      /* of host work under `lock` */
    enum host_lock lock; /* LOCK_NONE if it has none to do */
    double slowing;
    double input_ns; /* when its source last gave it a frame; NAN with no source */
    uint64_t serial; /* of the device, when its wait began */
    uint32_t count;  /* how often the task that it waits for must have ended */
    uint32_t ticket; /* in line for a pageable copy, plus one */
};

/* The last time that an op returned. */
struct returned {
    double at_ns, input_ns;
    uint32_t laps;
    bool present; /* an edit has not taken it out */
};

struct copy_line {
    uint32_t given, served;
};

struct replaying {
    const struct script *script;
    struct replayed_gpu device;
    struct player_state players[SCRIPT_PLAYERS];
    struct returned *returned;
    struct copy_line copy_lines[SCRIPT_GROUPS];
    double opened_ns[SCRIPT_MODELS + 1];
    uint32_t waits_for_beat; /* bits by model */
    double neighbour_slowing;
    double now_ns;
    uint64_t effort;
    bool failed;
};

static void work(const struct replaying *replay, struct player_state *state, float length_ns,
                 enum host_lock lock)
{
    if (lock == LOCK_NONE || length_ns <= 0) {
        state->wakes_ns = replay->now_ns + length_ns;
        return;
    }
    state->lock = lock;
    state->left_ns = length_ns;
}

static bool meet_waker(struct replaying *replay, struct player_state *state)
{
    const struct op *op = state->op;
    double from_ns = replay->now_ns;
    if (op->waker != NO_ID && op->edge == EDGE_CALLBACK) {
        if (replay->device.ended[op->waker] < replay->device.launched[op->waker])
            return false;
    } else if (op->waker != NO_ID) {
        if (!replay->returned[op->waker].present || replay->script->dropped >> op->edge & 1) {
            state->wakes_ns = from_ns + fmin(op->rest_ns, HANDOFF_NS);
            return true;
        }
        const struct returned *waker = &replay->returned[op->waker];
        uint32_t laps = state->lap + !op->waker_lags;
        if (waker->laps < laps)
            return false;
        from_ns = waker->laps == laps && laps > 0 ? waker->at_ns : -INFINITY;
        state->input_ns = waker->laps == laps ? fmax(state->input_ns, waker->input_ns) : NAN;
    }
    state->wakes_ns = from_ns + op->rest_ns;
    return true;
}

static bool enter(struct replaying *replay, struct player_state *state)
{
    const struct op *op = state->op;
    struct copy_line *line = &replay->copy_lines[state->player->process];
    if (op->in_copy_line && state->ticket == 0)
        state->ticket = ++line->given;
    if ((op->in_copy_line && state->ticket != line->served + 1) ||
        (op->tasks > 0 && device_holds_launch(&replay->device, op)))
        return false;
    if (op->opens_frame) {
        replay->opened_ns[op->model] = replay->now_ns;
        replay->waits_for_beat |= (uint32_t)!isnan(state->input_ns) << op->model;
    }
    work(replay, state, op->before_ns, op->call_lock);
    return true;
}

static void launch(struct replaying *replay, struct player_state *state)
{
    const struct op *op = state->op;
    double origin_ns = isnan(state->input_ns) ? replay->opened_ns[op->model] : state->input_ns;
    replay->failed |= !device_launch(&replay->device, op, replay->now_ns, origin_ns);
    replay->effort += op->tasks ? op->tasks : 1;
    state->serial = replay->device.serial;
    state->count = op->until == NO_ID ? 0 : replay->device.launched[op->until];
}

static void leave(struct replaying *replay, struct player_state *state)
{
    const struct player *player = state->player;
    replay->returned[state->op->id] =
        (struct returned){replay->now_ns, state->input_ns, state->lap + 1, true};
    replay->copy_lines[player->process].served += state->op->in_copy_line;
    state->ticket = 0;
    if (++state->op == player->ops.items + player->ops.count) {
        state->op = player->ops.items;
        state->lap++;
    }
}

/* Gives false if the player must wait for something else. */
static bool take_phase(struct replaying *replay, struct player_state *state)
{
    const struct op *op = state->op;
    switch (state->phase) {
    case PHASE_LEAD:
        if (op->edge == EDGE_UNSEEN)
            state->phase = PHASE_BEAT;
        work(replay, state, op->lead_ns, op->gap_lock);
        return true;
    case PHASE_WAKER:
        return meet_waker(replay, state);
    case PHASE_BEAT:
        if (op->paced)
            state->wakes_ns = op->beat_ns + state->lap * state->player->lap_ns;
        if (op->paced && op->edge != EDGE_SLEEP)
            state->input_ns = state->wakes_ns;
        return true;
    case PHASE_TAIL:
        work(replay, state, op->tail_ns, op->gap_lock);
        return true;
    case PHASE_ENTER:
        return enter(replay, state);
    case PHASE_LAUNCH:
        launch(replay, state);
        return true;
    case PHASE_WAIT:
        if ((op->until != NO_ID && replay->device.ended[op->until] < state->count) ||
            (op->queues && !device_is_past(&replay->device, op->queues, state->serial)))
            return false;
        work(replay, state, op->after_ns, op->call_lock);
        return true;
    default:
        leave(replay, state);
        return true;
    }
}

/* Gives whether any call returned, which may let another player go on. */
static bool play(struct replaying *replay, struct player_state *state)
{
    bool returned = false;
    while (!returned && state->lock == LOCK_NONE && state->wakes_ns <= replay->now_ns &&
           take_phase(replay, state)) {
        returned = state->phase == PHASE_RETURN;
        state->phase = returned ? PHASE_LEAD : state->phase + 1;
    }
    return returned;
}

static bool share_lock(const struct player_state *a, const struct player_state *b)
{
    return b->lock != LOCK_NONE && a->player->process == b->player->process &&
           script_lock_index(a->lock) == script_lock_index(b->lock);
}

/* When the next piece of host work or sleep ends, or INFINITY. */
static double next_on_host(struct replaying *replay)
{
    struct player_state *first = replay->players, *end = first + replay->script->player_count;
    double next_ns = INFINITY;
    for (struct player_state *state = first; state < end; state++) {
        double ends_ns = state->wakes_ns > replay->now_ns ? state->wakes_ns : INFINITY;
        if (state->lock != LOCK_NONE) {
            double demand = 0;
            size_t users = 0;
            bool neighbours = false;
            for (const struct player_state *other = first; other < end; other++) {
                users += share_lock(state, other);
                demand += share_lock(state, other) ? script_lock_demand(other->lock) : 0;
                neighbours |= other->player->process != state->player->process &&
                              other->lock != LOCK_NONE && other->op->eager && state->op->eager;
            }
            state->slowing =
                script_slowing(users, demand) * (neighbours ? replay->neighbour_slowing : 1);
            ends_ns = replay->now_ns + state->left_ns * state->slowing;
        }
        next_ns = ends_ns < next_ns ? ends_ns : next_ns;
    }
    return next_ns;
}

static void pass_host_time(struct replaying *replay, double to_ns)
{
    for (size_t i = 0; i < replay->script->player_count; i++) {
        struct player_state *state = &replay->players[i];
        if (state->lock != LOCK_NONE &&
            device_is_spent(state->left_ns -= (to_ns - replay->now_ns) / state->slowing, to_ns))
            state->lock = LOCK_NONE;
    }
    replay->now_ns = to_ns;
}

static bool is_done(const struct replaying *replay)
{
    const struct script *script = replay->script;
    uint64_t size = script->task_count + script->op_ids;
    for (size_t m = 0; m < script->models; m++) {
        uint32_t frames = replay->device.models[m].frames;
        if (script->frames[m] > 0 && frames <= script->frames[m] &&
            (frames < FEWEST_FRAMES || replay->effort < USUAL_EFFORT * size))
            return false;
    }
    return true;
}

static void run(struct replaying *replay)
{
    const struct script *script = replay->script;
    uint64_t most_effort = MOST_EFFORT * (script->task_count + script->op_ids);
    for (bool done = false; !done && !replay->failed && replay->effort < most_effort;) {
        bool returned = false;
        for (size_t i = 0; i < script->player_count; i++)
            returned |= play(replay, &replay->players[i]);
        if (returned)
            continue;
        double host_ns = next_on_host(replay);
        /* Most of what happens on the device is nothing to the host. */
        for (bool ended = false; !ended && replay->now_ns < host_ns;) {
            double to_ns = fmin(device_dispatch(&replay->device, replay->now_ns), host_ns);
            if (isinf(to_ns))
                return;
            ended = device_advance(&replay->device, replay->now_ns, to_ns);
            pass_host_time(replay, to_ns);
            done = ended && is_done(replay);
        }
        if (host_ns <= replay->now_ns)
            pass_host_time(replay, replay->now_ns);
    }
}

/* Over whole laps if there were any, since the frames of a lap need not be alike. */
static double rate_of(const struct finished *finished, uint32_t lap_frames)
{
    if (finished->frames < 2 || finished->last_ns <= finished->first_ns)
        return 0;
    uint32_t lapped = (finished->frames - 1) / lap_frames * lap_frames;
    return lapped > 0 ? lapped * 1e9 / (finished->lapped_ns - finished->first_ns)
                      : (finished->frames - 1) * 1e9 / (finished->last_ns - finished->first_ns);
}

static void begin(struct replaying *replay)
{
    const struct script *script = replay->script;
    replay->now_ns = INFINITY;
    for (size_t i = 0; i < script->player_count; i++) {
        const struct player *player = &script->players[i];
        const struct op *first = player->ops.items;
        replay->players[i] = (struct player_state){
            .player = player,
            .op = first,
            .phase = PHASE_ENTER,
            .wakes_ns = player->start_ns,
            .input_ns = first->paced && first->edge != EDGE_SLEEP ? first->beat_ns : NAN};
        replay->now_ns = fmin(replay->now_ns, player->start_ns);
        for (size_t at = 0; at < player->ops.count; at++)
            replay->returned[first[at].id].present = true;
    }
}

bool replay_run(const struct script *script, struct replay_result *outcome)
{
    struct replaying replay = {.script = script,
                               .neighbour_slowing = script_neighbour_slowing(script),
                               .returned = calloc(script->op_ids + 1, sizeof *replay.returned)};
    bool ok = device_open(&replay.device, script) && replay.returned;
    *outcome = (struct replay_result){0};
    if (ok && script->player_count > 0) {
        begin(&replay);
        double began_ns = replay.now_ns;
        run(&replay);
        outcome->gpu_load = replay.device.computed_ns / fmax(replay.now_ns - began_ns, 1);
    }
    for (size_t m = 0; m < script->models; m++) {
        const struct finished *finished = &replay.device.models[m];
        outcome->rates_hz[m] = rate_of(finished, script->frames[m]);
        outcome->paced[m] = replay.waits_for_beat >> m & 1;
        outcome->latency_ns[m] = finished->frames ? finished->latency_ns / finished->frames : 0;
    }
    device_close(&replay.device);
    free(replay.returned);
    return ok && !replay.failed;
}
