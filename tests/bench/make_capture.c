/* Writes a large synthetic capture the way the recorder does, an append for every 200 ms, and
 * prints the events that it wrote and the seconds spent in the store.
 *
 *   make_capture OUT EVENTS [PROCESSES THREADS STREAMS [STACKS]]
 *
 * Each thread runs frames of one model: two nested ranges, 8 launches, their kernels and a wait.
 * With 0 streams there are ranges only. With more streams than threads, each frame takes the next
 * of its thread's streams. All threads together make a million events a second.
 * With STACKS, threads have states, the GIL and samples of that many stacks, in place of ranges. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "model/base/clock.h"
#include "model/formats/capture/store.h"
#include "model/naming/names.h"

#define ZERO_NS (INT64_C(500000) * SECOND_NS)
#define APPEND_NS (200 * MS_NS)

enum {
    LAUNCHES = 8,
    MODELS = 2
};

struct pipeline {
    struct trace *trace;
    uint32_t frame, models[MODELS], kernels[LAUNCHES], launch, wait, running;
    uint32_t correlation;
    uint32_t kinds[SLICE_KINDS];
    ARRAY(uint32_t) stacks;
    uint64_t events;
};

static uint32_t named(struct trace *trace, struct label label, const char *name)
{
    if (label.kind == SLICE_RANGE)
        names_set(trace, &label, name);
    else
        label.name = trace_add_text(trace, name);
    return trace_add_label(trace, &label);
}

static void add_labels(struct pipeline *pipeline)
{
    struct trace *trace = pipeline->trace;
    pipeline->frame = named(trace, (struct label){.kind = SLICE_RANGE}, "frame 1");
    pipeline->models[0] = named(trace, (struct label){.kind = SLICE_RANGE}, "detector");
    pipeline->models[1] = named(trace, (struct label){.kind = SLICE_RANGE}, "classifier");
    pipeline->launch = named(trace, (struct label){.kind = SLICE_CALL}, "cudaLaunchKernel");
    pipeline->wait = named(trace, (struct label){.kind = SLICE_CALL}, "cudaStreamSynchronize");
    pipeline->running = named(trace, (struct label){.kind = SLICE_CPU}, "");
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        char name[48];
        snprintf(name, sizeof name, "void layer%u<float>(float*)", i);
        struct label kernel = {.kind = SLICE_KERNEL, .grid = {i + 1, 1, 1}, .block = {128, 1, 1}};
        pipeline->kernels[i] = named(trace, kernel, name);
    }
}

/* Each is a dozen frames of a library between and under four of the program's. */
static bool add_stacks(struct pipeline *pipeline, uint32_t count)
{
    struct trace *trace = pipeline->trace;
    uint32_t files[] = {trace_add_text(trace, "/srv/app.py"),
                        trace_add_text(trace, "/usr/lib/python3/dist-packages/torch/module.py")};
    for (enum slice_kind kind = SLICE_GIL; count > 0 && kind <= SLICE_WAIT_OTHER; kind++)
        pipeline->kinds[kind] = named(trace, (struct label){.kind = (uint16_t)kind}, "");
    for (uint32_t i = 0; i < count; i++) {
        struct label label = {.kind = SLICE_STACK};
        for (uint32_t depth = 0; depth < 16; depth++) {
            char name[32];
            uint32_t variant = i % (1U << depth);
            snprintf(name, sizeof name, "step%u_%u", depth, variant % 5);
            label.stack = trace_add_frame(
                trace, (struct stack_frame){label.stack, trace_add_text(trace, name),
                                            files[depth % 4 != 0], 1 + variant, 0});
        }
        if (!ARRAY_PUSH(pipeline->stacks, named(trace, label, "")))
            return false;
    }
    return true;
}

static void add_owners(struct trace *trace, uint32_t processes, uint32_t threads, uint32_t streams)
{
    char name[32];
    for (uint32_t i = 0; i < processes; i++) {
        trace_add_process(trace, (int32_t)(1000 + i));
        snprintf(name, sizeof name, "worker%u", i);
        trace->processes.items[i].name = trace_add_text(trace, name);
    }
    for (uint32_t i = 0; i < threads; i++) {
        trace_thread(trace, i % processes, (int32_t)(1000 + i));
        snprintf(name, sizeof name, "thread%u", i);
        trace->threads.items[i].name = trace_add_text(trace, name);
    }
    for (uint32_t i = 0; i < streams; i++) {
        if (i == 0)
            trace_add_gpu(trace, 0);
        trace_stream(trace, i % processes, 1, 13 + i);
        trace->streams.items[i].gpu = 0;
        trace->streams.items[i].kind = STREAM_NON_BLOCKING;
    }
}

static void add(struct pipeline *pipeline, enum lane_kind kind, uint32_t owner, struct slice slice)
{
    pipeline->events +=
        trace_add_slice(pipeline->trace, trace_lane(pipeline->trace, kind, owner), slice);
}

static void add_sampled(struct pipeline *pipeline, uint32_t thread, uint32_t frame, int64_t at_ns,
                        int64_t tick_ns)
{
    static const enum slice_kind states[] = {SLICE_RUNNING, SLICE_WAIT_LOCK, SLICE_RUNNING,
                                             SLICE_WAIT_GIL, SLICE_WAIT_CORE};
    uint32_t waker = 1000 + (thread + 1) % (uint32_t)pipeline->trace->threads.count;
    for (uint32_t i = 0; i < COUNT_OF(states); i++) {
        struct slice slice = {at_ns + tick_ns * 20 * i, at_ns + tick_ns * 20 * (i + 1),
                              pipeline->kinds[states[i]], i % 2 ? waker : 0};
        add(pipeline, LANE_STATE, thread, slice);
        slice.arg = 0;
        slice.label = pipeline->kinds[SLICE_GIL];
        if (i == 0)
            add(pipeline, LANE_GIL, thread, slice);
        slice.label =
            pipeline->stacks.items[(frame * 7919 + thread + i * i) % pipeline->stacks.count];
        add(pipeline, LANE_STACKS, thread, slice);
    }
}

/* A frame is 100 ticks long. Threads beyond the number of streams launch nothing. */
static void add_frame(struct pipeline *pipeline, uint32_t thread, uint32_t frame, int64_t tick_ns)
{
    int64_t at = ZERO_NS + (frame * INT64_C(100) + thread % 10) * tick_ns;
    size_t threads = pipeline->trace->threads.count, streams = pipeline->trace->streams.count;
    if (thread < streams) {
        uint32_t stream =
            streams > threads ? (uint32_t)((thread + frame * threads) % streams) : thread;
        for (int64_t i = 0; i < LAUNCHES; i++) {
            uint32_t id = ++pipeline->correlation;
            int64_t call = at + (2 + 2 * i) * tick_ns, run = at + (4 + 9 * i) * tick_ns;
            add(pipeline, LANE_CALLS, thread,
                (struct slice){call, call + tick_ns, pipeline->launch, id});
            add(pipeline, LANE_STREAM, stream,
                (struct slice){run, run + 8 * tick_ns + id % tick_ns, pipeline->kernels[i], id});
        }
        add(pipeline, LANE_CALLS, thread,
            (struct slice){at + 19 * tick_ns, at + 78 * tick_ns, pipeline->wait,
                           ++pipeline->correlation});
        add(pipeline, LANE_CPU, thread,
            (struct slice){at, at + 20 * tick_ns, pipeline->running, 0});
    }
    if (pipeline->stacks.count > 0) {
        add_sampled(pipeline, thread, frame, at, tick_ns);
        return;
    }
    add(pipeline, LANE_RANGES, thread,
        (struct slice){at + tick_ns, at + 79 * tick_ns, pipeline->models[thread % MODELS], 0});
    add(pipeline, LANE_RANGES, thread,
        (struct slice){at, at + 80 * tick_ns, pipeline->frame, frame});
}

static void cover(struct trace *trace, int64_t to_ns)
{
    trace->window = (struct span){ZERO_NS, to_ns};
    for (size_t i = 0; i < trace->processes.count; i++)
        for (size_t source = 0; source < SOURCE_COUNT; source++)
            trace->processes.items[i].covered[source] = trace->window;
}

static bool record(struct pipeline *pipeline, struct store *store, uint64_t events,
                   struct error *error)
{
    struct trace *trace = pipeline->trace;
    int64_t threads = (int64_t)trace->threads.count, streams = (int64_t)trace->streams.count;
    int64_t frame_ns = (threads * 2 + min_ns(threads, streams) * (2 * LAUNCHES + 2)) * US_NS;
    int64_t due_ns = APPEND_NS, spent_ns = 0;
    for (uint32_t frame = 0; pipeline->events < events; frame++) {
        for (uint32_t thread = 0; thread < trace->threads.count; thread++)
            add_frame(pipeline, thread, frame, frame_ns / 100);
        int64_t done_ns = (frame + 1) * frame_ns;
        bool last = pipeline->events >= events;
        if (done_ns < due_ns && !last)
            continue;
        due_ns += APPEND_NS;
        cover(trace, ZERO_NS + done_ns);
        int64_t began_ns = clock_now_ns();
        if (!(last ? store_finish : store_append)(store, trace, error))
            return false;
        spent_ns += clock_now_ns() - began_ns;
    }
    fprintf(stderr, "%" PRIu64 " events %.3f s\n", pipeline->events, (double)spent_ns / SECOND_NS);
    return true;
}

int main(int count, char **arguments)
{
    uint32_t shape[] = {1, 2, 2, 0};
    for (int i = 3; i < count && i < 7; i++)
        shape[i - 3] = (uint32_t)strtoul(arguments[i], NULL, 10);
    if (count < 3 || shape[0] == 0 || shape[1] < shape[0] ||
        (shape[2] > shape[1] && (shape[2] % shape[1] || shape[1] % shape[0]))) {
        fputs("usage: make_capture OUT EVENTS [PROCESSES THREADS STREAMS [STACKS]]\n", stderr);
        return 2;
    }
    struct error error = {"out of memory"};
    struct pipeline pipeline = {.trace = trace_open()};
    pipeline.trace->zero_ns = ZERO_NS;
    add_labels(&pipeline);
    add_owners(pipeline.trace, shape[0], shape[1], shape[2]);
    struct store *store = store_open(arguments[1], true, &error);
    bool ok = store && add_stacks(&pipeline, shape[3]) &&
              record(&pipeline, store, (uint64_t)strtod(arguments[2], NULL), &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.text);
    store_close(store);
    trace_close(pipeline.trace);
    free(pipeline.stacks.items);
    return !ok;
}
