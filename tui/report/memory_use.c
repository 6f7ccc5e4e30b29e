/* A meter that was not read is null or a dash, never 0. */
#include "tui/report/memory_use.h"

#include <math.h>
#include <stdio.h>

#include "model/analysis/results/results.h"
#include "model/analysis/summary/board.h"
#include "tui/report/prose.h"

struct memory_figures {
    int64_t mean_bytes, peak_bytes, first_bytes, last_bytes;
    int64_t total_bytes; /* UNMEASURED for a process */
};

static int64_t in_bytes(double mebibytes)
{
    return llround(fmax(mebibytes, 0) * (1 << 20));
}

static bool read_figures(const struct trace *trace, uint32_t id, struct span span,
                         struct memory_figures *figures)
{
    struct board_reading reading;
    if (!board_read(trace, id, span, &reading))
        return false;
    const struct meter *meter = &trace->meters.items[id];
    *figures = (struct memory_figures){
        in_bytes(reading.mean), in_bytes(reading.most), in_bytes(reading.first),
        in_bytes(reading.last),
        meter->full_scale > 0 ? in_bytes((double)meter->full_scale / meter->divisor) : UNMEASURED};
    return true;
}

static uint32_t meter_of_gpu(const struct trace *trace, int gpu)
{
    char key[32];
    snprintf(key, sizeof key, "gpu%.0d.memory", gpu);
    return board_meter(trace, key);
}

static void put_figures(struct json *json, const struct memory_figures *figures)
{
    json_integer(json, "mean_bytes", figures->mean_bytes);
    json_integer(json, "peak_bytes", figures->peak_bytes);
    json_integer(json, "first_bytes", figures->first_bytes);
    json_integer(json, "last_bytes", figures->last_bytes);
    json_measured(json, "total_bytes", figures->total_bytes);
}

static void put_meter(struct json *json, const char *key, const struct trace *trace, uint32_t meter,
                      struct span span)
{
    struct memory_figures figures;
    if (!read_figures(trace, meter, span, &figures)) {
        json_text(json, key, NULL);
        return;
    }
    json_begin_flat(json, key, '{');
    put_figures(json, &figures);
    json_end(json, '}');
}

void memory_use_json(struct json *json, const struct trace *trace, struct span span)
{
    struct memory_figures figures;
    json_begin(json, "memory", '{');
    put_meter(json, "board", trace, board_meter(trace, BOARD_MEMORY), span);
    json_begin(json, "gpus", '[');
    for (int gpu = 0; gpu < BOARD_GPUS_MOST; gpu++) {
        if (!read_figures(trace, meter_of_gpu(trace, gpu), span, &figures))
            continue;
        json_begin_flat(json, NULL, '{');
        json_integer(json, "id", gpu);
        put_figures(json, &figures);
        json_end(json, '}');
    }
    json_end(json, ']');
    json_end(json, '}');
}

void memory_use_process_json(struct json *json, const struct trace *trace, uint32_t process,
                             struct span span)
{
    put_meter(json, "memory", trace, board_process_meter(trace, BOARD_PROCESS_MEMORY, process),
              span);
    put_meter(json, "gpu_memory", trace,
              board_process_meter(trace, BOARD_PROCESS_GPU_MEMORY, process), span);
}

struct units_text memory_use_peak(const struct trace *trace, uint32_t process, const char *key,
                                  struct span span)
{
    struct memory_figures figures;
    return read_figures(trace, board_process_meter(trace, key, process), span, &figures)
               ? units_bytes((uint64_t)figures.peak_bytes)
               : (struct units_text){"-"};
}

static void print_meter(const struct trace *trace, uint32_t meter, struct span span,
                        const char *owner, const char *remark, bool *titled)
{
    struct memory_figures figures;
    char lead[32];
    if (!read_figures(trace, meter, span, &figures))
        return;
    if (!*titled)
        puts("\nMemory in use");
    *titled = true;
    snprintf(lead, sizeof lead, "  %-8s", owner);
    prose_paragraph(lead, "at most %s%s%s%s", units_bytes((uint64_t)figures.peak_bytes).text,
                    figures.total_bytes > 0 ? " of " : "",
                    figures.total_bytes > 0 ? units_bytes((uint64_t)figures.total_bytes).text : "",
                    remark);
}

void memory_use_text(const struct trace *trace, struct span span)
{
    bool titled = false;
    print_meter(trace, board_meter(trace, BOARD_MEMORY), span, "Board",
                board_shares_memory(trace) ? ". That includes the GPU's, which a process's figure "
                                             "may leave out"
                                           : "",
                &titled);
    for (int gpu = 0; gpu < BOARD_GPUS_MOST; gpu++) {
        char owner[16];
        snprintf(owner, sizeof owner, "GPU %d", gpu);
        print_meter(trace, meter_of_gpu(trace, gpu), span, owner, "", &titled);
    }
}
