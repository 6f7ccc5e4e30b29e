/* Writes a capture of two models that leave many changes to predict.
 *
 *   make_models OUT EVENTS [stacks]
 *
 * Each has a thread and a stream. A frame is prepared on the host, copied from pageable memory,
 * launched kernel by kernel, waited for on the whole device, and copied back. With `stacks`, it
 * has call sites, samples and states in place of ranges. */
#include <stdio.h>
#include <stdlib.h>

#include "model/formats/capture/store.h"
#include "tests/support/sim.h"

enum {
    STACK_DEPTH = 20
};

static const struct {
    const char *name;
    int64_t host_us;
    int blocks; /* of layers, each with large kernels and small ones */
} models[] = {{"=detector", 900, 12}, {"=classifier", 400, 8}};

static void add_frame(struct sim *sim, uint32_t model, int frame)
{
    sim_push(sim, model, "=frame", frame);
    sim_compute(sim, model, models[model].host_us);
    sim_push(sim, model, models[model].name, -1);
    sim_copy(sim, model, model, COPY_HOST_TO_DEVICE, MEMORY_PAGEABLE);
    for (int block = 0; block < models[model].blocks; block++) {
        if (sim->has_states)
            sim_line(sim, model, 100 + (uint32_t)block);
        sim_launch(sim, model, model, 2, 40 + 10 * model, SIM_FULL_GRID);
        sim_launch(sim, model, model, 6, 8 + model, SIM_SMALL_GRID);
    }
    sim_wait(sim, model, "cudaDeviceSynchronize", NO_ID);
    sim_copy(sim, model, model, COPY_DEVICE_TO_HOST, MEMORY_PAGEABLE);
    sim_pop(sim, model);
    sim_pop(sim, model);
}

int main(int count, char **arguments)
{
    if (count < 3) {
        fputs("usage: make_models OUT EVENTS [stacks]\n", stderr);
        return 2;
    }
    struct sim sim;
    sim_open(&sim, 2, count > 3 ? SIM_NO_RANGES : 0);
    sim.has_states = count > 3;
    uint32_t process = sim_process(&sim, PROCESS_PYTORCH);
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        sim_thread(&sim, process);
        sim_stream(&sim, process, STREAM_NON_BLOCKING);
        for (uint32_t depth = 0; sim.has_states && depth < STACK_DEPTH; depth++)
            sim_enter(&sim, (uint32_t)i, models[i].name + 1, "/srv/app.py", depth + 1);
    }
    int frames[COUNT_OF(models)] = {0};
    for (size_t events = (size_t)strtod(arguments[2], NULL);
         trace_slice_count(sim.trace) < events;) {
        uint32_t behind = sim_now_ns(&sim, 1) < sim_now_ns(&sim, 0);
        add_frame(&sim, behind, frames[behind]++);
    }
    struct trace *trace = sim_finish(&sim);
    struct error error;
    bool ok = store_save(trace, trace->window, arguments[1], true, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.text);
    trace_close(trace);
    return !ok;
}
