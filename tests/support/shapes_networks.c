/* Each function plays one turn of a program. */
#include "tests/support/shapes_networks.h"

#include <stdio.h>

#include "tests/support/shapes_parts.h"
#include "tests/support/unit.h"

/* The simulator's own launches have kernels at random; these have the ones that the test names. */
static void call_launch(struct cast *c, int thread)
{
    sim_wait(c->sim, c->threads[thread], "cudaLaunchKernel", c->streams[5]);
}

static void run_work(struct cast *c, int thread, uint32_t stream, struct label label)
{
    struct sim *sim = c->sim;
    int64_t start_ns = max_ns(sim->threads[c->threads[thread]].now_ns, sim->stream_free_ns[stream]);
    int64_t end_ns = start_ns + c->kernel_us * (US_NS + unit_random(&sim->seed, 50));
    struct slice slice = {start_ns, end_ns, trace_add_label(sim->trace, &label), sim->correlation};
    assert_true(trace_add_slice(sim->trace, trace_lane(sim->trace, LANE_STREAM, stream), slice));
    sim->stream_free_ns[stream] = end_ns + US_NS;
}

static void run_kernel(struct cast *c, int thread, uint32_t stream, uint32_t kind, uint32_t blocks,
                       uint16_t flags)
{
    char name[32];
    snprintf(name, sizeof name, "k%x", kind * 7919 + c->sim->first_id);
    run_work(c, thread, stream,
             (struct label){.kind = SLICE_KERNEL,
                            .name = trace_add_text(c->sim->trace, name),
                            .grid = {blocks, 1, 1},
                            .flags = flags});
}

/* `count` kernels that go round `kinds` kinds, from the kind `first` on. */
struct run {
    uint32_t first, kinds, count, blocks;
};

static void kernels_in(struct cast *c, int thread, uint32_t stream, struct run run)
{
    for (uint32_t i = 0; i < run.count; i++) {
        call_launch(c, thread);
        run_kernel(c, thread, stream, run.first + i % run.kinds, run.blocks, 0);
    }
}

static void kernels(struct cast *c, uint32_t first, uint32_t kinds, uint32_t count)
{
    kernels_in(c, 0, c->streams[0], (struct run){first, kinds, count, 1});
}

static void await_stream(struct cast *c)
{
    sim_wait(c->sim, c->threads[0], STREAM_SYNC, c->streams[0]);
}

static void copy(struct cast *c, enum copy_direction direction)
{
    sim_copy(c->sim, c->threads[0], c->streams[0], direction, MEMORY_PINNED);
    await_stream(c);
}

/* A stem, layers of six kernels, and a head. */
static void network(struct cast *c, uint32_t first, uint32_t layers, uint32_t blocks)
{
    kernels_in(c, 0, c->streams[0], (struct run){first, 2, 2, blocks});
    kernels_in(c, 0, c->streams[0], (struct run){first + 2, 6, 6 * layers, blocks});
    kernels_in(c, 0, c->streams[0], (struct run){first + 8, 2, 2, blocks});
}

static void inference(struct cast *c, uint32_t first, uint32_t layers, uint32_t blocks)
{
    copy(c, COPY_HOST_TO_DEVICE);
    network(c, first, layers, blocks);
    copy(c, COPY_DEVICE_TO_HOST);
}

static void one_kernel(struct cast *c)
{
    kernels(c, 0, 1, 1);
    await_stream(c);
}

static void same_kernel_then_wait(struct cast *c)
{
    kernels(c, 0, 1, 5);
    await_stream(c);
    sim_compute(c->sim, c->threads[0], 20);
}

static void same_kernel_in_a_range(struct cast *c)
{
    sim_push(c->sim, c->threads[0], "infer", -1);
    kernels(c, 0, 1, 5);
    sim_pop(c->sim, c->threads[0]);
}

static void layers_with_copies(struct cast *c)
{
    inference(c, 0, 12, 1);
}

static void never_waits(struct cast *c)
{
    network(c, 0, 12, 1);
}

static void two_halves(struct cast *c)
{
    for (uint32_t half = 0; half < 2; half++) {
        kernels(c, half, 1, 4);
        await_stream(c);
    }
}

static void tokens(struct cast *c)
{
    kernels(c, 20, 6, 6);
    for (uint32_t token = 0; token < 4; token++) {
        network(c, 0, 6, token ? 1 : 8);
        copy(c, COPY_DEVICE_TO_HOST);
    }
}

static void tokens_with_a_growing_cache(struct cast *c)
{
    kernels(c, 20, 6, 6);
    for (uint32_t token = 0; token < 4; token++) {
        network(c, 0, 6, 1);
        kernels_in(c, 0, c->streams[0], (struct run){30, 3, 18, 1 + token});
        copy(c, COPY_DEVICE_TO_HOST);
    }
}

static void statistic_now_and_then(struct cast *c)
{
    layers_with_copies(c);
    if (c->frame % 8 == 0) {
        kernels(c, 20, 2, 2);
        copy(c, COPY_DEVICE_TO_HOST);
    }
}

/* Each size has its own grids, and its own choice of one layer's kernels. */
static void dynamic_batch(struct cast *c)
{
    uint32_t size = 1 + unit_random(&c->sim->seed, 6);
    copy(c, COPY_HOST_TO_DEVICE);
    kernels(c, 20 + 3 * size, 3, 3);
    network(c, 0, 12, size);
    copy(c, COPY_DEVICE_TO_HOST);
}

static void suppresses_boxes(struct cast *c)
{
    layers_with_copies(c);
    for (uint32_t left = unit_random(&c->sim->seed, 4); left > 0; left--) {
        kernels(c, 20, 3, 3);
        copy(c, COPY_DEVICE_TO_HOST);
    }
}

/* The cameras see between one object and ten, and each takes as long as a layer. */
static void many_boxes(struct cast *c)
{
    await_camera(c, 0);
    inference(c, 0, 4, 1);
    for (uint32_t left = 1 + unit_random(&c->sim->seed, 10); left > 0; left--) {
        kernels(c, 20, 3, 3);
        copy(c, COPY_DEVICE_TO_HOST);
    }
}

static void graph(struct cast *c, uint32_t first)
{
    call_launch(c, 0);
    uint32_t lead = unit_random(&c->sim->seed, 2);
    c->sim->stream_free_ns[c->streams[1]] = c->sim->stream_free_ns[c->streams[0]];
    c->sim->stream_free_ns[c->streams[lead]] += 3 * US_NS;
    for (uint32_t i = 0; i < 20; i++)
        run_kernel(c, 0, c->streams[i % 2], first + i % 4, 1, LABEL_IN_GRAPH);
    c->sim->stream_free_ns[c->streams[0]] += 10 * US_NS;
}

static void graph_with_branches(struct cast *c)
{
    graph(c, 0);
}

static void two_graphs(struct cast *c)
{
    graph(c, 0);
    graph(c, 10);
    await_stream(c);
}

static void on_a_pool(struct cast *c)
{
    int thread = (int)unit_random(&c->sim->seed, 4);
    await_camera(c, thread);
    sim_push(c->sim, c->threads[thread], "=tick codelet: infer", -1);
    kernels_in(c, thread, c->streams[0], (struct run){0, 3, 30, 1});
    sim_pop(c->sim, c->threads[thread]);
}

static void two_in_a_loop(struct cast *c)
{
    inference(c, 0, 12, 1);
    inference(c, 20, 5, 1);
}

static void two_depths_and_a_third(struct cast *c)
{
    inference(c, 0, 12, 1);
    inference(c, 0, 6, 1);
    inference(c, 20, 3, 1);
}

static void two_widths_in_a_counted_range(struct cast *c)
{
    sim_push(c->sim, c->threads[0], "frame", c->frame);
    inference(c, 0, 8, 1);
    inference(c, 0, 8, 2);
    sim_pop(c->sim, c->threads[0]);
}

static void two_in_one_named_range(struct cast *c)
{
    sim_push(c->sim, c->threads[0], "detector", -1);
    two_in_a_loop(c);
    sim_pop(c->sim, c->threads[0]);
}

static void two_in_a_loop_on_each_thread(struct cast *c)
{
    uint32_t first = c->threads[0];
    c->threads[0] = c->threads[c->frame % 2];
    await_camera(c, 0);
    two_in_a_loop(c);
    c->threads[0] = first;
}

static void two_with_dynamic_batches(struct cast *c)
{
    inference(c, 0, 12, 1 + unit_random(&c->sim->seed, 3));
    inference(c, 20, 5, 1 + unit_random(&c->sim->seed, 3));
}

static void prefetches(struct cast *c)
{
    sim_sleep_until(c->sim, c->threads[1], sim_now_ns(c->sim, c->threads[0]) + 300 * US_NS);
    sim_copy(c->sim, c->threads[1], c->streams[1], COPY_HOST_TO_DEVICE, MEMORY_PINNED);
    kernels_in(c, 1, c->streams[1], (struct run){20, 6, 6, 1});
    sim_wait(c->sim, c->threads[1], STREAM_SYNC, c->streams[1]);
    network(c, 0, 12, 1);
    copy(c, COPY_DEVICE_TO_HOST);
}

static void small_model_beside(struct cast *c)
{
    prefetches(c);
    sim_copy(c->sim, c->threads[1], c->streams[1], COPY_DEVICE_TO_HOST, MEMORY_PINNED);
}

static void prepares_on_the_gpu(struct cast *c)
{
    sim_sleep_until(c->sim, c->threads[1], sim_now_ns(c->sim, c->threads[0]) + 300 * US_NS);
    kernels_in(c, 1, c->streams[1], (struct run){20, 2, 2, 1});
    network(c, 0, 12, 1);
    copy(c, COPY_DEVICE_TO_HOST);
}

static void prefetches_for_another(struct cast *c)
{
    if (c->frame % 2)
        prefetches(c);
    else {
        network(c, 0, 12, 1);
        copy(c, COPY_DEVICE_TO_HOST);
    }
}

static void chained(struct cast *c, uint32_t layers, uint32_t count)
{
    network(c, 0, layers, 1);
    sim_order(c->sim, c->threads[0], c->streams[0], c->streams[1], 0);
    kernels_in(c, 0, c->streams[1], (struct run){20, 4, count, 1});
    sim_wait(c->sim, c->threads[0], STREAM_SYNC, c->streams[1]);
}

static void finishes_after_an_event(struct cast *c)
{
    chained(c, 12, 6);
}

static void second_model_after_an_event(struct cast *c)
{
    chained(c, 12, 16);
}

static void small_network_after_an_event(struct cast *c)
{
    chained(c, 40, 28);
}

static void copy_a_number(struct cast *c, enum copy_direction direction)
{
    sim_wait(c->sim, c->threads[0], "cudaMemcpyAsync", c->streams[5]);
    run_work(c, 0, c->streams[0],
             (struct label){.kind = SLICE_COPY, .direction = (uint16_t)direction, .size_bytes = 8});
    await_stream(c);
}

static void sends_a_number_midway(struct cast *c)
{
    network(c, 0, 8, 1);
    copy_a_number(c, COPY_HOST_TO_DEVICE);
    network(c, 20, 4, 1);
    copy(c, COPY_DEVICE_TO_HOST);
}

static void counts_boxes(struct cast *c)
{
    layers_with_copies(c);
    kernels(c, 20, 5, 15);
    copy_a_number(c, COPY_DEVICE_TO_HOST);
}

static void finishes_after_a_wait(struct cast *c)
{
    inference(c, 0, 20, 1);
    kernels(c, 20, 5, 10);
    copy(c, COPY_DEVICE_TO_HOST);
}

static void one_network_in_many_graphs(struct cast *c)
{
    for (uint32_t i = 0; i < 9; i++)
        graph(c, 10 * i);
    await_stream(c);
}

static void two_depths_and_one_odd_batch(struct cast *c)
{
    inference(c, 0, 12, 1);
    inference(c, 0, 6, c->frame == NETWORK_FRAMES / 2 ? 2 : 1);
}

static void small_share(struct cast *c, int thread, uint32_t stream, uint32_t kinds)
{
    int64_t usual_us = c->kernel_us;
    sim_sleep_until(c->sim, c->threads[thread], sim_now_ns(c->sim, c->threads[0]));
    c->kernel_us = 1;
    kernels_in(c, thread, stream, (struct run){20, kinds, 30, 1});
    c->kernel_us = usual_us;
    sim_copy(c->sim, c->threads[thread], stream, COPY_DEVICE_TO_HOST, MEMORY_PAGEABLE);
}

static void network_with_a_sliver_of_the_time(struct cast *c)
{
    inference(c, 0, 20, 1);
    small_share(c, 1, c->streams[1], 30);
}

static void conversions_in_a_side_stream(struct cast *c)
{
    inference(c, 0, 7, 1);
    small_share(c, 0, c->streams[1], 2);
}

static void on_a_large_pool(struct cast *c)
{
    c->threads[1] =
        c->frame % 100 < 10 ? sim_thread(c->sim, c->process) : 4 + (uint32_t)c->frame % 10;
    await_camera(c, 1);
    kernels_in(c, 1, c->streams[0], (struct run){0, 5, 5, 1});
}

/* The stream from which both are forked does a little work of its own. */
static void forked_from_a_hub(struct cast *c)
{
    kernels(c, 20, 1, 1);
    for (uint32_t i = 1; i < 3; i++)
        sim_order(c->sim, c->threads[0], c->streams[0], c->streams[i], 0);
    for (uint32_t i = 1; i < 3; i++)
        kernels_in(c, 0, c->streams[i], (struct run){0, 6, 30, i});
    for (uint32_t i = 1; i < 3; i++)
        sim_order(c->sim, c->threads[0], c->streams[i], c->streams[0], 1);
    await_stream(c);
}

/* One helper has a helper of its own, and another comes back only through its sibling. */
static void nested_helpers(struct cast *c)
{
    static const uint32_t steps[][2] = {{0, 1}, {1, 3}, {3, 1}, {2, 1}, {1, 0}};
    kernels(c, 0, 6, 12);
    sim_order(c->sim, c->threads[0], c->streams[0], c->streams[2], 9);
    kernels_in(c, 0, c->streams[2], (struct run){20, 4, 4, 1});
    kernels(c, 0, 6, 6);
    for (uint32_t i = 0; i < COUNT_OF(steps); i++) {
        sim_order(c->sim, c->threads[0], c->streams[steps[i][0]], c->streams[steps[i][1]], i);
        kernels_in(c, 0, c->streams[steps[i][1]], (struct run){30 + 4 * i, 4, 4, 1});
        if (i < 2)
            kernels_in(c, 0, c->streams[steps[i][0]], (struct run){60 + i, 1, 1, 1});
    }
    await_stream(c);
}

static void numbered_ranges(struct cast *c, int count, int step)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "block%d_body", i * step);
        sim_push(c->sim, c->threads[0], name, -1);
        kernels(c, 0, 3, 3);
        await_stream(c);
        sim_pop(c->sim, c->threads[0]);
    }
}

static void numbered_layers(struct cast *c)
{
    numbered_ranges(c, 4, 1);
}

static void numbered_cameras(struct cast *c)
{
    numbered_ranges(c, 3, 1);
}

static void numbered_depths(struct cast *c)
{
    numbered_ranges(c, 4, 16);
}

/* In a short recording without waits, a rare kernel may come at even steps by chance. */
static void uneven_with_a_rare_kernel(struct cast *c)
{
    kernels(c, 20, 1, (c->frame + 1) % 12 == 0);
    kernels(c, 21, 1, (uint32_t)c->frame / 12);
    never_waits(c);
}

static void warms_up_in_a_range(struct cast *c)
{
    sim_push(c->sim, c->threads[0], c->frame < 4 ? "warm" : "infer", -1);
    kernels_in(c, 0, c->streams[c->frame < 4], (struct run){0, 6, 30, 1});
    sim_wait(c->sim, c->threads[0], DEVICE_SYNC, NO_ID);
    sim_pop(c->sim, c->threads[0]);
}

static void names_only_its_last_frames(struct cast *c)
{
    if (c->frame >= NETWORK_FRAMES - 4)
        sim_push(c->sim, c->threads[0], "report", -1);
    layers_with_copies(c);
    if (c->frame >= NETWORK_FRAMES - 4)
        sim_pop(c->sim, c->threads[0]);
}

static void stalls_once(struct cast *c)
{
    c->frame += c->frame == 10 ? NETWORK_FRAMES - 1 : 0;
    await_camera(c, 0);
    one_kernel(c);
}

/* clang-format off */
#define PROGRAM(frame, models, may_omit) {#frame, frame, models, may_omit}
/* clang-format on */

static const struct network_program steady[] = {
    PROGRAM(one_kernel, 1, SIM_NO_CALLS),
    PROGRAM(same_kernel_then_wait, 1, SIM_NO_CALLS),
    PROGRAM(same_kernel_in_a_range, 1, 0),
    PROGRAM(layers_with_copies, 1, SIM_NO_CALLS),
    PROGRAM(never_waits, 1, SIM_NO_CALLS),
    PROGRAM(two_halves, 1, SIM_NO_CALLS),
    PROGRAM(tokens, 1, SIM_NO_CALLS),
    PROGRAM(tokens_with_a_growing_cache, 1, SIM_NO_CALLS),
    PROGRAM(statistic_now_and_then, 1, SIM_NO_CALLS),
    PROGRAM(dynamic_batch, 1, SIM_NO_CALLS),
    PROGRAM(suppresses_boxes, 1, SIM_NO_CALLS),
    PROGRAM(many_boxes, 1, SIM_NO_CALLS),
    PROGRAM(graph_with_branches, 1, SIM_NO_CALLS),
    PROGRAM(on_a_pool, 1, SIM_NO_CALLS),
    PROGRAM(prefetches, 1, SIM_NO_CALLS),
    PROGRAM(prepares_on_the_gpu, 1, SIM_NO_CALLS),
    PROGRAM(finishes_after_an_event, 1, 0),
    PROGRAM(finishes_after_a_wait, 1, SIM_NO_CALLS),
    PROGRAM(sends_a_number_midway, 1, SIM_NO_CALLS),
    PROGRAM(counts_boxes, 1, SIM_NO_CALLS),
    PROGRAM(one_network_in_many_graphs, 1, SIM_NO_CALLS),
    PROGRAM(conversions_in_a_side_stream, 1, 0),
    PROGRAM(on_a_large_pool, 1, SIM_NO_CALLS),
    PROGRAM(nested_helpers, 1, 0),
    PROGRAM(numbered_layers, 1, 0),
    PROGRAM(two_in_one_named_range, 1, 0),
    PROGRAM(two_graphs, 2, SIM_NO_CALLS),
    PROGRAM(two_in_a_loop, 2, SIM_NO_CALLS),
    PROGRAM(two_widths_in_a_counted_range, 2, SIM_NO_CALLS),
    PROGRAM(two_in_a_loop_on_each_thread, 2, SIM_NO_CALLS),
    PROGRAM(two_with_dynamic_batches, 2, SIM_NO_CALLS),
    PROGRAM(small_model_beside, 2, SIM_NO_CALLS),
    PROGRAM(second_model_after_an_event, 2, 0),
    PROGRAM(small_network_after_an_event, 2, 0),
    PROGRAM(network_with_a_sliver_of_the_time, 2, SIM_NO_CALLS),
    PROGRAM(forked_from_a_hub, 2, 0),
    PROGRAM(two_depths_and_a_third, 3, SIM_NO_CALLS),
    PROGRAM(numbered_cameras, 3, 0),
    PROGRAM(numbered_depths, 4, 0),
};

static const struct network_program unsteady[] = {
    PROGRAM(prefetches_for_another, 2, 0),     PROGRAM(two_depths_and_one_odd_batch, 2, 0),
    PROGRAM(uneven_with_a_rare_kernel, 1, 0),  PROGRAM(warms_up_in_a_range, 1, 0),
    PROGRAM(names_only_its_last_frames, 1, 0), PROGRAM(stalls_once, 1, 0),
};

const struct network_program *shapes_networks_at(size_t index)
{
    return index < COUNT_OF(steady) ? &steady[index] : NULL;
}

const struct network_program *shapes_networks_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(steady) + COUNT_OF(unsteady); i++) {
        const struct network_program *program =
            i < COUNT_OF(steady) ? &steady[i] : &unsteady[i - COUNT_OF(steady)];
        if (strcmp(program->name, name) == 0)
            return program;
    }
    fail_msg("no program is called %s", name);
    return NULL;
}

void shapes_networks_start_up(struct cast *c, void (*frame)(struct cast *cast))
{
    kernels(c, 100, 2, 7);
    await_stream(c);
    for (; c->frame < 3; c->frame++)
        frame(c);
    c->frame = 100;
    for (int thread = 0; thread < 4; thread++)
        await_camera(c, thread);
}
