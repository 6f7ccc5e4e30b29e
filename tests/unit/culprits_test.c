/* The line behind each cause and change, and the edges that come from recorded waits, on simulated
 * programs with stacks and states. */
#include <stdio.h>
#include <string.h>

#include "model/naming/sites.h"
#include "tests/support/shapes_code.h"
#include "tests/support/unit.h"

enum {
    SEEDS = 4,
    FRAMES = 40,
};

static void at(struct cast *c, int t, uint32_t line)
{
    sim_line(c->sim, c->threads[t], line);
}

/* The first is the larger. They are launched at lines 10 and 20. */
static void run(struct cast *c, int t, int model)
{
    at(c, t, 10 + 10 * (uint32_t)model);
    c->kernel_us = model ? 30 : 60;
    shapes_code_network(c, t, model ? "Small.forward" : "Large.forward", 40 * (uint32_t)model,
                        false);
}

static void await_stream(struct cast *c, int t, uint32_t line)
{
    at(c, t, line);
    sim_wait(c->sim, c->threads[t], "cudaStreamSynchronize", c->streams[t]);
}

static void block(struct cast *c, int t, uint32_t line, enum slice_kind wait, int waker)
{
    at(c, t, line);
    sim_block_until(c->sim, c->threads[t], sim_now_ns(c->sim, c->threads[waker]), wait,
                    c->threads[waker]);
}

static void reads_each_back(struct cast *c)
{
    for (int m = 0; m < 2; m++) {
        run(c, 0, m);
        at(c, 0, 11 + 10 * (uint32_t)m);
        shapes_code_read_back(c, 0);
    }
}

static void reads_each_back_without_pytorch(struct cast *c)
{
    c->sim->trace->processes.items[c->process].flags = PROCESS_PYTHON;
    reads_each_back(c);
}

static void waits_for_the_device(struct cast *c)
{
    for (int m = 0; m < 2; m++) {
        run(c, 0, m);
        at(c, 0, 11 + 10 * (uint32_t)m);
        sim_enter(c->sim, c->threads[0], "synchronize", TORCH "cuda/__init__.py", 985);
        sim_wait(c->sim, c->threads[0], "cudaDeviceSynchronize", NO_ID);
        sim_leave(c->sim, c->threads[0]);
    }
}

static void frees_between(struct cast *c)
{
    run(c, 0, 0);
    at(c, 0, 11);
    sim_wait(c->sim, c->threads[0], "cudaFree", NO_ID);
    run(c, 0, 1);
    await_stream(c, 0, 21);
}

static void works_under_a_lock(struct cast *c)
{
    for (int t = 0; t < 2; t++) {
        block(c, t, 5, SLICE_WAIT_LOCK, !t);
        run(c, t, t);
        await_stream(c, t, 6);
        sim_compute(c->sim, c->threads[t], 600);
    }
}

static void passes_the_turn_through_a_feeder(struct cast *c)
{
    if (c->frame == 0) {
        uint32_t other = sim_process(c->sim, PROCESS_PYTHON | PROCESS_MPS);
        c->sim->trace->processes.items[c->process].flags |= PROCESS_MPS;
        c->threads[1] = sim_thread(c->sim, other);
        c->threads[3] = sim_thread(c->sim, other);
        c->streams[1] = sim_stream(c->sim, other, STREAM_DEFAULT);
        sim_enter(c->sim, c->threads[1], "loop", APP, 1);
        sim_enter(c->sim, c->threads[3], "_feed", "/usr/lib/python3.8/multiprocessing/queues.py",
                  1);
    }
    for (int t = 0; t < 2; t++) {
        block(c, t, 5, SLICE_WAIT_IO, 2 + !t);
        run(c, t, t);
        await_stream(c, t, 6);
        block(c, 2 + t, 230, SLICE_WAIT_LOCK, t);
        sim_compute(c->sim, c->threads[2 + t], 50);
    }
}

/* Each wakes just as the other is done, but by its own timer. */
static void sleeps_in_step(struct cast *c)
{
    for (int t = 0; t < 2; t++) {
        at(c, t, 5);
        sim_sleep_until(c->sim, c->threads[t], sim_now_ns(c->sim, c->threads[!t]));
        run(c, t, t);
        await_stream(c, t, 6);
    }
}

static void waits_for_a_third_threads_gil(struct cast *c)
{
    for (int t = 0; t < 2; t++) {
        at(c, 2, 30);
        sim_compute(c->sim, c->threads[2], 3000);
        block(c, t, 6, SLICE_WAIT_GIL, 2);
        run(c, t, t);
        await_stream(c, t, 6);
    }
}

#define PROGRAM(frame, ...)                                                                        \
    {                                                                                              \
#frame, frame, __VA_ARGS__                                                                 \
    }
static const struct program {
    const char *name;
    void (*frame)(struct cast *cast);
    enum cause_id cause; /* the first */
    uint32_t line;
    const char *words; /* in the sentence */
    const char *change;
    uint32_t change_line;
} programs[] = {
    PROGRAM(reads_each_back, CAUSE_BLOCKING_COPY, 11,
            ".cpu() at app.py:11 waits for Large before Small starts", "launch-together", 11),
    PROGRAM(reads_each_back_without_pytorch, CAUSE_BLOCKING_COPY, 11,
            "cudaMemcpyAsync at app.py:11 waits", "threads", 10),
    PROGRAM(waits_for_the_device, CAUSE_HOST_SYNC, 11, "torch.cuda.synchronize() at app.py:11",
            "launch-together", 11),
    PROGRAM(frees_between, CAUSE_IMPLICIT_SYNC, 11, "cudaFree at app.py:11", "reuse-buffers", 11),
    PROGRAM(works_under_a_lock, CAUSE_HOST_SERIAL, 5, "take turns, at app.py:5", "drop-lock", 5),
    PROGRAM(passes_the_turn_through_a_feeder, CAUSE_HOST_SERIAL, 5, "take turns, at app.py:5",
            "drop-lock", 5),
    PROGRAM(sleeps_in_step, CAUSE_STARVED, 5, "", NULL, 0),
    PROGRAM(waits_for_a_third_threads_gil, CAUSE_GIL, 30, "", NULL, 0),
};

static struct trace *play(void (*frame)(struct cast *cast), uint64_t seed, unsigned omitted)
{
    struct sim sim;
    struct cast cast;
    shapes_code_begin(&cast, &sim, seed, omitted);
    for (; cast.frame < FRAMES; cast.frame++)
        frame(&cast);
    return sim_finish(&sim);
}

static bool names_line(const struct trace *trace, uint32_t site, const char *text, uint32_t line)
{
    return site && trace_frame(trace, site)->line == line &&
           strstr(text, sites_place(trace, site).text);
}

static bool is_right(const struct program *program, uint64_t seed)
{
    struct trace *trace = play(program->frame, seed, 0);
    struct analysis *analysis = shapes_code_analyse(trace, NULL, 0);
    const struct gpu_result *gpu = analysis->gpus.items;
    const struct cause *cause = gpu->causes.count ? gpu->causes.items : NULL;
    bool has_change = !program->change;
    for (size_t i = 0; !has_change && i < gpu->changes.count; i++) {
        const struct change *change = &gpu->changes.items[i];
        has_change = strcmp(change->id, program->change) == 0 &&
                     names_line(trace, change->site, change->text, program->change_line);
    }
    bool right = cause && cause->id == program->cause && has_change &&
                 names_line(trace, cause->site, cause->evidence, program->line) &&
                 !strstr(cause->evidence, "chance") && strstr(gpu->sentence, program->words);
    if (!right)
        print_error("%s, seed %u: %s\n%s\n%s\n", program->name, (unsigned)seed, gpu->sentence,
                    gpu->advice, cause ? cause->evidence : "no cause");
    analysis_close(analysis);
    trace_close(trace);
    return right;
}

TEST(each_cause_and_change_names_its_line)
{
    bool right = true;
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        for (uint64_t seed = 1; seed <= SEEDS; seed++)
            right &= is_right(&programs[i], seed);
    assert_true(right);
}

static bool has_cause(void (*frame)(struct cast *cast), unsigned omitted, enum cause_id id)
{
    struct trace *trace = play(frame, 1, omitted);
    struct analysis *analysis = shapes_code_analyse(trace, NULL, 0);
    bool found = false;
    for (size_t i = 0; i < analysis->gpus.items[0].causes.count; i++)
        found |= analysis->gpus.items[0].causes.items[i].id == id;
    analysis_close(analysis);
    trace_close(trace);
    return found;
}

TEST(the_records_decide_where_the_timing_misleads)
{
    assert_false(has_cause(passes_the_turn_through_a_feeder, SIM_NO_STATES, CAUSE_HOST_SERIAL));
    assert_false(has_cause(waits_for_a_third_threads_gil, SIM_NO_STATES, CAUSE_GIL));
    assert_true(has_cause(sleeps_in_step, SIM_NO_STATES, CAUSE_HOST_SERIAL));
    assert_false(has_cause(sleeps_in_step, 0, CAUSE_HOST_SERIAL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cause_and_change_names_its_line),
        cmocka_unit_test(the_records_decide_where_the_timing_misleads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
