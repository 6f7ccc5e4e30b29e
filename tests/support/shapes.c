/* Each function plays one frame. */
#include "tests/support/shapes.h"

#include <string.h>

#include "tests/support/shapes_parts.h"
#include "tests/support/unit.h"

static void own_threads(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        model(c, i, i, c->streams[i], STREAM_SYNC);
}

static void same_range_on_two_threads(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        model(c, 0, i, c->streams[i], STREAM_SYNC);
}

static void two_threads_one_stream(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        model(c, i, i, c->default_stream, STREAM_SYNC);
}

static void paced_threads_one_stream(struct cast *c)
{
    await_camera(c, 0);
    await_camera(c, 1);
    two_threads_one_stream(c);
}

static void launch_bound_threads_one_stream(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        sim_push(c->sim, c->threads[i], names[i], -1);
    for (int i = 0; i < 80; i++) {
        int thread = sim_now_ns(c->sim, c->threads[1]) < sim_now_ns(c->sim, c->threads[0]);
        sim_compute(c->sim, c->threads[thread], 20 + unit_random(&c->sim->seed, 20));
        sim_launch(c->sim, c->threads[thread], c->default_stream, 1, 5, SIM_SMALL_GRID);
    }
    for (int i = 0; i < 2; i++) {
        sim_pop(c->sim, c->threads[i]);
        sim_wait(c->sim, c->threads[i], STREAM_SYNC, c->default_stream);
    }
}

static void one_thread_one_stream(struct cast *c)
{
    sim_push(c->sim, c->threads[0], "frame", c->frame);
    model(c, 0, 0, c->default_stream, NULL);
    model(c, 1, 0, c->default_stream, STREAM_SYNC);
    sim_pop(c->sim, c->threads[0]);
}

static void item(struct cast *c, int index, uint32_t stream, enum memory_kind memory)
{
    sim_push(c->sim, c->threads[0], names[index], -1);
    launch(c, 0, stream, 8);
    sim_copy(c->sim, c->threads[0], stream, COPY_DEVICE_TO_HOST, memory);
    sim_wait(c->sim, c->threads[0], STREAM_SYNC, stream);
    sim_pop(c->sim, c->threads[0]);
    sim_compute(c->sim, c->threads[0], 60);
}

static void item_on_default_stream(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        item(c, i, c->default_stream, MEMORY_PAGEABLE);
}

static void pinned_item_on_default_stream(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        item(c, i, c->default_stream, MEMORY_PINNED);
}

static void item_on_own_streams(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        item(c, i, c->streams[i], MEMORY_PAGEABLE);
}

static void paced_syncs_with_cpu_work(struct cast *c)
{
    await_camera(c, 0);
    sim_push(c->sim, c->threads[0], "frame", c->frame);
    model(c, 0, 0, c->streams[0], DEVICE_SYNC);
    sim_compute(c->sim, c->threads[0], 3000);
    model(c, 1, 0, c->streams[1], DEVICE_SYNC);
    sim_pop(c->sim, c->threads[0]);
}

static void paced_with_one_wait_only(struct cast *c)
{
    await_camera(c, 0);
    model(c, 0, 0, c->streams[0], "cudaFree");
    model(c, 1, 0, c->streams[1], NULL);
}

static void counters_left_in_names(struct cast *c)
{
    char name[] = {'t', 'i', 'l', 'e', (char)('0' + c->frame / 10), (char)('0' + c->frame % 10),
                   'x', '\0'};
    sim_push(c->sim, c->threads[0], name, -1);
    for (int i = 0; i < 2; i++)
        model(c, i, 0, c->streams[i], DEVICE_SYNC);
    sim_pop(c->sim, c->threads[0]);
}

static void launch_both_then_wait(struct cast *c)
{
    sim_push(c->sim, c->threads[0], "step", -1);
    model(c, 0, 0, c->streams[0], NULL);
    model(c, 1, 0, c->streams[1], DEVICE_SYNC);
    sim_pop(c->sim, c->threads[0]);
}

static void small_hides_behind_large(struct cast *c)
{
    sim_push(c->sim, c->threads[0], names[0], -1);
    launch(c, 0, c->streams[0], 60);
    sim_pop(c->sim, c->threads[0]);
    model(c, 1, 0, c->streams[1], DEVICE_SYNC);
}

static void half_overlapped(struct cast *c)
{
    model(c, 0, 0, c->streams[0], NULL);
    sim_compute(c->sim, c->threads[0], 2 * c->kernel_us);
    model(c, 1, 0, c->streams[1], DEVICE_SYNC);
    sim_sleep_until(c->sim, c->threads[0], (c->frame + 1) * FRAME_NS);
}

static void fork_from_an_empty_stream(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        sim_order(c->sim, c->threads[0], c->default_stream, c->streams[i], 0);
    for (int i = 0; i < 2; i++)
        model(c, i, 0, c->streams[i], NULL);
    for (int i = 0; i < 2; i++)
        sim_order(c->sim, c->threads[0], c->streams[i], c->default_stream, 1);
    sim_wait(c->sim, c->threads[0], STREAM_SYNC, c->default_stream);
}

static void two_graphs(struct cast *c, const char *wait)
{
    for (int i = 0; i < 2; i++) {
        sim_push(c->sim, c->threads[0], names[i], -1);
        sim_graph(c->sim, c->threads[0], c->streams[i], c->streams[wait ? 2 : 2 + i], 6,
                  c->kernel_us);
        if (wait || i == 1)
            sim_wait(c->sim, c->threads[0], DEVICE_SYNC, NO_ID);
        sim_pop(c->sim, c->threads[0]);
    }
}

static void graphs_together(struct cast *c)
{
    two_graphs(c, NULL);
}

static void graphs_in_turn(struct cast *c)
{
    two_graphs(c, DEVICE_SYNC);
}

static void with_helper(struct cast *c, int index, const char *inner, int64_t helper_us)
{
    uint32_t thread = c->threads[0], own = c->streams[index], helper = c->streams[2 + index];
    sim_push(c->sim, thread, inner ? inner : names[index], -1);
    for (int branch = 0; branch < 2; branch++) {
        launch(c, 0, own, 1);
        sim_order(c->sim, thread, own, helper, 0);
        sim_launch(c->sim, thread, helper, 2, helper_us, SIM_SMALL_GRID);
        launch(c, 0, own, 2);
        sim_order(c->sim, thread, helper, own, 1);
    }
    launch(c, 0, own, 1);
    sim_pop(c->sim, thread);
    sim_wait(c->sim, thread, STREAM_SYNC, own);
}

static void serial_with_helpers(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        with_helper(c, i, NULL, c->kernel_us);
}

static void tensorrt_with_helpers(struct cast *c)
{
    for (int i = 0; i < 2; i++)
        with_helper(c, i, "=ExecutionContext::enqueue", c->kernel_us);
}

static void one_with_a_large_helper(struct cast *c)
{
    with_helper(c, 0, NULL, c->kernel_us);
}

static void one_with_a_tiny_helper(struct cast *c)
{
    with_helper(c, 0, NULL, 2);
}

static void one_with_two_branches(struct cast *c)
{
    launch(c, 0, c->streams[0], 2);
    for (int i = 1; i < 3; i++)
        sim_order(c->sim, c->threads[0], c->streams[0], c->streams[i], 0);
    for (int i = 1; i < 3; i++)
        launch(c, 0, c->streams[i], 2);
    for (int i = 1; i < 3; i++)
        sim_order(c->sim, c->threads[0], c->streams[i], c->streams[0], 1);
    launch(c, 0, c->streams[0], 2);
    sim_wait(c->sim, c->threads[0], STREAM_SYNC, c->streams[0]);
}

static void three_stages(struct cast *c, int thread)
{
    uint32_t id = c->threads[thread], stream = c->streams[thread];
    sim_push(c->sim, id, "preprocess", -1);
    sim_copy(c->sim, id, stream, COPY_HOST_TO_DEVICE, MEMORY_PINNED);
    launch(c, thread, stream, 3);
    sim_pop(c->sim, id);
    sim_push(c->sim, id, "infer", -1);
    launch(c, thread, stream, 12);
    sim_pop(c->sim, id);
    sim_push(c->sim, id, "postprocess", -1);
    launch(c, thread, stream, 1);
    sim_copy(c->sim, id, stream, COPY_DEVICE_TO_HOST, MEMORY_PAGEABLE);
    sim_pop(c->sim, id);
}

static void one_model_in_stages(struct cast *c)
{
    three_stages(c, 0);
}

static void two_cameras_in_stages(struct cast *c)
{
    three_stages(c, 0);
    three_stages(c, 1);
}

static void layers(struct cast *c, int thread)
{
    static const char *const parts[] = {"stem", "one", "two", "three", "four", "head"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        sim_push(c->sim, c->threads[thread], parts[i], -1);
        launch(c, thread, c->streams[thread], 2);
        sim_pop(c->sim, c->threads[thread]);
    }
    sim_wait(c->sim, c->threads[thread], STREAM_SYNC, c->streams[thread]);
}

static void one_model_in_layers(struct cast *c)
{
    layers(c, 0);
}

static void two_models_in_layers(struct cast *c)
{
    layers(c, 0);
    layers(c, 1);
}

static void operator_on_a_pool(struct cast *c)
{
    int thread = c->frame % 3;
    sim_sleep_until(c->sim, c->threads[thread], c->frame * 3 * MS_NS);
    sim_push(c->sim, c->threads[thread], "=tick codelet: inference", -1);
    launch(c, thread, c->streams[0], 4);
    sim_pop(c->sim, c->threads[thread]);
}

static void bracket_beside_a_third(struct cast *c)
{
    sim_push(c->sim, c->threads[0], "frame", c->frame);
    for (int i = 0; i < 2; i++)
        model(c, i, 0, c->streams[i], i ? STREAM_SYNC : NULL);
    sim_pop(c->sim, c->threads[0]);
    model(c, 2, 1, c->streams[2], STREAM_SYNC);
}

static void three_in_turn(struct cast *c)
{
    for (int i = 0; i < 3; i++)
        model(c, i, 0, c->streams[i], DEVICE_SYNC);
}

static void two_of_three_together(struct cast *c)
{
    for (int i = 0; i < 3; i++)
        model(c, i, 0, c->streams[i], i ? DEVICE_SYNC : NULL);
}

static void event_then_wait(struct cast *c)
{
    await_camera(c, 0);
    model(c, 0, 0, c->streams[0], NULL);
    sim_order(c->sim, c->threads[0], c->streams[0], c->streams[1], 0);
    model(c, 1, 0, c->streams[1], DEVICE_SYNC);
}

static void event_chain(struct cast *c)
{
    for (uint32_t i = 0; i < 2; i++) {
        model(c, (int)i, 0, c->streams[i], NULL);
        sim_order(c->sim, c->threads[0], c->streams[i], c->streams[1 - i], i);
    }
    if (c->sim->salt % 2)
        sim_wait(c->sim, c->threads[0], DEVICE_SYNC, NO_ID);
}

static void full_grids_then_wait(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        sim_push(c->sim, c->threads[0], names[i], -1);
        sim_launch(c->sim, c->threads[0], c->streams[i], 4, c->kernel_us, SIM_FULL_GRID);
        sim_pop(c->sim, c->threads[0]);
    }
    sim_wait(c->sim, c->threads[0], DEVICE_SYNC, NO_ID);
}

static void one_on_the_default_stream(struct cast *c)
{
    c->sim->trace->streams.items[c->streams[0]].kind = STREAM_BLOCKING;
    model(c, 0, 0, c->streams[0], STREAM_SYNC);
    model(c, 1, 1, c->default_stream, STREAM_SYNC);
}

static void launch_blocking(struct cast *c)
{
    c->sim->trace->processes.items[c->process].flags |= PROCESS_LAUNCH_BLOCKING;
    launch_both_then_wait(c);
}

static void launch_bound(struct cast *c)
{
    await_camera(c, 0);
    for (int i = 0; i < 2; i++) {
        sim_push(c->sim, c->threads[0], names[i], -1);
        sim_launch(c->sim, c->threads[0], c->streams[i], 50, 2, SIM_SMALL_GRID);
        sim_pop(c->sim, c->threads[0]);
    }
    sim_wait(c->sim, c->threads[0], DEVICE_SYNC, NO_ID);
}

/* The lock is held across CPU work too, so the GPU is mostly idle. */
static void lock_around_everything(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        sim_sleep_until(c->sim, c->threads[i], sim_now_ns(c->sim, c->threads[1 - i]));
        sim_compute(c->sim, c->threads[i], 8 * c->kernel_us);
        model(c, i, i, c->streams[i], STREAM_SYNC);
    }
}

static void paced_lock(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        await_camera(c, i);
        sim_push(c->sim, c->threads[i], names[i], -1);
        sim_sleep_until(c->sim, c->threads[i], i ? sim_now_ns(c->sim, c->threads[0]) : 0);
        launch(c, i, c->streams[i], 4);
        sim_wait(c->sim, c->threads[i], STREAM_SYNC, c->streams[i]);
        sim_pop(c->sim, c->threads[i]);
    }
}

static void one_thread_two_light_cameras(struct cast *c)
{
    for (int i = 0; i < 2; i++) {
        sim_sleep_until(c->sim, c->threads[0], c->frame * FRAME_NS + i * FRAME_NS / 2);
        model(c, i, 0, c->streams[i], DEVICE_SYNC);
    }
}

static void after_a_warm_up(struct cast *c)
{
    if (c->frame == 0) {
        sim_push(c->sim, c->threads[2], "warm", -1);
        launch(c, 2, c->default_stream, 200);
        sim_wait(c->sim, c->threads[2], DEVICE_SYNC, NO_ID);
        sim_pop(c->sim, c->threads[2]);
        sim_sleep_until(c->sim, c->threads[0], 3 * SECOND_NS);
        sim_sleep_until(c->sim, c->threads[1], 3 * SECOND_NS);
    }
    own_threads(c);
}

static void green_contexts(struct cast *c)
{
    for (uint32_t i = 0; i < 2; i++) {
        c->sim->trace->streams.items[c->streams[i]].context = 2 + i;
        c->sim->trace->streams.items[c->streams[i]].green_parent = 1;
    }
    own_threads(c);
}

static void two_contexts(struct cast *c)
{
    c->sim->trace->streams.items[c->streams[1]].context = 2;
    own_threads(c);
}

static void two_gpus(struct cast *c)
{
    c->sim->trace->streams.items[c->streams[1]].gpu = 1;
    own_threads(c);
}

static void two_processes(struct cast *c)
{
    move_to_own_process(c, 1);
    same_range_on_two_threads(c);
}

static void two_processes_under_mps(struct cast *c)
{
    c->sim->trace->processes.items[c->process].flags |= PROCESS_MPS;
    two_processes(c);
}

static const struct shape basics[] = {
    SHAPE(own_threads, PARALLEL, CAUSES, 2, ALL),
    SHAPE(same_range_on_two_threads, PARALLEL, CAUSES, 2, ALL),
    SHAPE(launch_both_then_wait, PARALLEL, CAUSES, 2, ALL),
    SHAPE(small_hides_behind_large, PARALLEL, CAUSES, 2, ALL),
    SHAPE(fork_from_an_empty_stream, PARALLEL, CAUSES, 2, ALL),
    SHAPE(graphs_together, PARALLEL, CAUSES, 2, ALL),
    SHAPE(two_cameras_in_stages, PARALLEL, CAUSES, 2, ALL),
    SHAPE(two_models_in_layers, PARALLEL, CAUSES, 2, ALL),
    SHAPE(bracket_beside_a_third, PARALLEL, CAUSES, 3, ALL),
    SHAPE(after_a_warm_up, PARALLEL, CAUSES, 2, 0),
    SHAPE(green_contexts, PARALLEL, CAUSES, 2, ALL),
    SHAPE(two_processes_under_mps, PARALLEL, CAUSES, 2, ALL),
    SHAPE(half_overlapped, PARTLY_PARALLEL, CAUSE_STARVED, 2, NAMES),
    SHAPE(two_of_three_together, PARTLY_PARALLEL, CAUSE_HOST_SYNC, 3, NAMES),
    SHAPE(one_thread_two_light_cameras, UNCONTENDED, CAUSE_STARVED, 2, NAMES),
    SHAPE(two_processes, TIME_SLICED, CAUSE_TIME_SLICING, 2, ALL),
    SHAPE(two_contexts, TIME_SLICED, CAUSE_TIME_SLICING, 2, ALL),
    SHAPE(two_threads_one_stream, SERIAL, CAUSE_SHARED_STREAM, 2, NAMES),
    SHAPE(paced_threads_one_stream, UNCONTENDED, CAUSE_SHARED_STREAM, 2, NAMES),
    SHAPE(launch_bound_threads_one_stream, UNCONTENDED, CAUSE_SHARED_STREAM, 2, NAMES),
    SHAPE(one_thread_one_stream, SERIAL, CAUSE_SHARED_STREAM, 2, 0),
    SHAPE(one_on_the_default_stream, SERIAL, CAUSE_DEFAULT_STREAM, 2, NAMES),
    SHAPE(item_on_default_stream, SERIAL, CAUSE_BLOCKING_COPY, 2, 0),
    SHAPE(pinned_item_on_default_stream, SERIAL, CAUSE_HOST_SYNC, 2, 0),
    SHAPE(item_on_own_streams, SERIAL, CAUSE_BLOCKING_COPY, 2, NAMES),
    SHAPE(paced_syncs_with_cpu_work, UNCONTENDED, CAUSE_HOST_SYNC, 2, NAMES),
    SHAPE(paced_with_one_wait_only, UNCONTENDED, CAUSE_IMPLICIT_SYNC, 2, NAMES),
    SHAPE(counters_left_in_names, SERIAL, CAUSE_HOST_SYNC, 2, NAMES),
    SHAPE(three_in_turn, SERIAL, CAUSE_HOST_SYNC, 3, NAMES),
    SHAPE(graphs_in_turn, SERIAL, CAUSE_HOST_SYNC, 2, NAMES),
    SHAPE(serial_with_helpers, SERIAL, CAUSE_HOST_SYNC, 2, NAMES | SIM_NO_RECORDS),
    SHAPE(tensorrt_with_helpers, SERIAL, CAUSE_HOST_SYNC, 2, EVENTS),
    SHAPE(launch_blocking, SERIAL, CAUSE_HOST_SYNC, 2, NAMES),
    SHAPE(event_then_wait, UNCONTENDED, CAUSE_EVENT_WAIT, 2, NAMES | EVENTS),
    SHAPE(event_chain, SERIAL, CAUSE_EVENT_WAIT, 2, NAMES | EVENTS),
    SHAPE(full_grids_then_wait, SERIAL, CAUSE_GPU_FULL, 2, NAMES),
    SHAPE(launch_bound, UNCONTENDED, CAUSE_LAUNCH_BOUND, 2, NAMES),
    SHAPE(lock_around_everything, SERIAL, CAUSE_HOST_SERIAL, 2, NAMES),
    SHAPE(paced_lock, UNCONTENDED, CAUSE_HOST_SERIAL, 2, 0),
    SHAPE(one_with_a_tiny_helper, SINGLE, CAUSES, 1, ALL),
    SHAPE(one_with_a_large_helper, SINGLE, CAUSES, 1, NAMES | SIM_NO_RECORDS),
    SHAPE(one_with_two_branches, SINGLE, CAUSES, 1, NAMES | SIM_NO_RECORDS),
    SHAPE(one_model_in_stages, SINGLE, CAUSES, 1, ALL),
    SHAPE(one_model_in_layers, SINGLE, CAUSES, 1, ALL),
    SHAPE(operator_on_a_pool, SINGLE, CAUSES, 1, 0),
    SHAPE(two_gpus, SINGLE, CAUSES, 1, ALL),
};

const struct shape *shapes_at(size_t index)
{
    return index < COUNT_OF(basics) ? &basics[index] : shapes_pipeline(index - COUNT_OF(basics));
}

const struct shape *shapes_find(const char *name)
{
    size_t index = 0;
    while (shapes_at(index) && strcmp(shapes_at(index)->name, name) != 0)
        index++;
    assert_non_null(shapes_at(index));
    return shapes_at(index);
}

void shapes_begin(struct cast *cast, struct sim *sim)
{
    *cast = (struct cast){.sim = sim, .process = sim_process(sim, 0)};
    cast->kernel_us = 100 + unit_random(&sim->seed, 400);
    for (size_t i = 0; i < COUNT_OF(cast->threads); i++)
        cast->threads[i] = sim_thread(sim, cast->process);
    for (size_t i = 0; i < COUNT_OF(cast->streams); i++)
        cast->streams[i] = sim_stream(sim, cast->process, STREAM_NON_BLOCKING);
    cast->default_stream = sim_stream(sim, cast->process, STREAM_DEFAULT);
}

struct trace *shapes_play(const struct shape *shape, uint64_t seed, unsigned omitted)
{
    struct sim sim;
    struct cast cast;
    sim_open(&sim, seed, omitted);
    shapes_begin(&cast, &sim);
    for (; cast.frame < 30; cast.frame++)
        shape->frame(&cast);
    return sim_finish(&sim);
}
