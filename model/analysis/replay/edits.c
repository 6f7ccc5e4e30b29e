/* Costs are shares of what the recording shows, and not times, so that they carry over to a slower
 * host. The shares were measured on H100 and H200 servers. */
#include "model/analysis/replay/edits.h"

#include <math.h>

/* Tracing is this much of a launch call: 1.3 µs of 4.5 from C. */
#define TRACED_LAUNCH_SHARE 0.3
/* A framework makes other CUDA calls before each launch, which CUPTI slows too: in all, PyTorch
 * pays 2.7 µs of 17. Only so many launches' worth of that time is taken for the framework's. */
#define TRACED_GAP_SHARE 0.12
#define FRAMEWORK_LAUNCHES 6
/* Tracing makes the gap between two queued kernels 1.3 µs, and 0.1 to 0.4 µs in a graph. Without it
 * about half is left of the first, and next to nothing of the second. */
#define UNTRACED_TURNOVER 0.5F
#define GRAPH_TURNOVER 0.1F
/* A model alone keeps its caches, on both sides. Two that only take turns lose about this share of
 * the time of their launches and of their kernels' latency. */
#define CACHE_SHARE 0.05F
/* An untraced graph launch takes as long as tracing adds for so many nodes. */
#define GRAPH_LAUNCH_NODES 20.0F
/* And as long as so many plain launches. */
#define GRAPH_LAUNCHES 3
/* A large copy through pinned memory runs this many times as fast. */
#define PINNED_SPEED 2.0F
/* A shorter copy is all latency. */
#define LARGE_COPY_NS 20000.0F
/* Host work between two launches that is this long is the program's own, and no graph holds it. */
#define LONGEST_CAPTURED_LAUNCHES 200

#define EACH_OP(op, script)                                                                        \
    for (struct player *player_ = (script)->players;                                               \
         player_ < (script)->players + (script)->player_count; player_++)                          \
        for (struct op * (op) = player_->ops.items;                                                \
             (op) < player_->ops.items + player_->ops.count; (op)++)

void edits_untrace(struct script *script)
{
    EACH_OP(op, script)
    {
        if (op->eager) {
            double most_ns = FRAMEWORK_LAUNCHES * script->launch_ns[op->model];
            op->before_ns -= (float)(TRACED_LAUNCH_SHARE * fmin(op->before_ns, most_ns));
            op->tail_ns -= (float)(TRACED_GAP_SHARE * fmin(op->tail_ns, most_ns));
            op->turnover_ns *= UNTRACED_TURNOVER;
        } else if (op->tasks > 1) {
            float kept = GRAPH_LAUNCH_NODES / (GRAPH_LAUNCH_NODES + (float)op->tasks);
            op->before_ns *= kept;
            op->after_ns *= kept;
            op->turnover_ns *= GRAPH_TURNOVER;
        }
    }
}

void edits_warm_caches(struct script *script)
{
    EACH_OP(op, script)
    {
        double length_ns = 0, latency_ns = 0;
        for (uint32_t id = op->first_task; id < op->first_task + op->tasks; id++) {
            length_ns += script->tasks[id].length_ns;
            latency_ns += fmin(script->tasks[id].length_ns, KERNEL_LATENCY_NS);
        }
        op->speed /= 1 - (length_ns > 0 ? CACHE_SHARE * (float)(latency_ns / length_ns) : 0);
        op->before_ns *= 1 - CACHE_SHARE;
        op->tail_ns *= op->in_burst ? 1 - CACHE_SHARE : 1;
    }
}

void edits_doubt_gil(struct script *script)
{
    EACH_OP(op, script)
    {
        if (!op->eager)
            continue;
        op->call_lock = op->call_lock != LOCK_DRIVER ? LOCK_DRIVER : LOCK_GIL_EAGER;
        if (op->in_burst)
            op->gap_lock = op->call_lock == LOCK_DRIVER ? LOCK_NONE : LOCK_GIL_EAGER;
    }
}

/* An op's tasks follow those of the op before it, unless an edit has moved it. */
static bool joins_graph(const struct script *script, const struct op *graph, const struct op *op)
{
    return op->in_burst && graph->first_task + graph->tasks == op->first_task &&
           op->tail_ns < LONGEST_CAPTURED_LAUNCHES * script->launch_ns[op->model];
}

static size_t capture(const struct script *script, struct player *player)
{
    size_t kept = 0, before = player->ops.count;
    for (size_t at = 0; at < before; at++) {
        const struct op *op = &player->ops.items[at];
        struct op *graph = &player->ops.items[kept ? kept - 1 : 0];
        if (kept == 0 || !joins_graph(script, graph, op)) {
            player->ops.items[kept++] = *op;
            continue;
        }
        if (graph->eager) {
            graph->before_ns = (float)(GRAPH_LAUNCHES * script->launch_ns[op->model]);
            graph->turnover_ns *= GRAPH_TURNOVER;
        }
        graph->eager = false;
        graph->call_lock = LOCK_DRIVER;
        graph->tasks += op->tasks;
        graph->id = op->id;
    }
    player->ops.count = kept;
    return before - kept;
}

static uint32_t all_frames(const struct script *script)
{
    uint32_t frames = 0;
    for (size_t m = 0; m < script->models; m++)
        frames += script->frames[m];
    return frames;
}

/* What happens less than once in two frames is no habit of the loop. */
static enum edited if_habitual(const struct script *script, size_t count)
{
    return count > 0 && count * 2 * script->models >= all_frames(script) ? EDIT_MADE
                                                                         : EDIT_NEEDLESS;
}

enum edited edits_cuda_graphs(struct script *script)
{
    size_t saved = 0;
    for (size_t i = 0; i < script->player_count; i++)
        saved += capture(script, &script->players[i]);
    return if_habitual(script, saved / GRAPH_LAUNCHES);
}

static void stop_waiting(const struct script *script, struct op *op)
{
    op->scope = SCOPE_NONE;
    op->until = NO_ID;
    op->before_ns = (float)script->launch_ns[op->model];
    op->after_ns = 0;
}

/* A result must still be waited for. */
enum edited edits_pinned_copies(struct script *script)
{
    size_t count = 0;
    EACH_OP(op, script)
    {
        op->in_copy_line = false;
        if (!op->pageable)
            continue;
        const struct gpu_task *copy = &script->tasks[op->first_task];
        count++;
        op->pageable = false;
        op->before_ns = (float)fmin(op->before_ns, script->launch_ns[op->model]);
        op->speed = copy->length_ns > LARGE_COPY_NS ? PINNED_SPEED : 1;
        if (copy->engine == ENGINE_UPLOAD)
            stop_waiting(script, op);
    }
    script->dropped |= 1U << EDGE_COPY_LOCK;
    return if_habitual(script, count);
}

static enum edited unblock(struct script *script, bool copies)
{
    size_t count = 0;
    EACH_OP(op, script)
    {
        if (op->scope != SCOPE_OWN || op->pageable || (op->kind == CALL_COPY) != copies ||
            script->tasks[op->first_task].engine == ENGINE_DOWNLOAD)
            continue;
        count++;
        stop_waiting(script, op);
    }
    return if_habitual(script, count);
}

enum edited edits_async_copies(struct script *script)
{
    return unblock(script, true);
}

enum edited edits_async_launches(struct script *script)
{
    return unblock(script, false);
}

enum edited edits_reuse_buffers(struct script *script)
{
    size_t count = 0;
    EACH_OP(op, script)
    {
        if (op->kind != CALL_MEMORY || op->tasks > 0)
            continue;
        count++;
        op->scope = SCOPE_NONE;
        op->queues = 0;
        op->after_ns = 0;
    }
    return if_habitual(script, count);
}
