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
        add_frame(scene, scene->frames);
    trace->window.to_ns = scene->frames * SCENE_FRAME_NS;
    for (size_t p = 0; p < trace->processes.count; p++)
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            if (source != SOURCE_ELEMENTS)
                trace->processes.items[p].covered[source] = (struct span){0, trace->window.to_ns};
    scene_update(scene);
}

void scene_open(struct scene *scene, enum viewer_mode mode, const char *name, int frames)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    *scene = (struct scene){.options = {.from_ns = -1, .to_ns = -1, .history_ns = 30 * SECOND_NS},
                            .trace = trace_open(),
                            .name = name};
    scene->trace->window = (struct span){0, 0};
    scene->viewer = viewer_open(scene->trace, "scene", mode, &scene->options);
    assert_non_null(scene->viewer);
    add_cast(scene);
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
