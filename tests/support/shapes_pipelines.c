/* Shapes after the habits of frameworks: eager PyTorch, pools, schedulers, several processes. Each
 * function plays one frame. */
#include "tests/support/shapes_parts.h"
#include "tests/support/unit.h"

static int64_t now_ns(const struct cast *c, int thread)
{
    return sim_now_ns(c->sim, c->threads[thread]);
}

static void follow(struct cast *c, int thread, int64_t time_ns)
{
    sim_sleep_until(c->sim, c->threads[thread], time_ns);
}

/* Two threads launch tiny kernels as fast as an interpreter can, now and then with a pause. */
static void eager_bursts(struct cast *c, int first_count, int second_count)
{
    int left[] = {first_count, second_count};
    for (int i = 0; i < 2; i++)
        sim_push(c->sim, c->threads[i], names[i], -1);
    while (left[0] + left[1] > 0) {
        int i = left[0] == 0 || (left[1] > 0 && now_ns(c, 1) < now_ns(c, 0));
        sim_launch(c->sim, c->threads[i], c->streams[i], 1, 2 + unit_random(&c->sim->seed, 6),
                   SIM_SMALL_GRID);
        sim_compute(c->sim, c->threads[i],
                    unit_random(&c->sim->seed, 40)
                        ? c->kernel_us / 10 + unit_random(&c->sim->seed, 40)
                        : 300);
        if (--left[i] > 0)
            continue;
        sim_pop(c->sim, c->threads[i]);
        sim_copy(c->sim, c->threads[i], c->streams[i], COPY_DEVICE_TO_HOST, MEMORY_PAGEABLE);
        sim_wait(c->sim, c->threads[i], STREAM_SYNC, c->streams[i]);
    }
}

static void eager_cameras(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        follow(c, i, c->frame * FRAME_NS + i * c->phase_ns);
    eager_bursts(c, 200, 130);
}

static void take_turns_in_processes(struct cast *c)
{
    move_to_own_process(c, 1);
    c->sim->switch_ns = 35 * US_NS;
}

static void eager_workers(struct cast *c)
{
    take_turns_in_processes(c);
    eager_cameras(c);
}

static void eager_threads_flat_out(struct cast *c)
{
    eager_bursts(c, 100, 100);
}

static void eager_workers_flat_out(struct cast *c)
{
    c->sim->trace->processes.items[c->process].flags |= PROCESS_PYTORCH;
    take_turns_in_processes(c);
    eager_bursts(c, 100, 100);
}

static void workers_with_short_kernels(struct cast *c)
{
    take_turns_in_processes(c);
    for (int i = 0; i < 2; i++)
        model(c, i, i, c->streams[i], STREAM_SYNC);
}

static void three_processes(struct cast *c)
{
    for (int i = 1; i < 3; i++)
        move_to_own_process(c, i);
    for (int i = 0; i < 3; i++)
        model(c, i, i, c->streams[i], STREAM_SYNC);
}

static void three_processes_under_mps(struct cast *c)
{
    c->sim->trace->processes.items[c->process].flags |= PROCESS_MPS;
    three_processes(c);
}

static void full_grids_on_two_threads(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        sim_push(c->sim, c->threads[i], names[i], -1);
        sim_launch(c->sim, c->threads[i], c->streams[i], 4, c->kernel_us, SIM_FULL_GRID);
        sim_wait(c->sim, c->threads[i], STREAM_SYNC, c->streams[i]);
        sim_pop(c->sim, c->threads[i]);
    }
}

static void full_grids_under_mps(struct cast *c)
{
    c->sim->trace->processes.items[c->process].flags |= PROCESS_MPS;
    move_to_own_process(c, 1);
    full_grids_on_two_threads(c);
}

static void make_streams_blocking(struct cast *c)
{
    for (size_t i = 0; i < COUNT_OF(c->streams); i++)
        c->sim->trace->streams.items[c->streams[i]].kind = STREAM_BLOCKING;
}

static void per_thread_default_streams(struct cast *c)
{
    make_streams_blocking(c);
    for (int i = 0; i < 3; i++)
        model(c, i, i, c->streams[i], STREAM_SYNC);
}

/* Each thread's plain cudaMemcpy lies between its own kernels and the other's. */
static void plain_copies_on_two_threads(struct cast *c)
{
    make_streams_blocking(c);
    for (int i = 0; i < 2; i++) {
        sim_push(c->sim, c->threads[i], names[i], -1);
        launch(c, i, c->streams[i], 4);
        sim_copy(c->sim, c->threads[i], c->default_stream, COPY_DEVICE_TO_HOST, MEMORY_PAGEABLE);
        sim_pop(c->sim, c->threads[i]);
    }
}

static void plain_copies_on_one_thread(struct cast *c)
{
    c->threads[1] = c->threads[0];
    plain_copies_on_two_threads(c);
}

/* Each model keeps its stream, and any of four threads may run it. */
static void pool(struct cast *c, bool in_turn, const char *const ranges[2])
{
    int first = (int)unit_random(&c->sim->seed, 4);
    int64_t start_ns = 0;
    for (int i = 0; i < 4; i++)
        start_ns = max_ns(start_ns, now_ns(c, i));
    for (int i = 0; i < 2; i++) {
        int thread = (first + i) % 4;
        follow(c, thread, start_ns);
        sim_push(c->sim, c->threads[thread], ranges[i], -1);
        launch(c, thread, c->streams[i], 4);
        sim_wait(c->sim, c->threads[thread], STREAM_SYNC, c->streams[i]);
        sim_pop(c->sim, c->threads[thread]);
        start_ns = in_turn ? now_ns(c, thread) : start_ns;
    }
}

static const char *const operators[] = {"=tick codelet: left", "=tick codelet: right"};
static const char *const enqueues[] = {"=ExecutionContext::enqueue", "=ExecutionContext::enqueue"};

static void pool_together(struct cast *c)
{
    pool(c, false, names);
}

static void pool_in_turn(struct cast *c)
{
    pool(c, true, names);
}

static void tensorrt_on_a_pool(struct cast *c)
{
    pool(c, false, enqueues);
}

static void scheduler_with_workers(struct cast *c)
{
    pool(c, false, operators);
}

static void scheduler_with_a_chain(struct cast *c)
{
    pool(c, true, operators);
}

/* The streams are the threads' own, so each model visits them all. */
static void pool_with_per_thread_streams(struct cast *c)
{
    make_streams_blocking(c);
    int64_t start_ns = 0;
    for (int i = 0; i < 4; i++)
        start_ns = max_ns(start_ns, now_ns(c, i));
    for (int i = 0; i < 2; i++) {
        int thread = (c->frame + i) % 4;
        follow(c, thread, start_ns);
        model(c, i, thread, c->streams[thread], STREAM_SYNC);
    }
}

static void greedy_scheduler(struct cast *c)
{
    await_camera(c, 0);
    sim_push(c->sim, c->threads[0], "=tick codelet: converter", -1);
    sim_launch(c->sim, c->threads[0], c->default_stream, 1, 8, SIM_SMALL_GRID);
    sim_pop(c->sim, c->threads[0]);
    sim_push(c->sim, c->threads[0], "=tick codelet: inference", -1);
    for (int i = 0; i < 2; i++) {
        sim_push(c->sim, c->threads[0], enqueues[i], -1);
        launch(c, 0, c->streams[i], 6);
        sim_pop(c->sim, c->threads[0]);
        sim_wait(c->sim, c->threads[0], "cudaEventSynchronize", c->streams[i]);
    }
    sim_pop(c->sim, c->threads[0]);
}

static void helpers_on_two_threads(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        uint32_t thread = c->threads[i], own = c->streams[i], helper = c->streams[2 + i];
        sim_push(c->sim, thread, names[i], -1);
        launch(c, i, own, 1);
        sim_order(c->sim, thread, own, helper, 2 * (uint32_t)i);
        launch(c, i, helper, 2);
        launch(c, i, own, 2);
        sim_order(c->sim, thread, helper, own, 2 * (uint32_t)i + 1);
        launch(c, i, own, 1);
        sim_wait(c->sim, thread, STREAM_SYNC, own);
        sim_pop(c->sim, thread);
    }
}

static void polls_between_models(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        model(c, i, 0, c->streams[i], NULL);
        while (c->sim->threads[c->threads[0]].now_ns < c->sim->stream_free_ns[c->streams[i]]) {
            sim_compute(c->sim, c->threads[0], 50);
            sim_wait(c->sim, c->threads[0], "cudaStreamQuery", c->streams[5]);
        }
    }
}

static void copies_in_streams_of_their_own(struct cast *c)
{
    uint32_t thread = c->threads[0];
    sim_copy(c->sim, thread, c->streams[1], COPY_HOST_TO_DEVICE, MEMORY_PINNED);
    sim_order(c->sim, thread, c->streams[1], c->streams[0], 0);
    model(c, 0, 0, c->streams[0], NULL);
    sim_order(c->sim, thread, c->streams[0], c->streams[2], 1);
    sim_copy(c->sim, thread, c->streams[2], COPY_DEVICE_TO_HOST, MEMORY_PINNED);
    sim_wait(c->sim, thread, STREAM_SYNC, c->streams[2]);
}

/* The second model works on the first's last frame. */
static void double_buffered(struct cast *c)
{
    sim_order(c->sim, c->threads[0], c->streams[0], c->streams[1], 0);
    for (int i = 0; i < 2; i++)
        model(c, i, 0, c->streams[i], NULL);
    sim_wait(c->sim, c->threads[0], STREAM_SYNC, c->streams[1]);
}

static void three_in_a_chain_of_events(struct cast *c)
{
    for (uint32_t i = 0; i < 3; i++) {
        model(c, (int)i, 0, c->streams[i], NULL);
        sim_order(c->sim, c->threads[0], c->streams[i], c->streams[(i + 1) % 3], i);
    }
    if (c->sim->salt % 2)
        sim_wait(c->sim, c->threads[0], DEVICE_SYNC, NO_ID);
}

/* The host is done long before the GPU. */
static void events_queued_far_ahead(struct cast *c)
{
    for (uint32_t i = 0; i < 2; i++) {
        sim_push(c->sim, c->threads[0], names[i], -1);
        sim_launch(c->sim, c->threads[0], c->streams[i], 4, 20 * c->kernel_us, SIM_SMALL_GRID);
        sim_pop(c->sim, c->threads[0]);
        sim_order(c->sim, c->threads[0], c->streams[i], c->streams[1 - i], i);
    }
}

static void three_threads_one_lock(struct cast *c)
{
    for (int i = 0; i < 3; i++) {
        follow(c, i, now_ns(c, (i + 2) % 3));
        model(c, i, i, c->streams[i], STREAM_SYNC);
    }
}

static void three_threads_one_stream(struct cast *c)
{
    for (int i = 0; i < 3; i++)
        model(c, i, i, c->streams[0], STREAM_SYNC);
}

static void three_light_cameras(struct cast *c)
{
    for (int i = 0; i < 3; i++) {
        follow(c, i, c->frame * FRAME_NS + i * 9 * MS_NS);
        model(c, i, i, c->streams[i], STREAM_SYNC);
    }
}

/* A mutex that is not fair: each thread keeps it for ten frames. */
static void unfair_lock(struct cast *c)
{
    for (int turn = 0; turn < 2; turn++) {
        int i = c->frame / 5 % 2;
        follow(c, i, now_ns(c, 1 - i));
        model(c, i, i, c->streams[i], STREAM_SYNC);
    }
}

/* Each warms up alone, outside any range, for longer than they then run together. */
static void warm_up_in_the_same_streams(struct cast *c)
{
    for (int i = 0; c->frame == 0 && i < 2; i++) {
        launch(c, 0, c->streams[i], 150);
        sim_wait(c->sim, c->threads[0], DEVICE_SYNC, NO_ID);
    }
    for (int i = 0; i < 2; i++)
        model(c, i, 0, c->streams[i], i ? DEVICE_SYNC : NULL);
}

static void large_then_small(struct cast *c)
{
    sim_push(c->sim, c->threads[0], names[0], -1);
    launch(c, 0, c->streams[0], 40);
    sim_wait(c->sim, c->threads[0], STREAM_SYNC, c->streams[0]);
    sim_pop(c->sim, c->threads[0]);
    model(c, 1, 0, c->streams[1], STREAM_SYNC);
}

static void second_model_on_some_frames(struct cast *c)
{
    await_camera(c, 0);
    model(c, 0, 0, c->streams[0], STREAM_SYNC);
    if (c->frame % 3 == 0)
        model(c, 1, 0, c->streams[1], STREAM_SYNC);
}

/* The wait comes before each launch, outside the ranges. */
static void waits_before_each_model(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        sim_wait(c->sim, c->threads[0], DEVICE_SYNC, NO_ID);
        sim_compute(c->sim, c->threads[0], 150);
        model(c, i, 0, c->streams[i], NULL);
    }
}

static void graphs_in_one_stream(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        sim_push(c->sim, c->threads[0], names[i], -1);
        sim_graph(c->sim, c->threads[0], c->streams[0], c->streams[2], 6, c->kernel_us);
        sim_pop(c->sim, c->threads[0]);
    }
    sim_wait(c->sim, c->threads[0], STREAM_SYNC, c->streams[0]);
}

static const struct shape pipelines[] = {
    SHAPE(three_processes_under_mps, PARALLEL, CAUSES, 3, ALL),
    SHAPE(per_thread_default_streams, PARALLEL, CAUSES, 3, ALL),
    SHAPE(pool_together, PARALLEL, CAUSES, 2, ALL),
    SHAPE(tensorrt_on_a_pool, PARALLEL, CAUSES, 2, ALL),
    SHAPE(scheduler_with_workers, PARALLEL, CAUSES, 2, ALL),
    SHAPE(pool_with_per_thread_streams, PARALLEL, CAUSES, 2, EVENTS),
    SHAPE(helpers_on_two_threads, PARALLEL, CAUSES, 2, NAMES | SIM_NO_RECORDS),
    SHAPE(double_buffered, PARALLEL, CAUSES, 2, ALL),
    SHAPE(warm_up_in_the_same_streams, PARALLEL, CAUSES, 2, EVENTS),
    SHAPE(three_light_cameras, UNCONTENDED, CAUSE_STARVED, 3, NAMES),
    SHAPE(eager_cameras, UNCONTENDED, CAUSE_LAUNCH_BOUND, 2, NAMES),
    SHAPE(eager_workers, UNCONTENDED, CAUSE_TIME_SLICING, 2, NAMES),
    SHAPE(eager_workers_flat_out, TIME_SLICED, CAUSE_TIME_SLICING, 2, NAMES),
    SHAPE(workers_with_short_kernels, TIME_SLICED, CAUSE_TIME_SLICING, 2, ALL),
    SHAPE(three_processes, TIME_SLICED, CAUSE_TIME_SLICING, 3, ALL),
    SHAPE(eager_threads_flat_out, UNCONTENDED, CAUSE_LAUNCH_BOUND, 2, NAMES),
    SHAPE(full_grids_on_two_threads, SERIAL, CAUSE_GPU_FULL, 2, NAMES),
    SHAPE(full_grids_under_mps, SERIAL, CAUSE_GPU_FULL, 2, NAMES),
    SHAPE(plain_copies_on_two_threads, SERIAL, CAUSE_DEFAULT_STREAM, 2, NAMES | EVENTS),
    SHAPE(plain_copies_on_one_thread, SERIAL, CAUSE_BLOCKING_COPY, 2, NAMES | EVENTS),
    SHAPE(pool_in_turn, SERIAL, CAUSE_HOST_SERIAL, 2, NAMES),
    SHAPE(scheduler_with_a_chain, SERIAL, CAUSE_HOST_SERIAL, 2, NAMES),
    SHAPE(greedy_scheduler, UNCONTENDED, CAUSE_HOST_SYNC, 2, NAMES | EVENTS),
    SHAPE(polls_between_models, SERIAL, CAUSE_HOST_SYNC, 2, NAMES),
    SHAPE(three_in_a_chain_of_events, SERIAL, CAUSE_EVENT_WAIT, 3, NAMES | EVENTS),
    SHAPE(events_queued_far_ahead, SERIAL, CAUSE_EVENT_WAIT, 2, NAMES | EVENTS),
    SHAPE(three_threads_one_lock, SERIAL, CAUSE_HOST_SERIAL, 3, NAMES),
    SHAPE(three_threads_one_stream, SERIAL, CAUSE_SHARED_STREAM, 3, NAMES),
    SHAPE(unfair_lock, SERIAL, CAUSE_HOST_SERIAL, 2, NAMES),
    SHAPE(large_then_small, SERIAL, CAUSE_HOST_SYNC, 2, NAMES),
    SHAPE(second_model_on_some_frames, UNCONTENDED, CAUSE_HOST_SYNC, 2, NAMES),
    SHAPE(waits_before_each_model, SERIAL, CAUSE_HOST_SYNC, 2, NAMES),
    SHAPE(graphs_in_one_stream, SERIAL, CAUSE_SHARED_STREAM, 2, EVENTS),
    SHAPE(copies_in_streams_of_their_own, SINGLE, CAUSES, 1, ALL),
};

const struct shape *shapes_pipeline(size_t index)
{
    return index < COUNT_OF(pipelines) ? &pipelines[index] : NULL;
}
