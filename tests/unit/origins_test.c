/* Models are named and told apart by where they are launched, on simulated programs with stacks,
 * for many seeds. The seed chooses which launches have one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/naming/sites.h"
#include "tests/support/shapes_code.h"
#include "tests/support/unit.h"

enum {
    SEEDS = 6,
    FRAMES = 30,
};

static void at(struct cast *c, uint32_t line)
{
    sim_line(c->sim, c->threads[0], line);
}

static void call(struct cast *c, uint32_t from, const char *function, uint32_t line)
{
    at(c, from);
    sim_enter(c->sim, c->threads[0], function, APP, line);
}

static void leave(struct cast *c)
{
    sim_leave(c->sim, c->threads[0]);
}

static void run(struct cast *c, uint32_t line, const char *forward, uint32_t first)
{
    at(c, line);
    shapes_code_network(c, 0, forward, first, false);
}

static void read_back(struct cast *c, uint32_t line)
{
    at(c, line);
    shapes_code_read_back(c, 0);
}

static void kernels(struct cast *c, uint32_t line, uint32_t first, uint32_t count)
{
    at(c, line);
    shapes_code_kernels(c, 0, first, count);
}

static void two_functions(struct cast *c)
{
    for (uint32_t m = 0; m < 2; m++) {
        call(c, 40 + m, m ? "classify" : "detect", 10 * (m + 1));
        sim_copy(c->sim, c->threads[0], c->streams[0], COPY_HOST_TO_DEVICE, MEMORY_PINNED);
        kernels(c, 10 * (m + 1) + 1, 90, 2);
        run(c, 10 * (m + 1) + 2, "Net.forward", 40 * m);
        read_back(c, 10 * (m + 1) + 3);
        leave(c);
    }
}

static void two_classes_from_one_line(struct cast *c)
{
    for (uint32_t m = 0; m < 2; m++) {
        run(c, 40, m ? "MobileNet.forward" : "ResNet.forward", 40 * m);
        read_back(c, 41);
    }
}

static void one_class_from_one_line(struct cast *c)
{
    for (uint32_t m = 0; m < 2; m++) {
        run(c, 40, "Net.forward", 40 * m);
        read_back(c, 41);
    }
}

static void twins_from_two_lines(struct cast *c)
{
    for (uint32_t m = 0; m < 2; m++) {
        run(c, 40 + 2 * m, "Net.forward", 0);
        read_back(c, 41 + 2 * m);
    }
}

static void twins_through_a_helper(struct cast *c)
{
    for (uint32_t m = 0; m < 2; m++) {
        call(c, 40 + m, m ? "classify" : "detect", 0);
        call(c, 10 * (m + 1), "infer", 0);
        kernels(c, 5, 0, 3);
        read_back(c, 6);
        leave(c);
        leave(c);
    }
}

static void functions_from_one_line(struct cast *c)
{
    for (uint32_t m = 0; m < 2; m++) {
        call(c, 40, m ? "classify" : "detect", 0);
        kernels(c, 10 * (m + 1), 0, 3);
        read_back(c, 10 * (m + 1) + 1);
        leave(c);
    }
}

static void no_wait_between(struct cast *c)
{
    run(c, 40, "ResNet.forward", 0);
    run(c, 41, "MobileNet.forward", 40);
    read_back(c, 42);
}

/* As TensorRT's after a late attach, with no ranges. */
static void engines_with_no_wait_between(struct cast *c)
{
    kernels(c, 40, 0, 40);
    kernels(c, 41, 40, 30);
    read_back(c, 42);
}

static void layers_from_two_lines(struct cast *c)
{
    for (uint32_t layer = 0; layer < 20; layer++)
        kernels(c, 40 + layer / 10, layer / 10 * 4, 4);
    read_back(c, 42);
}

static void enqueue_twice(struct cast *c, const char *library)
{
    for (uint32_t m = 0; m < 2; m++) {
        at(c, 40 + m);
        sim_push_nameless(c->sim, c->threads[0], library);
        for (uint32_t layer = 0; layer < 4 + m; layer++) {
            sim_push_nameless(c->sim, c->threads[0], library);
            shapes_code_kernels(c, 0, layer, 1);
            sim_pop(c->sim, c->threads[0]);
        }
        sim_pop(c->sim, c->threads[0]);
    }
    read_back(c, 42);
}

static void nameless_engines(struct cast *c)
{
    enqueue_twice(c, "libnvinfer.so.8");
}

static void nameless_ranges(struct cast *c)
{
    enqueue_twice(c, "libengine.so");
}

static void nameless_engines_in_a_range(struct cast *c)
{
    sim_push(c->sim, c->threads[0], "frame", -1);
    nameless_engines(c);
    sim_pop(c->sim, c->threads[0]);
}

static void networks_in_a_range(struct cast *c)
{
    sim_push(c->sim, c->threads[0], "=both", -1);
    call(c, 50, "infer", 0);
    twins_from_two_lines(c);
    leave(c);
    sim_pop(c->sim, c->threads[0]);
}

static void waits_in_its_forward(struct cast *c)
{
    kernels(c, 39, 90, 2);
    at(c, 40);
    shapes_code_network(c, 0, "Net.forward", 0, true);
    read_back(c, 41);
}

static void function_with_many_lines(struct cast *c)
{
    call(c, 40, "network", 0);
    for (uint32_t line = 0; line < 12; line++)
        kernels(c, 10 + line, 2 * line, 2);
    leave(c);
    read_back(c, 41);
}

static void layers_that_each_wait(struct cast *c)
{
    for (uint32_t layer = 0; layer < 6; layer++) {
        call(c, 40 + layer, "layer", 0);
        kernels(c, 10, 0, 3);
        read_back(c, 11);
        leave(c);
    }
}

static void lines_that_each_wait(struct cast *c)
{
    for (uint32_t half = 0; half < 2; half++) {
        call(c, 40 + 2 * half, "launch", 5);
        shapes_code_kernels(c, 0, half, 1 + 2 * half);
        leave(c);
        read_back(c, 41 + 2 * half);
    }
}

static void stages_that_each_wait(struct cast *c)
{
    static const char *const stages[] = {"prepare", "infer", "finish"};
    for (uint32_t i = 0; i < 3; i++) {
        call(c, 40 + i, stages[i], 0);
        kernels(c, 10 * (i + 1), 10 * i, i == 1 ? 7 : 1);
        read_back(c, 10 * (i + 1) + 1);
        leave(c);
    }
}

static void prompt_then_tokens(struct cast *c)
{
    for (uint32_t token = 0; token < 4; token++) {
        run(c, token ? 42 : 40, "Net.forward", 0);
        read_back(c, token ? 43 : 41);
    }
}

static void one_worker_function(struct cast *c)
{
    for (int t = 0; t < 2; t++) {
        sim_line(c->sim, c->threads[t], 40);
        shapes_code_network(c, t, "Net.forward", 0, false);
        shapes_code_read_back(c, t);
    }
}

static void named_threads(struct cast *c)
{
    for (int t = 0; t < 2; t++)
        c->sim->trace->threads.items[c->threads[t]].name =
            trace_add_text(c->sim->trace, t ? "rear" : "app");
    one_worker_function(c);
}

/* Once, and for longer than all the frames together. */
static void with_a_rare_job(struct cast *c, int t)
{
    call(c, 40, "detect", 0);
    kernels(c, 10, 0, 3);
    read_back(c, 11);
    leave(c);
    sim_sleep_until(c->sim, c->threads[0], (c->frame + 1) * 33 * MS_NS);
    if (c->frame != FRAMES / 2)
        return;
    sim_sleep_until(c->sim, c->threads[t], sim_now_ns(c->sim, c->threads[0]));
    sim_enter(c->sim, c->threads[t], "train", APP, 70);
    sim_launch(c->sim, c->threads[t], c->streams[0], 2, 60000, SIM_FULL_GRID);
    sim_wait(c->sim, c->threads[t], "cudaStreamSynchronize", c->streams[0]);
    sim_leave(c->sim, c->threads[t]);
}

static void rare_job_in_its_thread(struct cast *c)
{
    with_a_rare_job(c, 0);
}

static void rare_job_in_another_thread(struct cast *c)
{
    c->sim->trace->threads.items[c->threads[1]].name = trace_add_text(c->sim->trace, "trainer");
    with_a_rare_job(c, 1);
}

/* Forked from different lines, which is not where their models are launched. */
static void in_workers(struct cast *c, const char *first, const char *second)
{
    for (int t = 0; t < 2 && c->frame == 0; t++) {
        uint32_t process = sim_process(c->sim, PROCESS_PYTHON);
        c->sim->trace->processes.items[process].name =
            trace_add_text(c->sim->trace, t ? second : first);
        c->threads[t] = sim_thread(c->sim, process);
        c->streams[t] = sim_stream(c->sim, process, STREAM_DEFAULT);
        sim_enter(c->sim, c->threads[t], "<module>", APP, 90 + (uint32_t)t);
        sim_enter(c->sim, c->threads[t], "run", "/usr/lib/python3.8/multiprocessing/process.py",
                  108);
        sim_enter(c->sim, c->threads[t], "work", APP, 1);
    }
    one_worker_function(c);
}

static void named_workers(struct cast *c)
{
    in_workers(c, "front", "rear");
}

static void nameless_workers(struct cast *c)
{
    in_workers(c, "ForkProcess-1", "ForkProcess-2");
}

/* Each model as its name, without an id that follows, and the line of its site; in order. NULL
 * is one model at any line. */
#define PROGRAM(frame, models)                                                                     \
    {                                                                                              \
#frame, frame, models                                                                      \
    }
static const struct program {
    const char *name;
    void (*frame)(struct cast *cast);
    const char *models;
} programs[] = {
    PROGRAM(two_functions, "classify 22 site, detect 12 site"),
    PROGRAM(two_classes_from_one_line, "MobileNet 40 site, ResNet 40 site"),
    PROGRAM(one_class_from_one_line, "loop 40 wait, loop 40 wait"),
    PROGRAM(twins_from_two_lines, "app.py:40 40 site, app.py:42 42 site"),
    PROGRAM(twins_through_a_helper, "classify 20 site, detect 10 site"),
    PROGRAM(functions_from_one_line, "classify 20 site, detect 10 site"),
    PROGRAM(no_wait_between, "MobileNet 41 site, ResNet 40 site"),
    PROGRAM(engines_with_no_wait_between, "app.py:40 40 site, app.py:41 41 site"),
    PROGRAM(layers_from_two_lines, NULL),
    PROGRAM(nameless_engines, "app.py:40 40 site, app.py:41 41 site"),
    PROGRAM(nameless_ranges, "app.py:40 40 site, app.py:41 41 site"),
    PROGRAM(nameless_engines_in_a_range, "app.py:40 40 site, app.py:41 41 site"),
    PROGRAM(networks_in_a_range, NULL),
    PROGRAM(waits_in_its_forward, "loop 40 site"),
    PROGRAM(function_with_many_lines, "loop 40 site"),
    PROGRAM(layers_that_each_wait, NULL),
    PROGRAM(lines_that_each_wait, NULL),
    PROGRAM(stages_that_each_wait, "infer 20 site"),
    PROGRAM(prompt_then_tokens, "loop 42 site"),
    PROGRAM(one_worker_function, "loop 40 stream, loop 40 stream"),
    PROGRAM(named_threads, "app 40 stream, rear 40 stream"),
    PROGRAM(rare_job_in_its_thread, "detect 10 site"),
    PROGRAM(rare_job_in_another_thread, "detect 10 site"),
    PROGRAM(named_workers, "front 40 process, rear 40 process"),
    PROGRAM(nameless_workers, "work 40 process, work 40 process"),
};

static struct trace *play(void (*frame)(struct cast *cast), uint64_t seed)
{
    struct sim sim;
    struct cast cast;
    shapes_code_begin(&cast, &sim, seed, 0);
    for (; cast.frame < FRAMES; cast.frame++)
        frame(&cast);
    return sim_finish(&sim);
}

static struct site_text describe(const struct trace *trace, const struct model *model)
{
    struct site_text out;
    assert_int_not_equal(model->site, 0);
    snprintf(out.text, sizeof out.text, "%.*s %u %s", (int)strcspn(model->name, " "), model->name,
             trace_frame(trace, model->site)->line, analysis_grouping_name(model->grouping));
    return out;
}

static bool is_right(const struct program *program, uint64_t seed)
{
    struct trace *trace = play(program->frame, seed);
    struct analysis *analysis = shapes_code_analyse(trace, NULL, 0);
    const struct gpu_result *gpu = analysis->gpus.items;
    struct site_text first = describe(trace, gpu->models.items);
    struct site_text last = describe(trace, &gpu->models.items[gpu->models.count - 1]);
    bool in_order = strcmp(first.text, last.text) <= 0;
    char found[500];
    snprintf(found, sizeof found, gpu->models.count == 1 ? "%s" : "%s, %s",
             in_order ? first.text : last.text, in_order ? last.text : first.text);
    bool right = program->models ? gpu->models.count <= 2 && strcmp(found, program->models) == 0
                                 : gpu->models.count == 1;
    if (gpu->models.count == 2)
        right = right && strcmp(gpu->models.items[0].name, gpu->models.items[1].name) != 0 &&
                gpu->models.items[0].frames >= FRAMES - 3 &&
                gpu->models.items[1].frames >= FRAMES - 3;
    if (!right)
        print_error("%s, seed %u: %zu models: %s\n", program->name, (unsigned)seed,
                    gpu->models.count, found);
    analysis_close(analysis);
    trace_close(trace);
    return right;
}

TEST(each_program_has_its_models_with_their_names_and_sites)
{
    bool right = true;
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        for (uint64_t seed = 1; seed <= SEEDS; seed++)
            right &= is_right(&programs[i], seed);
    assert_true(right);
}

TEST(networks_with_no_wait_between_them_each_get_their_own_kernels)
{
    struct trace *trace = play(no_wait_between, 1);
    struct analysis *analysis = shapes_code_analyse(trace, NULL, 0);
    for (size_t m = 0; m < 2; m++)
        assert_in_range(analysis->gpus.items[0].models.items[m].frame_gpu_ns, 40 * 40 * US_NS,
                        40 * 42 * US_NS);
    analysis_close(analysis);
    trace_close(trace);
}

TEST(only_a_name_that_an_edit_leaves_alone_lasts)
{
    for (int by_line = 0; by_line < 2; by_line++) {
        struct trace *trace = play(by_line ? twins_from_two_lines : two_functions, 1);
        struct analysis *analysis = shapes_code_analyse(trace, NULL, 0);
        assert_int_equal(analysis->gpus.items[0].models.items[0].name_lasts, !by_line);
        analysis_close(analysis);
        trace_close(trace);
    }
}

TEST(the_user_can_name_a_model_by_its_function_or_its_line)
{
    static const char *const texts[] = {"detect", "app.py:22", "app.py:2"};
    struct trace *trace = play(two_functions, 1);
    for (size_t count = 1; count <= COUNT_OF(texts); count++) {
        struct analysis *analysis = shapes_code_analyse(trace, texts, count);
        const struct gpu_result *gpu = analysis->gpus.items;
        static const enum verdict verdicts[] = {VERDICT_SINGLE, VERDICT_SERIAL, VERDICT_UNKNOWN};
        assert_int_equal(gpu->verdict, verdicts[count - 1]);
        for (const struct model *model = gpu->models.items;
             model < gpu->models.items + gpu->models.count; model++) {
            assert_int_equal(model->grouping, GROUPED_BY_USER);
            assert_int_equal(trace_frame(trace, model->site)->line,
                             strcmp(model->name, "detect") == 0 ? 12 : 22);
            assert_in_range(model->kernels, (FRAMES - 1) * 42, (FRAMES + 1) * 42);
        }
        analysis_close(analysis);
    }
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_program_has_its_models_with_their_names_and_sites),
        cmocka_unit_test(networks_with_no_wait_between_them_each_get_their_own_kernels),
        cmocka_unit_test(only_a_name_that_an_edit_leaves_alone_lasts),
        cmocka_unit_test(the_user_can_name_a_model_by_its_function_or_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
