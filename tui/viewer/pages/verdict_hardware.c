/* A part that was not recorded is left out. */
#include "tui/viewer/pages/verdict_hardware.h"

#include <stdio.h>

#include "model/naming/caption.h"
#include "model/naming/symbol.h"
#include "tui/report/hardware_wording.h"

enum {
    OWNERS_LISTED = 8,
    CLIENTS_LISTED = 4,
    HOLDERS_LISTED = 16,
    BAR_WIDTH = 12,
    SHARE_WIDTH = 8,
};

static struct pen *write_bar(struct page *page, const char *label, enum style style, double share)
{
    struct pen *pen = &page_label(page, label)->pen;
    page_bar(pen, BAR_WIDTH, style, share);
    page_figure(pen, 5, STYLE_STRONG, page_percent(share).text);
    return pen;
}

static void write_note(struct page *page, struct wording words)
{
    if (words.text[0])
        page_wrap_text(page_label(page, ""), STYLE_PLAIN, words.text);
}

static void write_means(struct page *page, const struct counter_figures *counters, int64_t whole_ns)
{
    static const char *const labels[COUNTERS] = {"SMs active", "warps", "tensor cores", "memory"};
    static const enum gpu_bound bounds[COUNTERS] = {BOUND_SMS, GPU_BOUNDS, BOUND_TENSOR,
                                                    BOUND_MEMORY};
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        bool full = counters->bound == bounds[counter];
        struct pen *pen = write_bar(page, labels[counter], full ? STYLE_WARN : STYLE_GOOD,
                                    counters->mean.of[counter]);
        if (counters->while_busy.of[counter] >= 0)
            grid_format(pen, STYLE_DIM, "  %4s while a kernel runs",
                        page_percent(counters->while_busy.of[counter]).text);
        if (full)
            grid_text(pen, STYLE_WARN, "  full");
    }
    write_note(page, hardware_wording_part(counters->sampled_ns, whole_ns));
}

static void write_owner(struct page *page, const char *name, const struct own_counters *counters,
                        bool *titled)
{
    if (counters->sampled_ns == 0)
        return;
    if (!*titled) {
        page_line(page);
        grid_format(page_line(page), STYLE_DIM, "%*s%*s%*s%*s  while it ran alone", SHARE_WIDTH,
                    "SMs", SHARE_WIDTH, "warps", SHARE_WIDTH, "tensor", SHARE_WIDTH, "memory");
    }
    *titled = true;
    struct pen *pen = page_line(page);
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        page_figure(pen, SHARE_WIDTH, STYLE_PLAIN, page_percent(counters->shares.of[counter]).text);
    grid_format(pen, STYLE_PLAIN, "  %s", name);
}

void verdict_hardware_counters(struct page *page, const struct trace *trace,
                               const struct gpu_result *gpu)
{
    char buffer[CAPTION_BYTES];
    bool titled = false;
    if (gpu->counters.sampled_ns == 0)
        return;
    page_heading(page, "Counters: shares of the peak, of every process on the GPU");
    write_means(page, &gpu->counters, gpu->judged_ns);
    for (size_t i = 0; i < gpu->models.count && i < OWNERS_LISTED; i++)
        write_owner(page, gpu->models.items[i].name, &gpu->models.items[i].counters, &titled);
    for (size_t i = 0; i < gpu->use.kernels.count && i < OWNERS_LISTED; i++) {
        const struct kernel_figures *kernel = &gpu->use.kernels.items[i];
        write_owner(page, symbol_short(trace_text(trace, kernel->name), buffer, sizeof buffer),
                    &kernel->counters, &titled);
    }
}

static void write_slicing(struct page *page, const struct analysis *analysis)
{
    const struct slicing *slicing = &analysis->slicing;
    if (slicing->known_ns == 0)
        return;
    page_heading(page, "Who held the GPU: a holder may be idle, so this is not busy time");
    for (size_t i = 0; i < slicing->holders.count && i < HOLDERS_LISTED; i++) {
        const struct holder_figures *holder = &slicing->holders.items[i];
        struct pen *pen = write_bar(page, "held", STYLE_DIM, holder->share);
        grid_format(pen, STYLE_PLAIN, "  %s",
                    hardware_wording_process(holder->name, holder->pid).text);
        if (!holder->traced)
            grid_text(pen, STYLE_DIM, ", kernels not traced");
    }
    page_wrap_text(page_label(page, "switches"), STYLE_PLAIN,
                   hardware_wording_slicing(slicing, span_length_ns(analysis->span)).text);
}

static void write_engine(struct page *page, const struct trace *trace,
                         const struct engine_figures *engine, int64_t whole_ns)
{
    struct pen *pen = write_bar(page, engine->name, STYLE_GOOD, engine->busy_share);
    if (engine->jobs > 0)
        grid_format(pen, STYLE_DIM, "  %s/s, median %s, queued %s",
                    wording_rate(engine->jobs_hz).text, page_time(engine->median_ns).text,
                    page_time(engine->queue_median_ns).text);
    write_note(page, hardware_wording_part(engine->known_ns, whole_ns));
    for (size_t i = 0; i < engine->clients.count && i < CLIENTS_LISTED; i++)
        write_note(page, hardware_wording_client(trace, &engine->clients.items[i]));
}

void verdict_hardware_write(struct page *page, const struct trace *trace,
                            const struct analysis *analysis)
{
    char heading[CAPTION_BYTES];
    for (size_t i = 0; i < analysis->unseen_gpus.count; i++) {
        snprintf(heading, sizeof heading, "Counters of GPU %d, on which no work was recorded",
                 analysis->unseen_gpus.items[i].id);
        page_heading(page, heading);
        write_means(page, &analysis->unseen_gpus.items[i].counters, span_length_ns(analysis->span));
    }
    write_slicing(page, analysis);
    if (analysis->engines.count > 0)
        page_heading(page, "Engines: how busy each was, and who gave it jobs");
    for (size_t i = 0; i < analysis->engines.count; i++)
        write_engine(page, trace, &analysis->engines.items[i], span_length_ns(analysis->span));
}
