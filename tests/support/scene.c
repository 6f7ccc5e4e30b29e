/* One thread launches two models in turn, on a stream each; a second process reads a camera. */
#include "tests/support/scene.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "model/naming/names.h"
#include "tests/support/unit.h"

static void add(struct trace *trace, enum lane_kind lane, uint32_t owner, struct label label,
                const char *name, int64_t start_us, int64_t end_us, uint32_t arg)
{
    if (label_is_range(&label) || label.kind == SLICE_MARK)
        arg = names_set(trace, &label, name);
    else
        label.name = trace_add_text(trace, name);
    struct slice slice = {start_us * US_NS, end_us * US_NS, trace_add_label(trace, &label), arg};
    assert_true(trace_add_slice(trace, trace_lane(trace, lane, owner), slice));
}

static void add_frame(struct scene *scene, int frame)
{
    static const struct label range = {.kind = SLICE_RANGE}, call = {.kind = SLICE_CALL};
    static const struct label kernel = {
        .kind = SLICE_KERNEL, .grid = {128, 2, 1}, .block = {256, 1, 1}, .registers = 40};
    struct trace *trace = scene->trace;
    int64_t at = frame * SCENE_FRAME_NS / US_NS;
    char name[32];
    snprintf(name, sizeof name, "frame %d", frame);
    add(trace, LANE_RANGES, 0, range, name, at, at + 8500, 0);
    for (uint32_t model = 0; model < 2; model++) {
        int64_t from = at + 500 + (int64_t)model * 4000;
        uint32_t id = (uint32_t)frame * 4 + model * 2 + 1;
        add(trace, LANE_RANGES, 0, range, model ? "classifier" : scene->name, from, from + 3700, 0);
        add(trace, LANE_CALLS, 0, call, "cudaLaunchKernel", from + 100, from + 400, id);
        add(trace, LANE_CALLS, 0, call, "cudaDeviceSynchronize", from + 450, from + 3600, id + 1);
        add(trace, LANE_STREAM, model, kernel, model ? "void nn::gemm<float>(int)" : scene->name,
            from + 500, from + 3500, id);
        add(trace, LANE_CPU, 0, (struct label){.kind = SLICE_CPU}, "", from, from + 500, 0);
    }
    add(trace, LANE_RANGES, 1, range, "read", at + 7000, at + (frame == 3 ? 9900 : 9500), 0);
    add(trace, LANE_MARKS, 1, (struct label){.kind = SLICE_MARK}, "sent", at + 9950, at + 9950, 0);
    add(trace, LANE_METER, 0, (struct label){.kind = SLICE_SAMPLE}, "", at, at + 10000, 600);
}

static void add_cast(struct scene *scene)
{
    struct trace *trace = scene->trace;
    for (int32_t p = 0; p < 2; p++) {
        uint32_t process = trace_add_process(trace, 100 + p),
                 thread = trace_thread(trace, process, 100 + p);
        trace->processes.items[process].name = trace_add_text(trace, p ? "camera" : scene->name);
        trace->processes.items[process].flags = p ? PROCESS_NO_CUDA : 0;
        trace->threads.items[thread].name = trace_add_text(trace, p ? "grabber" : "launcher");
    }
    uint32_t sleeper = trace_thread(trace, 0, 102), gpu = trace_add_gpu(trace, 0);
    trace->threads.items[sleeper].name = trace_add_text(trace, "sleeper");
    add(trace, LANE_CPU, sleeper, (struct label){.kind = SLICE_CPU}, "", 0, 1, 0);
    for (uint32_t number = 13; number <= 14; number++) {
        uint32_t stream = trace_stream(trace, 0, 1, number);
        trace->streams.items[stream].gpu = gpu;
        trace->streams.items[stream].kind = STREAM_NON_BLOCKING;
    }
    uint32_t load = trace_add_meter(trace, "gpu.load"), dla = trace_add_meter(trace, "dla0.load");
    struct meter *meter = &trace->meters.items[load];
    meter->name = trace_add_text(trace, "GPU load");
    meter->unit = trace_add_text(trace, "%");
    meter->divisor = 10;
    meter->full_scale = 1000;
    trace->meters.items[dla].name = trace_add_text(trace, "DLA 0");
    trace->meters.items[dla].absent = trace_add_text(trace, "only root may read it");
}

void scene_update(struct scene *scene)
{
    assert_true(trace_commit(scene->trace));
    assert_true(viewer_update(scene->viewer, (struct viewer_news){0}));
}

void scene_grow(struct scene *scene, int frames)
{
    struct trace *trace = scene->trace;
    for (int end = scene->frames + frames; scene->frames < end; scene->frames++)
        scene->add_frame(scene, scene->frames);
    trace->window.to_ns = scene->frames * SCENE_FRAME_NS;
    for (size_t p = 0; p < trace->processes.count; p++)
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            if (source != SOURCE_ELEMENTS)
                trace->processes.items[p].covered[source] = (struct span){0, trace->window.to_ns};
    scene_update(scene);
}

static void open_empty(struct scene *scene, enum viewer_mode mode, const char *name)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    *scene = (struct scene){.options = {.from_ns = -1, .to_ns = -1, .history_ns = 30 * SECOND_NS},
                            .trace = trace_open(),
                            .name = name};
    scene->trace->window = (struct span){0, 0};
    scene->viewer = viewer_open(scene->trace, "scene", mode, &scene->options);
    assert_non_null(scene->viewer);
}

void scene_open(struct scene *scene, enum viewer_mode mode, const char *name, int frames)
{
    open_empty(scene, mode, name);
    scene->add_frame = add_frame;
    add_cast(scene);
    scene_grow(scene, frames);
}

uint32_t scene_stack(struct scene *scene, const char *frames)
{
    char function[64], file[64], path[96];
    uint32_t stack = 0;
    for (int used; sscanf(frames, " %63s %63[^:]:%n", function, file, &used) == 2;) {
        char *rest;
        uint32_t line = (uint32_t)strtoul(frames + used, &rest, 10);
        snprintf(path, sizeof path, "%s/%s",
                 strcmp(file, "app.py") == 0 ? "/srv" : "/usr/lib/python3.8", file);
        const char *name = strcmp(function, "NAME") == 0 ? scene->name : function;
        stack = trace_add_frame(scene->trace,
                                (struct stack_frame){stack, trace_add_text(scene->trace, name),
                                                     trace_add_text(scene->trace, path), line, 0});
        frames = rest;
    }
    return stack;
}

enum {
    MAIN,
    DETECTOR,
    CLASSIFIER,
    HEARTBEAT,
    CAMERA
};

#define WORKER "_bootstrap threading.py:890 work app.py:50 "

static void add_threads_frame(struct scene *scene, int frame)
{
    static const struct {
        uint32_t thread;
        enum slice_kind kind;
        int64_t from_us, to_us;
        uint32_t arg;
        const char *stack;
    } slices[] = {
        {CAMERA, SLICE_WAIT_SLEEP, 0, 2000, WAKER_INTERRUPT, ""},
        {CAMERA, SLICE_RUNNING, 2000, 3000, 0, ""},
        {CAMERA, SLICE_WAIT_LOCK, 3000, 10000, 201, ""},
        {CAMERA, SLICE_STACK, 0, 3000, 1500, "camera app.py:13"},
        {CAMERA, SLICE_STACK, 3000, 10000, 6500, "camera app.py:14 put queues.py:89"},
        {DETECTOR, SLICE_WAIT_LOCK, 0, 2500, 300, ""},
        {DETECTOR, SLICE_RUNNING, 2500, 5000, 0, ""},
        {DETECTOR, SLICE_WAIT_GIL, 5000, 7500, 202, ""},
        {DETECTOR, SLICE_WAIT_CORE, 7500, 8000, 0, ""},
        {DETECTOR, SLICE_RUNNING, 8000, 10000, 0, ""},
        {DETECTOR, SLICE_GIL, 2500, 5000, 2000, ""},
        {DETECTOR, SLICE_GIL, 8000, 10000, 1500, ""},
        {DETECTOR, SLICE_STACK, 0, 2500, 2000,
         WORKER "detect app.py:26 get queues.py:102 __enter__ synchronize.py:95"},
        {DETECTOR, SLICE_STACK, 2500, 3000, 0, WORKER "detect app.py:29 NAME app.py:19"},
        {DETECTOR, SLICE_STACK, 3000, 10000, 6500, WORKER "detect app.py:29 NAME app.py:20"},
        {CLASSIFIER, SLICE_WAIT_IO, 0, 2500, WAKER_OUTSIDE, ""},
        {CLASSIFIER, SLICE_WAIT_GIL, 2500, 5000, 201, ""},
        {CLASSIFIER, SLICE_RUNNING, 5000, 7500, 0, ""},
        {CLASSIFIER, SLICE_WAIT_SLEEP, 7500, 10000, WAKER_INTERRUPT, ""},
        {CLASSIFIER, SLICE_GIL, 5000, 7500, 2000, ""},
        {CLASSIFIER, SLICE_GC, 7000, 7500, 0, ""},
        {CLASSIFIER, SLICE_STACK, 0, 10000, 9500, WORKER "classify app.py:33"},
        {HEARTBEAT, SLICE_WAIT_SLEEP, 0, 9990, WAKER_INTERRUPT, ""},
        {HEARTBEAT, SLICE_RUNNING, 9990, 10000, 0, ""},
        {HEARTBEAT, SLICE_STACK, 0, 10000, 9500, WORKER "beat app.py:60"},
        {MAIN, SLICE_WAIT_LOCK, 0, 10000, WAKER_UNKNOWN, ""},
        {MAIN, SLICE_STACK, 0, 10000, 9500, "<module> app.py:70 join threading.py:1011"},
    };
    int64_t at = frame * SCENE_FRAME_NS / US_NS;
    for (size_t i = 0; i < COUNT_OF(slices); i++) {
        struct label label = {.kind = slices[i].kind, .stack = scene_stack(scene, slices[i].stack)};
        if (slices[i].thread == MAIN && label.kind == SLICE_WAIT_LOCK)
            label.flags = LABEL_CUT_START | LABEL_CUT_END;
        add(scene->trace, slice_descriptors[label.kind].lane, slices[i].thread, label,
            label.kind == SLICE_WAIT_LOCK ? "futex" : "", at + slices[i].from_us,
            at + slices[i].to_us, slices[i].arg);
        if (label.kind == SLICE_RUNNING)
            add(scene->trace, LANE_CPU, slices[i].thread, (struct label){.kind = SLICE_CPU}, "",
                at + slices[i].from_us, at + slices[i].to_us, 0);
    }
}

void scene_open_threads(struct scene *scene, enum viewer_mode mode, const char *name, int frames)
{
    static const char *const names[] = {"MainThread", "detector", "classifier", "heartbeat",
                                        "camera"};
    open_empty(scene, mode, name);
    scene->add_frame = add_threads_frame;
    struct trace *trace = scene->trace;
    for (int32_t t = MAIN; t <= CAMERA; t++) {
        int32_t tid = t == CAMERA ? 300 : 200 + t;
        if (t == MAIN || t == CAMERA) {
            uint32_t process = trace_add_process(trace, tid);
            trace->processes.items[process].name = trace_add_text(trace, t ? "grab.py" : "app.py");
            trace->processes.items[process].flags = PROCESS_NO_CUDA | PROCESS_PYTHON;
        }
        uint32_t thread = trace_thread(trace, t == CAMERA, tid);
        trace->threads.items[thread].name = trace_add_text(trace, names[t]);
    }
    scene_grow(scene, frames);
}

void scene_close(struct scene *scene)
{
    assert_true(viewer_close(scene->viewer));
    trace_close(scene->trace);
    grid_release(&scene->grid);
    free(scene->text);
}

void scene_draw(struct scene *scene, int columns, int rows)
{
    assert_true(grid_resize(&scene->grid, columns, rows));
    viewer_draw(scene->viewer, &scene->grid);
}

const char *scene_press(struct scene *scene, const char *keys)
{
    int columns = scene->grid.cells ? scene->grid.columns : 100,
        rows = scene->grid.cells ? scene->grid.rows : 40;
    scene_draw(scene, columns, rows);
    while (*keys)
        viewer_press(scene->viewer, key_event_parse(&keys));
    scene_draw(scene, columns, rows);
    size_t size;
    free(scene->text);
    FILE *file = open_memstream(&scene->text, &size);
    grid_print(&scene->grid, false, file);
    fclose(file);
    return scene->text;
}

const char *scene_row(struct scene *scene, const char *label)
{
    static char row[4096];
    for (const char *line = scene_press(scene, ""); *line; line = strchr(line, '\n') + 1) {
        snprintf(row, sizeof row, "%.*s", (int)strcspn(line, "\n"), line);
        char *rule = strstr(row, "│"), *found = strstr(row, label);
        if (rule && found && found < rule)
            return rule + strlen("│");
    }
    fail_msg("no row is labelled '%s':\n%s", label, scene->text);
    return "";
}
