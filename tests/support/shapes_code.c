/* The kernels' names come from the seed, and the code's from the test. */
#include "tests/support/shapes_code.h"

#include <stdio.h>

#include "tests/support/unit.h"

enum {
    NETWORK_LINES = 20
};

void shapes_code_begin(struct cast *c, struct sim *sim, uint64_t seed, unsigned omitted)
{
    sim_open(sim, seed, omitted);
    shapes_begin(c, sim);
    c->kernel_us = 40;
    sim->has_states = true;
    struct process *process = &sim->trace->processes.items[c->process];
    process->flags = PROCESS_PYTHON | PROCESS_PYTORCH;
    process->name = trace_add_text(sim->trace, "app.py");
    for (size_t t = 0; t < COUNT_OF(c->threads); t++) {
        char name[32];
        snprintf(name, sizeof name, t ? "Thread-%zu (loop)" : "MainThread", t);
        sim->trace->threads.items[c->threads[t]].name = trace_add_text(sim->trace, name);
        sim_enter(sim, c->threads[t], "<module>", APP, 99);
        sim_enter(sim, c->threads[t], "loop", APP, 1);
    }
}

static void add_work(struct cast *c, int t, struct label label, struct span span)
{
    struct sim *sim = c->sim;
    struct slice slice = {span.from_ns, span.to_ns, trace_add_label(sim->trace, &label),
                          sim->correlation};
    assert_true(
        trace_add_slice(sim->trace, trace_lane(sim->trace, LANE_STREAM, c->streams[t]), slice));
    sim->stream_free_ns[c->streams[t]] = span.to_ns + US_NS;
}

void shapes_code_kernels(struct cast *c, int t, uint32_t first, uint32_t count)
{
    struct sim *sim = c->sim;
    for (uint32_t kind = first; kind < first + count; kind++) {
        char name[32];
        snprintf(name, sizeof name, "k%x", kind * 7919 + sim->first_id);
        sim_wait(sim, c->threads[t], "cudaLaunchKernel", c->streams[5]);
        int64_t start_ns =
            max_ns(sim->threads[c->threads[t]].now_ns, sim->stream_free_ns[c->streams[t]]);
        add_work(c, t,
                 (struct label){.kind = SLICE_KERNEL,
                                .name = trace_add_text(sim->trace, name),
                                .grid = {1, 1, 1}},
                 (struct span){start_ns,
                               start_ns + c->kernel_us * (US_NS + unit_random(&sim->seed, 50))});
    }
}

void shapes_code_network(struct cast *c, int t, const char *forward, uint32_t first, bool waits)
{
    sim_compute(c->sim, c->threads[t], 15);
    sim_enter(c->sim, c->threads[t], "Module._call_impl", TORCH "nn/modules/module.py", 1750);
    sim_enter(c->sim, c->threads[t], forward, "/srv/nets.py", 0);
    for (uint32_t line = 0; line < NETWORK_LINES; line++) {
        sim_line(c->sim, c->threads[t], 200 + 2 * line);
        shapes_code_kernels(c, t, first + 2 * line, 2);
        sim_line(c->sim, c->threads[t], 201 + 2 * line);
        if (waits && line == NETWORK_LINES / 2)
            shapes_code_read_back(c, t);
    }
    sim_leave(c->sim, c->threads[t]);
    sim_leave(c->sim, c->threads[t]);
}

void shapes_code_read_back(struct cast *c, int t)
{
    struct sim *sim = c->sim;
    int64_t start_ns =
        max_ns(sim->threads[c->threads[t]].now_ns, sim->stream_free_ns[c->streams[t]]) + 4 * US_NS;
    sim->stream_free_ns[c->streams[t]] = start_ns + 3 * US_NS;
    sim_wait(sim, c->threads[t], "cudaMemcpyAsync", c->streams[t]);
    add_work(c, t,
             (struct label){.kind = SLICE_COPY,
                            .size_bytes = 4000,
                            .direction = COPY_DEVICE_TO_HOST,
                            .from_memory = MEMORY_DEVICE,
                            .to_memory = MEMORY_PAGEABLE},
             (struct span){start_ns, start_ns + 3 * US_NS});
    sim_wait(sim, c->threads[t], "cudaStreamSynchronize", c->streams[t]);
}

struct analysis *shapes_code_analyse(const struct trace *trace, const char *const *models,
                                     size_t count)
{
    struct error error;
    struct analysis *analysis = analysis_open(
        trace, (struct analysis_options){.span = SPAN_ALL, .models = models, .model_count = count},
        &error);
    assert_non_null(analysis);
    assert_int_equal(analysis->gpus.count, 1);
    return analysis;
}
