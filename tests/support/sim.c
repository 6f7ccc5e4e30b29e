/* Calls take effect in the order in which the test makes them, whatever their threads' clocks. */
#include "tests/support/sim.h"

#include <stdio.h>
#include <string.h>

#include "model/naming/names.h"
#include "tests/support/unit.h"

#define CALL_NS (5 * US_NS)
#define LATENCY_NS (2 * US_NS)
#define WAKE_NS (30 * US_NS)
#define SAMPLE_NS (997 * US_NS)

enum {
    SAMPLED_LAUNCHES = 16
};

/* Up to 4% more. */
static int64_t jittered(struct sim *sim, int64_t length_ns)
{
    return sim->omitted & SIM_NO_JITTER
               ? length_ns
               : length_ns + length_ns * unit_random(&sim->seed, 41) / 1000;
}

void sim_open(struct sim *sim, uint64_t seed, unsigned omitted)
{
    *sim = (struct sim){.trace = trace_open(), .seed = seed, .omitted = omitted};
    sim->zero_ns = (int64_t)unit_random(&sim->seed, 2000000000) * (seed % 2 ? 900000001 : 1);
    sim->correlation = seed % 3 ? unit_random(&sim->seed, 1000000) : UINT32_MAX - 300;
    sim->first_id = 20 + unit_random(&sim->seed, 30000);
    sim->salt = unit_random(&sim->seed, 26);
    for (int32_t id = 0; id < 2; id++) {
        uint32_t gpu = trace_add_gpu(sim->trace, id);
        sim->trace->gpus.items[gpu] = (struct gpu){.id = id, .sm_count = 16, .warps_per_sm = 48};
    }
}

static void add(struct sim *sim, enum lane_kind kind, uint32_t owner, struct label label,
                struct span span, uint32_t arg)
{
    struct slice slice = {span.from_ns, span.to_ns, trace_add_label(sim->trace, &label), arg};
    assert_true(trace_add_slice(sim->trace, trace_lane(sim->trace, kind, owner), slice));
}

static void fall_asleep(struct sim *sim, uint32_t thread)
{
    const struct sim_thread *own = &sim->threads[thread];
    add(sim, LANE_CPU, thread, (struct label){.kind = SLICE_CPU},
        (struct span){own->awake_since_ns, own->now_ns}, 0);
    if (sim->has_states && !(sim->omitted & SIM_NO_STATES))
        add(sim, LANE_STATE, thread, (struct label){.kind = SLICE_RUNNING},
            (struct span){own->awake_since_ns, own->now_ns}, 0);
}

/* The thread has been where it is since the last time that this was called. */
static void take_samples(struct sim *sim, uint32_t thread)
{
    struct sim_thread *own = &sim->threads[thread];
    if (own->now_ns <= own->sampled_ns)
        return;
    int64_t more = (own->now_ns - 1 - own->sampled_ns) / SAMPLE_NS;
    struct span span = {own->sampled_ns, own->sampled_ns + (more + 1) * SAMPLE_NS};
    if (own->stack)
        add(sim, LANE_STACKS, thread, (struct label){.kind = SLICE_STACK, .stack = own->stack},
            span, (uint32_t)(more * SAMPLE_NS / US_NS));
    own->sampled_ns = span.to_ns;
}

void sim_enter(struct sim *sim, uint32_t thread, const char *function, const char *file,
               uint32_t line)
{
    struct trace *trace = sim->trace;
    take_samples(sim, thread);
    sim->threads[thread].stack = trace_add_frame(
        trace, (struct stack_frame){sim->threads[thread].stack, trace_add_text(trace, function),
                                    trace_add_text(trace, file), line,
                                    strstr(file, ".py") ? 0 : trace_add_text(trace, "/app/run")});
}

void sim_line(struct sim *sim, uint32_t thread, uint32_t line)
{
    struct stack_frame frame = *trace_frame(sim->trace, sim->threads[thread].stack);
    take_samples(sim, thread);
    frame.line = line;
    sim->threads[thread].stack = trace_add_frame(sim->trace, frame);
}

void sim_leave(struct sim *sim, uint32_t thread)
{
    take_samples(sim, thread);
    sim->threads[thread].stack = trace_frame(sim->trace, sim->threads[thread].stack)->caller;
}

/* The holders of the GIL are not simulated. */
static bool is_recorded(const struct sim *sim, enum source source)
{
    if (source == SOURCE_STATES || source == SOURCE_WAKEUPS)
        return sim->has_states && !(sim->omitted & SIM_NO_STATES);
    if (source_descriptors[source].traits & SOURCE_HAS_STACKS)
        return source != SOURCE_GIL && trace_frame_count(sim->trace) > 0;
    return source != SOURCE_CALLS || !(sim->omitted & SIM_NO_CALLS);
}

struct trace *sim_finish(struct sim *sim)
{
    struct trace *trace = sim->trace;
    trace->zero_ns = sim->zero_ns;
    trace->window = (struct span){sim->zero_ns, sim->zero_ns};
    for (uint32_t i = 0; i < SIM_MOST; i++)
        trace->window.to_ns =
            max_ns(trace->window.to_ns, max_ns(sim->threads[i].now_ns, sim->stream_free_ns[i]));
    for (uint32_t i = 0; i < trace->threads.count; i++)
        fall_asleep(sim, i);
    for (size_t i = 0; i < trace->processes.count; i++)
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            if (is_recorded(sim, source))
                trace->processes.items[i].covered[source] = trace->window;
    assert_true(trace_commit(trace));
    return trace;
}

/* Ids rise or fall, by the seed. */
static uint32_t next_id(struct sim *sim, size_t index)
{
    return sim->salt % 2 ? sim->first_id + (uint32_t)index
                         : sim->first_id + SIM_MOST - (uint32_t)index;
}

uint32_t sim_process(struct sim *sim, uint32_t flags)
{
    uint32_t id = trace_add_process(sim->trace, (int32_t)next_id(sim, sim->trace->processes.count));
    sim->trace->processes.items[id].flags = flags;
    return id;
}

uint32_t sim_thread(struct sim *sim, uint32_t process)
{
    uint32_t id =
        trace_thread(sim->trace, process, (int32_t)next_id(sim, sim->trace->threads.count));
    sim->threads[id] = (struct sim_thread){.process = process,
                                           .now_ns = sim->zero_ns,
                                           .awake_since_ns = sim->zero_ns,
                                           .sampled_ns = sim->zero_ns};
    return id;
}

uint32_t sim_stream(struct sim *sim, uint32_t process, enum stream_kind kind)
{
    uint32_t id = trace_stream(sim->trace, process, 1, next_id(sim, sim->trace->streams.count));
    sim->trace->streams.items[id].gpu = 0;
    sim->trace->streams.items[id].kind = kind;
    return id;
}

void sim_push(struct sim *sim, uint32_t thread, const char *name, int number)
{
    struct sim_thread *own = &sim->threads[thread];
    char text[100];
    snprintf(text, sizeof text, number < 0 ? "%s" : "%s %d", name + (name[0] == '='), number);
    for (char *letter = text; name[0] != '=' && *letter; letter++)
        if (*letter >= 'a' && *letter <= 'z')
            *letter = (char)('a' + ((uint32_t)(*letter - 'a') + sim->salt) % 26);
    struct label label = {.kind = SLICE_RANGE};
    uint32_t arg = names_set(sim->trace, &label, text);
    own->ranges[own->depth++] =
        (struct slice){own->now_ns, 0, trace_add_label(sim->trace, &label), arg};
    own->now_ns += 200;
}

void sim_push_nameless(struct sim *sim, uint32_t thread, const char *library)
{
    struct sim_thread *own = &sim->threads[thread];
    char name[100];
    snprintf(name, sizeof name, "(%s)", library);
    struct label label = {
        .kind = SLICE_RANGE, .name = trace_add_text(sim->trace, name), .flags = LABEL_UNNAMED};
    own->ranges[own->depth++] =
        (struct slice){own->now_ns, 0, trace_add_label(sim->trace, &label), 0};
    own->now_ns += 200;
    own->in_burst = false;
}

void sim_pop(struct sim *sim, uint32_t thread)
{
    struct sim_thread *own = &sim->threads[thread];
    struct slice range = own->ranges[--own->depth];
    range.end_ns = own->now_ns += 200;
    if (!(sim->omitted & SIM_NO_RANGES))
        trace_add_slice(sim->trace, trace_lane(sim->trace, LANE_RANGES, thread), range);
}

void sim_compute(struct sim *sim, uint32_t thread, int64_t length_us)
{
    sim->threads[thread].now_ns += jittered(sim, length_us * US_NS);
}

int64_t sim_now_ns(const struct sim *sim, uint32_t thread)
{
    return sim->threads[thread].now_ns - sim->zero_ns;
}

void sim_block_until(struct sim *sim, uint32_t thread, int64_t time_ns, enum slice_kind wait,
                     uint32_t waker)
{

    struct sim_thread *own = &sim->threads[thread];
    if (time_ns <= sim_now_ns(sim, thread))
        return;
    fall_asleep(sim, thread);
    int64_t from_ns = own->now_ns;
    own->now_ns = own->awake_since_ns =
        sim->zero_ns + time_ns +
        (sim->omitted & SIM_NO_JITTER ? 0 : unit_random(&sim->seed, WAKE_NS));
    if (sim->has_states && !(sim->omitted & SIM_NO_STATES))
        add(sim, LANE_STATE, thread, (struct label){.kind = (uint16_t)wait},
            (struct span){from_ns, own->now_ns},
            waker == NO_ID ? WAKER_INTERRUPT : (uint32_t)sim->trace->threads.items[waker].tid);
}

void sim_sleep_until(struct sim *sim, uint32_t thread, int64_t time_ns)
{
    sim_block_until(sim, thread, time_ns, SLICE_WAIT_SLEEP, NO_ID);
}

static void call(struct sim *sim, uint32_t thread, const char *name, int64_t until_ns)
{
    struct sim_thread *own = &sim->threads[thread];
    struct span span = {own->now_ns, max_ns(own->now_ns, until_ns) + jittered(sim, CALL_NS)};
    sim->correlation += sim->correlation == UINT32_MAX ? 2 : 1;
    bool launches = strcmp(name, "cudaLaunchKernel") == 0;
    bool has_stack = own->stack && (!launches || !own->in_burst ||
                                    unit_random(&sim->seed, SAMPLED_LAUNCHES) == 0);
    own->in_burst = launches;
    if (!(sim->omitted & SIM_NO_CALLS))
        add(sim, LANE_CALLS, thread,
            (struct label){.kind = SLICE_CALL,
                           .name = trace_add_text(sim->trace, name),
                           .stack = has_stack ? own->stack : 0},
            span, sim->correlation);
    own->now_ns = span.to_ns + 300;
}

static int64_t ready_ns(const struct sim *sim, uint32_t thread, uint32_t stream)
{
    const struct stream *streams = sim->trace->streams.items, *own = &streams[stream];
    int64_t time_ns = max_ns(sim->threads[thread].now_ns + LATENCY_NS, sim->stream_free_ns[stream]);
    for (size_t i = 0; i < sim->trace->streams.count; i++)
        if (streams[i].process == own->process &&
            ((own->kind == STREAM_DEFAULT && streams[i].kind == STREAM_BLOCKING) ||
             (own->kind == STREAM_BLOCKING && streams[i].kind == STREAM_DEFAULT)))
            time_ns = max_ns(time_ns, sim->stream_free_ns[i]);
    return time_ns;
}

static void run(struct sim *sim, uint32_t stream, struct label label, int64_t start_ns,
                int64_t length_ns)
{
    bool full = label.grid[0] == SIM_FULL_GRID;
    start_ns = full ? max_ns(start_ns, sim->full_until_ns) : start_ns;
    const struct stream *streams = sim->trace->streams.items;
    for (size_t i = 0; sim->switch_ns > 0 && i < sim->trace->streams.count; i++)
        if (streams[i].process != streams[stream].process)
            start_ns = max_ns(start_ns, sim->stream_free_ns[i] + sim->switch_ns);
    struct span span = {start_ns, start_ns + jittered(sim, length_ns)};
    add(sim, LANE_STREAM, stream, label, span, sim->correlation);
    sim->stream_free_ns[stream] = span.to_ns + US_NS;
    sim->full_until_ns = full ? span.to_ns : sim->full_until_ns;
}

static struct label kernel(struct sim *sim, uint32_t blocks, uint16_t flags)
{
    char name[] = {'k', (char)('a' + unit_random(&sim->seed, 3)), '\0'};
    return (struct label){.kind = SLICE_KERNEL,
                          .name = trace_add_text(sim->trace, name),
                          .grid = {blocks, 1, 1},
                          .block = {128, 1, 1},
                          .flags = flags};
}

void sim_launch(struct sim *sim, uint32_t thread, uint32_t stream, int count, int64_t length_us,
                uint32_t blocks)
{
    uint32_t flags = sim->trace->processes.items[sim->threads[thread].process].flags;
    for (int i = 0; i < count; i++) {
        int64_t start_ns = ready_ns(sim, thread, stream);
        bool blocking = flags & PROCESS_LAUNCH_BLOCKING;
        call(sim, thread, "cudaLaunchKernel", blocking ? start_ns + length_us * 1050 : 0);
        run(sim, stream, kernel(sim, blocks, 0),
            blocking ? start_ns : ready_ns(sim, thread, stream), length_us * US_NS);
    }
}

void sim_graph(struct sim *sim, uint32_t thread, uint32_t stream, uint32_t branch, int count,
               int64_t length_us)
{
    call(sim, thread, "cudaGraphLaunch", 0);
    for (int i = 0; i < count; i++) {
        int64_t start_ns = ready_ns(sim, thread, stream);
        run(sim, stream, kernel(sim, SIM_SMALL_GRID, LABEL_IN_GRAPH), start_ns, length_us * US_NS);
        run(sim, branch, kernel(sim, SIM_SMALL_GRID, LABEL_IN_GRAPH), start_ns, length_us * 900);
    }
}

void sim_copy(struct sim *sim, uint32_t thread, uint32_t stream, enum copy_direction direction,
              enum memory_kind host)
{
    int64_t start_ns = ready_ns(sim, thread, stream) + CALL_NS;
    call(sim, thread, "cudaMemcpyAsync", host == MEMORY_PAGEABLE ? start_ns + 4 * US_NS : 0);
    run(sim, stream, (struct label){.kind = SLICE_COPY, .direction = (uint16_t)direction}, start_ns,
        3 * US_NS);
}

void sim_wait(struct sim *sim, uint32_t thread, const char *name, uint32_t stream)
{
    int64_t until_ns = 0;
    for (uint32_t i = 0; i < sim->trace->streams.count; i++)
        if (stream == NO_ID ? sim->trace->streams.items[i].process == sim->threads[thread].process
                            : i == stream)
            until_ns = max_ns(until_ns, sim->stream_free_ns[i]);
    call(sim, thread, name, until_ns);
}

static void add_fact(struct sim *sim, uint32_t thread, enum slice_kind kind, uint32_t stream,
                     uint32_t event)
{
    unsigned hidden_by =
        SIM_NO_CALLS | SIM_NO_FACTS | (kind == SLICE_SYNC_RECORD ? SIM_NO_RECORDS : 0);
    int64_t now_ns = sim->threads[thread].now_ns;
    if (!(sim->omitted & hidden_by))
        add(sim, LANE_SYNCS, sim->threads[thread].process,
            (struct label){
                .kind = (uint16_t)kind, .stream = stream + 1, .event = next_id(sim, event)},
            (struct span){now_ns, now_ns}, sim->correlation);
}

void sim_order(struct sim *sim, uint32_t thread, uint32_t stream, uint32_t waiter, uint32_t event)
{
    call(sim, thread, "cudaEventRecord", 0);
    add_fact(sim, thread, SLICE_SYNC_RECORD, stream, event);
    call(sim, thread, "cudaStreamWaitEvent", 0);
    add_fact(sim, thread, SLICE_SYNC_WAIT, waiter, event);
    sim->stream_free_ns[waiter] = max_ns(sim->stream_free_ns[waiter], sim->stream_free_ns[stream]);
}
