/* An op keeps only the time that is its own. What it spent waiting for an edge comes back in the
 * replay if the edge is still there. */
#include "model/analysis/replay/op_times.h"

#include <stdlib.h>

#include "model/analysis/graph/handoffs.h"

/* Of a blocking copy's call, so much comes before the copy is queued. */
#define COPY_SET_UP_LAUNCHES 3

enum {
    /* A launch that takes so many times the usual was held by a full queue. */
    HELD_LAUNCH = 20
};

static void cut_gap(const struct graph *graph, const struct step *step, int64_t zero_ns,
                    struct op *op)
{
    struct span gap = graph_gap(graph, step);
    op->tail_ns = (float)span_length_ns(gap);
    if (step->rest == NO_ID || step->previous == NO_ID)
        return;
    const struct rest *rest = &graph->rests.items[step->rest];
    int64_t from_ns = rest->asleep.from_ns, beat_ns = rest->asleep.to_ns;
    op->delayed = rest_is_delay(rest);
    op->edge = op->delayed ? EDGE_SLEEP : rest->met.kind;
    op->paced = rest->on_beat;
    if (op->edge == EDGE_PACE) {
        from_ns = beat_ns;
    } else if (op->edge == EDGE_CALLBACK) {
        from_ns = graph_work(graph, rest->met.from)->end_ns;
    } else if (op->edge != EDGE_SLEEP) {
        const struct step *waker = &graph->steps.items[rest->met.from];
        from_ns = waker->call.to_ns;
        beat_ns = op->paced ? max_ns(handoffs_turn_began_ns(graph, waker), rest->asleep.from_ns)
                            : beat_ns;
    }
    op->beat_ns = (double)(beat_ns - zero_ns);
    op->lead_ns = (float)(rest->asleep.from_ns - gap.from_ns);
    op->rest_ns = (float)span_length_ns((struct span){from_ns, rest->asleep.to_ns});
    op->tail_ns = (float)(gap.to_ns - rest->asleep.to_ns);
}

static void cut_launch(const struct graph *graph, const struct step *step,
                       const struct habit *habit, struct op *op)
{
    const struct work *work = graph_work(graph, step->work);
    const struct work_node *node = &graph->nodes[step->work];
    bool free_gpu = node->met.kind == EDGE_LAUNCH;
    int64_t call_ns = span_length_ns(step->call);
    int64_t start_ns = span_length_ns((struct span){step->call.from_ns, work->start_ns});
    op->turnover_ns = (float)habit->turnover_ns[!op->eager];
    if (step->scope == SCOPE_OWN) {
        op->in_copy_line = op->pageable;
        op->before_ns = (float)(free_gpu || node->met.kind == EDGE_COPY_LOCK
                                    ? work->start_ns - node->ready_ns
                                    : min_ns(start_ns, COPY_SET_UP_LAUNCHES * habit->launch_ns));
        return;
    }
    op->latency_ns = (float)(free_gpu ? max_ns(0, start_ns - call_ns) : habit->latency_ns);
    if (op->eager) {
        op->in_copy_line = node->met.kind == EDGE_COPY_LOCK;
        bool held = op->in_copy_line ||
                    (call_ns > HELD_LAUNCH * habit->launch_ns && start_ns > 2 * call_ns);
        op->before_ns = (float)(held ? habit->launch_ns : call_ns);
        return;
    }
    op->before_ns =
        free_gpu ? (float)min_ns(start_ns, call_ns) : (float)(habit->graph_share * (double)call_ns);
    op->after_ns = (float)call_ns - op->before_ns;
}

void op_times_cut(const struct graph *graph, const struct step *step, const struct habit *habit,
                  int64_t zero_ns, struct op *op)
{
    const struct gil_use *gil = &graph->gil[graph->actors.items[step->actor].process];
    cut_gap(graph, step, zero_ns, op);
    if (step->work != NO_ID)
        cut_launch(graph, step, habit, op);
    if (step->work == NO_ID || step->scope == SCOPE_OWN) {
        int64_t done_ns =
            step->awaited == NO_ID ? TIME_MIN : graph_work(graph, step->awaited)->end_ns;
        op->after_ns =
            (float)span_length_ns(span_clip(step->call, (struct span){done_ns, TIME_MAX}));
    }
    op->gap_lock = op->in_burst ? (gil->in_bursts ? LOCK_GIL_EAGER : LOCK_NONE)
                                : (gil->elsewhere ? LOCK_GIL : LOCK_NONE);
    if (step->work != NO_ID ? step->scope == SCOPE_NONE || op->pageable : step->kind == CALL_MEMORY)
        op->call_lock = op->eager && gil->in_bursts ? LOCK_GIL_EAGER : LOCK_DRIVER;
}

enum {
    PIECES = 4,
    NEIGHBOURS_POOL = 2 * SCRIPT_GROUPS,
};

struct host_piece {
    float *length_ns;
    int64_t from_ns;
    enum host_lock lock;
    uint8_t model;
};

static void list_pieces(const struct graph *graph, const struct step *step, struct op *op,
                        struct host_piece pieces[PIECES])
{
    int64_t call_ns = step->call.from_ns;
    pieces[0] =
        (struct host_piece){&op->lead_ns, graph_gap(graph, step).from_ns, op->gap_lock, op->model};
    pieces[1] =
        (struct host_piece){&op->tail_ns, call_ns - (int64_t)op->tail_ns, op->gap_lock, op->model};
    pieces[2] = (struct host_piece){&op->before_ns, call_ns, op->call_lock, op->model};
    pieces[3] =
        (struct host_piece){&op->after_ns,
                            step->scope == SCOPE_NONE ? call_ns + (int64_t)op->before_ns
                                                      : step->call.to_ns - (int64_t)op->after_ns,
                            op->call_lock, op->model};
}

struct unsharing {
    struct claims claims;
    ARRAY(struct host_piece) pieces; /* by claim */
};

/* An eager launch has a second claim, which asks for nothing, in a pool of all processes. */
static bool claim_op(struct unsharing *unsharing, const struct host_piece pieces[PIECES],
                     uint32_t process, bool has_peers, bool has_neighbours)
{
    for (const struct host_piece *piece = pieces; piece < pieces + PIECES; piece++) {
        if (piece->lock == LOCK_NONE || *piece->length_ns <= 0)
            continue;
        struct span span = {piece->from_ns, piece->from_ns + (int64_t)*piece->length_ns};
        struct claim own = {span, process * 2 + (uint32_t)script_lock_index(piece->lock),
                            .demand = (float)script_lock_demand(piece->lock)};
        if (has_peers &&
            !(ARRAY_PUSH(unsharing->claims, own) && ARRAY_PUSH(unsharing->pieces, *piece)))
            return false;
        if (has_neighbours &&
            !(ARRAY_PUSH(unsharing->claims, (struct claim){span, .pool = NEIGHBOURS_POOL}) &&
              ARRAY_PUSH(unsharing->pieces, *piece)))
            return false;
    }
    return true;
}

static bool claim_player(struct unsharing *unsharing, const struct graph *graph,
                         const uint32_t *steps, const struct script *script,
                         const struct player *player)
{
    size_t peers = 0;
    for (size_t i = 0; i < script->player_count; i++)
        peers += script->players[i].process == player->process;
    for (struct op *op = player->ops.items; op < player->ops.items + player->ops.count; op++) {
        struct host_piece pieces[PIECES];
        list_pieces(graph, &graph->steps.items[steps[op->id]], op, pieces);
        if (!claim_op(unsharing, pieces, player->process, peers > 1,
                      op->eager && peers < script->player_count))
            return false;
    }
    return true;
}

bool op_times_unshare(const struct graph *graph, const uint32_t *steps, struct script *script,
                      double *gil_ns)
{
    struct unsharing unsharing = {0};
    double saved = 1 - 1 / script_neighbour_slowing(script);
    bool ok = true;
    for (size_t i = 0; ok && i < script->player_count; i++)
        ok = claim_player(&unsharing, graph, steps, script, &script->players[i]);
    ok = ok && lone_unshare(&unsharing.claims, NEIGHBOURS_POOL + 1);
    for (size_t i = 0; ok && i < unsharing.claims.count; i++) {
        const struct claim *claim = &unsharing.claims.items[i];
        const struct host_piece *piece = &unsharing.pieces.items[i];
        double length_ns = (double)max_ns(span_length_ns(claim->span), 1);
        double added_ns = claim->pool == NEIGHBOURS_POOL
                              ? saved * claim->shared_ns
                              : (double)span_length_ns(claim->span) - claim->lone_ns;
        *piece->length_ns *= (float)(1 - added_ns / length_ns);
        if (claim->pool != NEIGHBOURS_POOL && piece->lock != LOCK_DRIVER)
            gil_ns[piece->model] += added_ns;
    }
    free(unsharing.claims.items);
    free(unsharing.pieces.items);
    return ok;
}
