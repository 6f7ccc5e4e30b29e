/* A part that was not recorded is left out. */
#include "tui/report/hardware_text.h"

#include <stdio.h>

#include "model/naming/symbol.h"
#include "tui/report/hardware_wording.h"
#include "tui/report/prose.h"

/* From here on, the figures while a kernel runs would repeat the means. */
#define ALWAYS_BUSY 0.95

enum {
    MOST_OWNERS = 6,
    MOST_HOLDERS = 8,
    MOST_CLIENTS = 3,
};

void hardware_text_counters(const struct gpu_result *gpu)
{
    struct wording busy = hardware_wording_shares(gpu->counters.while_busy);
    if (gpu->counters.sampled_ns == 0)
        return;
    prose_paragraph("  Counters  ", "%s",
                    hardware_wording_counters(&gpu->counters, gpu->judged_ns).text);
    if (busy.text[0] && gpu->counters.busy_share < ALWAYS_BUSY)
        prose_paragraph("            ", "while a kernel runs: %s", busy.text);
}

static void print_owner(const char *name, const struct own_counters *counters, bool *titled)
{
    if (!*titled)
        printf("\n  %-30s %9s %9s %9s %9s\n", "While it ran alone", "SMs", "warps", "tensor",
               "memory");
    *titled = true;
    putchar(' ');
    prose_cell(-30, "%s", name);
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        prose_cell(9, "%s", prose_percent(counters->shares.of[counter]).text);
    putchar('\n');
}

void hardware_text_owners(const struct trace *trace, const struct gpu_result *gpu)
{
    bool titled = false;
    char name[128];
    for (size_t i = 0; i < gpu->models.count && i < MOST_OWNERS; i++)
        if (gpu->models.items[i].counters.sampled_ns > 0)
            print_owner(gpu->models.items[i].name, &gpu->models.items[i].counters, &titled);
    for (size_t i = 0; i < gpu->use.kernels.count && i < MOST_OWNERS; i++) {
        const struct kernel_figures *kernel = &gpu->use.kernels.items[i];
        if (kernel->counters.sampled_ns > 0)
            print_owner(symbol_short(trace_text(trace, kernel->name), name, sizeof name),
                        &kernel->counters, &titled);
    }
}

static void print_slicing(const struct analysis *analysis)
{
    const struct slicing *slicing = &analysis->slicing;
    if (slicing->known_ns == 0)
        return;
    puts("\nWho held the GPU (a holder may be idle: this is not busy time)");
    prose_paragraph("  ", "%s",
                    hardware_wording_slicing(slicing, span_length_ns(analysis->span)).text);
    if (slicing->holders.count > 0)
        printf("  %-36s %7s %9s\n", "Process", "held", "turns");
    for (size_t i = 0; i < slicing->holders.count && i < MOST_HOLDERS; i++) {
        const struct holder_figures *holder = &slicing->holders.items[i];
        putchar(' ');
        prose_cell(-36, "%s", hardware_wording_process(holder->name, holder->pid).text);
        prose_cell(7, "%s", prose_percent(holder->share).text);
        prose_cell(9, "%llu", (unsigned long long)holder->turns);
        puts(holder->traced ? "" : "  kernels not traced");
    }
    prose_rest(slicing->holders.count, MOST_HOLDERS);
}

static void print_engine(const struct report *report, const struct engine_figures *engine)
{
    struct wording part =
        hardware_wording_part(engine->known_ns, span_length_ns(report->analysis->span));
    putchar(' ');
    prose_cell(-26, "%s", engine->name);
    prose_cell(7, "%s", prose_percent(engine->busy_share).text);
    prose_cell(9, "%s", wording_rate(engine->jobs_hz).text);
    prose_cell(9, "%s", prose_time(engine->median_ns).text);
    prose_cell(9, "%s", prose_time(engine->queue_median_ns).text);
    putchar('\n');
    if (part.text[0])
        prose_paragraph("    ", "%s", part.text);
    for (size_t i = 0; i < engine->clients.count && i < MOST_CLIENTS; i++)
        prose_paragraph("    ", "%s",
                        hardware_wording_client(report->trace, &engine->clients.items[i]).text);
    prose_rest(engine->clients.count, MOST_CLIENTS);
}

void hardware_text_print(const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    for (size_t i = 0; i < analysis->unseen_gpus.count; i++) {
        const struct unseen_gpu *gpu = &analysis->unseen_gpus.items[i];
        printf("\nGPU %d  no work was recorded\n", gpu->id);
        prose_paragraph(
            "  Counters  ", "%s",
            hardware_wording_counters(&gpu->counters, span_length_ns(analysis->span)).text);
    }
    print_slicing(analysis);
    if (analysis->engines.count > 0)
        printf("\n%-28s %7s %9s %9s %9s\n", "Engines", "busy", "jobs/s", "median", "queued");
    for (size_t i = 0; i < analysis->engines.count; i++)
        print_engine(report, &analysis->engines.items[i]);
}
