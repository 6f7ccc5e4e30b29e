/* The model of sharing. A kernel asks for the share of the SMs that get a block of it; while those
 * that run ask for more than all, each slows by that sum, and likewise for the memory's
 * bandwidth where counters measured it. A kernel of several waves lets no later
 * one in before its last wave, unless that has a higher priority. Contexts take turns. */
#include "model/analysis/replay/device.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A kernel that asks for this share of the memory's bandwidth waits whenever that is short. */
#define MEMORY_HUNGRY 0.5

enum {
    QUEUE_DEPTH = 1024 /* a launch blocks beyond about this, in CUDA too */
};

#define EACH_QUEUE(id, set)                                                                        \
    for (uint64_t rest_ = (set), id; rest_ && ((id) = (uint64_t)__builtin_ctzll(rest_), true);     \
         rest_ &= rest_ - 1)

bool device_open(struct replayed_gpu *device, const struct script *script)
{
    *device =
        (struct replayed_gpu){.script = script,
                              .takes_turns = script_takes_turns(script),
                              .launched = calloc(script->task_count + 1, sizeof *device->launched),
                              .ended = calloc(script->task_count + 1, sizeof *device->ended),
                              .context = script->queues[0].context,
                              .turn_begins_ns = -INFINITY,
                              .turn_ends_ns = -INFINITY};
    for (size_t m = 0; m < script->models && m < SCRIPT_MODELS; m++)
        device->unstarted |= (uint32_t)(script->frames[m] > 0) << m;
    return device->launched && device->ended;
}

void device_close(struct replayed_gpu *device)
{
    for (size_t i = 0; i < SCRIPT_QUEUES; i++)
        free(device->queues[i].tasks.items);
    free(device->launched);
    free(device->ended);
}

static const struct launched_task *head_of(const struct replayed_gpu *device, uint64_t id)
{
    return &device->queues[id].tasks.items[device->queues[id].head];
}

static const struct gpu_task *task_of(const struct replayed_gpu *device, uint64_t id)
{
    return &device->script->tasks[head_of(device, id)->task];
}

bool device_launch(struct replayed_gpu *device, const struct op *op, double now_ns,
                   double origin_ns)
{
    const struct script *script = device->script;
    for (uint32_t id = op->first_task; id < op->first_task + op->tasks; id++) {
        const struct gpu_task *task = &script->tasks[id];
        bool waits = task->after != NO_ID && !(script->dropped >> task->after_edge & 1);
        uint32_t count = waits ? device->launched[task->after] : 0;
        if (script->keeps_event_order && count > device->launched[id])
            count = device->launched[id] + 1;
        struct launched_task launched = {
            now_ns + op->latency_ns, origin_ns, device->serial++, op, id, count};
        if (!ARRAY_PUSH(device->queues[task->queue].tasks, launched))
            return false;
        device->launched[id]++;
        device->busy |= UINT64_C(1) << task->queue;
    }
    return true;
}

bool device_holds_launch(const struct replayed_gpu *device, const struct op *op)
{
    const struct gpu_task *task = &device->script->tasks[op->first_task];
    const struct queue_state *queue = &device->queues[task->queue];
    bool follows = device->script->keeps_event_order && task->after != NO_ID &&
                   task->after_edge == EDGE_EVENT && !(device->script->dropped >> EDGE_EVENT & 1);
    return queue->tasks.count - queue->head >= QUEUE_DEPTH ||
           (follows && device->launched[task->after] <= device->launched[op->first_task]);
}

bool device_is_past(const struct replayed_gpu *device, uint64_t queues, uint64_t serial)
{
    EACH_QUEUE(id, queues & device->busy)
    if (head_of(device, id)->serial < serial)
        return false;
    return true;
}

/* Moves the head of a queue on as far as it can go without the SMs. */
static void prepare(struct replayed_gpu *device, uint64_t id, double now_ns)
{
    struct queue_state *state = &device->queues[id];
    const struct task_queue *queue = &device->script->queues[id];
    const struct launched_task *head = head_of(device, id);
    const struct gpu_task *task = task_of(device, id);
    if (state->state == HEAD_HELD &&
        (head->after_count == 0 || device->ended[task->after] >= head->after_count) &&
        device_is_past(device, queue->siblings | queue->fences, head->serial)) {
        double free_ns = now_ns + (task->stall_ns > 0 ? task->stall_ns : head->op->turnover_ns);
        state->state = HEAD_STARTING;
        state->at_ns = head->ready_ns > free_ns ? head->ready_ns : free_ns;
        state->left_ns = task->length_ns / head->op->speed;
    }
    if (state->state == HEAD_STARTING && state->at_ns <= now_ns)
        state->state = task->engine == ENGINE_SMS ? HEAD_READY : HEAD_RUNNING;
}

static bool has_turn(const struct replayed_gpu *device, uint64_t id)
{
    return device->script->queues[id].context == device->context;
}

/* Gives when the turn will change or the switch end, or INFINITY. */
static double take_turns(struct replayed_gpu *device, double now_ns)
{
    uint32_t next = NO_ID;
    bool at_work = false;
    EACH_QUEUE(id, device->busy)
    {
        enum head_state state = device->queues[id].state;
        uint32_t context = device->script->queues[id].context;
        if (context == device->context)
            at_work |= state != HEAD_HELD && task_of(device, id)->engine == ENGINE_SMS;
        else if (state >= HEAD_READY && task_of(device, id)->engine == ENGINE_SMS &&
                 (next == NO_ID || context - device->context < next - device->context))
            next = context;
    }
    if (now_ns < device->turn_begins_ns)
        return device->turn_begins_ns;
    if (next == NO_ID) {
        device->turn_ends_ns =
            now_ns < device->turn_ends_ns ? device->turn_ends_ns : now_ns + device->script->turn_ns;
        return INFINITY;
    }
    if (at_work && now_ns < device->turn_ends_ns)
        return device->turn_ends_ns;
    device->context = next;
    device->turn_begins_ns = now_ns + device->script->switch_ns;
    device->turn_ends_ns = device->turn_begins_ns + device->script->turn_ns;
    return device->turn_begins_ns;
}

/* Whether its head uses its engine now. */
static bool runs(const struct replayed_gpu *device, uint64_t id, double now_ns)
{
    return device->queues[id].state == HEAD_RUNNING &&
           (task_of(device, id)->engine != ENGINE_SMS ||
            (has_turn(device, id) && now_ns >= device->turn_begins_ns));
}

/* The ready kernel that is next in line, or -1. A lower number is a higher priority. */
static int next_in_line(const struct replayed_gpu *device)
{
    const struct task_queue *queues = device->script->queues;
    int best = -1;
    EACH_QUEUE(id, device->busy)
    if (device->queues[id].state == HEAD_READY && has_turn(device, id) &&
        (best < 0 || queues[id].priority < queues[best].priority ||
         (queues[id].priority == queues[best].priority &&
          device->queues[id].at_ns < device->queues[best].at_ns)))
        best = (int)id;
    return best;
}

/* Starts the ready kernels that find room, and notes the running ones that keep the next out. */
static void admit(struct replayed_gpu *device, double now_ns)
{
    const struct task_queue *queues = device->script->queues;
    device->in_the_way = 0;
    for (int next; now_ns >= device->turn_begins_ns && (next = next_in_line(device)) >= 0;) {
        EACH_QUEUE(id, device->busy)
        if (runs(device, id, now_ns) && task_of(device, id)->engine == ENGINE_SMS &&
            queues[id].priority <= queues[next].priority &&
            !device_is_spent(device->queues[id].left_ns - task_of(device, id)->tail_ns, now_ns))
            device->in_the_way |= UINT64_C(1) << id;
        if (device->in_the_way)
            return;
        device->queues[next].state = HEAD_RUNNING;
    }
}

static double slowing_of(const struct gpu_task *task, size_t users, double demand)
{
    double slowing = script_slowing(users, demand);
    if (users < 2 || task->engine != ENGINE_SMS)
        return slowing;
    double latency = task->length_ns > KERNEL_LATENCY_NS ? KERNEL_LATENCY_NS / task->length_ns : 1;
    return slowing + latency * (script_latency_slowing(demand - task->demand) - slowing);
}

/* The kernels that run ask for `asked` of the bandwidth. One that needs little waits little. */
static double memory_slowing(const struct gpu_task *task, double slowing, double asked)
{
    return slowing + (asked - slowing) * fmin(1, task->memory / MEMORY_HUNGRY);
}

/* Sets how fast each running task goes. Gives when one will next end, or let a later one in. */
static double share_engines(struct replayed_gpu *device, double now_ns)
{
    double demand[ENGINES] = {0}, memory = 0, next_ns = INFINITY;
    size_t users[ENGINES] = {0};
    device->running = 0;
    EACH_QUEUE(id, device->busy)
    {
        if (!runs(device, id, now_ns))
            continue;
        device->running |= UINT64_C(1) << id;
        users[task_of(device, id)->engine]++;
        demand[task_of(device, id)->engine] += task_of(device, id)->demand;
        memory += task_of(device, id)->memory;
    }
    EACH_QUEUE(id, device->running)
    {
        struct queue_state *state = &device->queues[id];
        const struct gpu_task *task = task_of(device, id);
        double left_ns = state->left_ns - (device->in_the_way >> id & 1 ? task->tail_ns : 0);
        state->slowing = slowing_of(task, users[task->engine], demand[task->engine]);
        if (memory > state->slowing && task->memory > 0)
            state->slowing = memory_slowing(task, state->slowing, memory);
        double ends_ns = now_ns + left_ns * state->slowing;
        next_ns = ends_ns < next_ns ? ends_ns : next_ns;
    }
    return next_ns;
}

double device_dispatch(struct replayed_gpu *device, double now_ns)
{
    double next_ns = INFINITY;
    EACH_QUEUE(id, device->busy)
    {
        const struct queue_state *state = &device->queues[id];
        if (state->state < HEAD_READY)
            prepare(device, id, now_ns);
        if (state->state == HEAD_STARTING && state->at_ns < next_ns)
            next_ns = state->at_ns;
    }
    double turn_ns = device->takes_turns ? take_turns(device, now_ns) : INFINITY;
    admit(device, now_ns);
    double ends_ns = share_engines(device, now_ns);
    next_ns = turn_ns < next_ns ? turn_ns : next_ns;
    return ends_ns < next_ns ? ends_ns : next_ns;
}

static void end_frame(struct replayed_gpu *device, const struct launched_task *last, double now_ns)
{
    uint8_t model = device->script->queues[device->script->tasks[last->task].queue].model;
    struct finished *finished = &device->models[model];
    /* Until every model has begun, those that have are spared its company. */
    uint32_t unstarted = device->unstarted;
    device->unstarted &= ~(UINT32_C(1) << model);
    if (unstarted)
        return;
    finished->first_ns = finished->frames ? finished->first_ns : now_ns;
    finished->last_ns = now_ns;
    if (finished->frames++ % device->script->frames[model] == 0)
        finished->lapped_ns = now_ns;
    finished->latency_ns += now_ns - last->origin_ns;
}

static void finish(struct replayed_gpu *device, uint64_t id, double now_ns)
{
    struct queue_state *state = &device->queues[id];
    const struct launched_task *head = head_of(device, id);
    device->ended[head->task]++;
    if (task_of(device, id)->ends_frame)
        end_frame(device, head, now_ns);
    state->state = HEAD_HELD;
    if (++state->head < state->tasks.count && state->head < QUEUE_DEPTH)
        return;
    state->tasks.count -= state->head;
    memmove(state->tasks.items, state->tasks.items + state->head,
            state->tasks.count * sizeof *state->tasks.items);
    state->head = 0;
    device->busy &= ~((uint64_t)(state->tasks.count == 0) << id);
}

bool device_advance(struct replayed_gpu *device, double now_ns, double to_ns)
{
    bool ended = false;
    EACH_QUEUE(id, device->running)
    {
        const struct gpu_task *task = task_of(device, id);
        double done_ns = (to_ns - now_ns) / device->queues[id].slowing;
        device->computed_ns +=
            task->engine == ENGINE_SMS
                ? done_ns * (task->memory > task->demand ? task->memory : task->demand)
                : 0;
        if (device_is_spent(device->queues[id].left_ns -= done_ns, to_ns)) {
            finish(device, id, to_ns);
            ended = true;
        }
    }
    return ended;
}
