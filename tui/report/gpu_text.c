/* The causes, then the changes, then the figures. The models' rates are in the health table. */
#include "tui/report/gpu_text.h"

#include <stdio.h>
#include <string.h>

#include "model/naming/symbol.h"
#include "tui/report/answer_text.h"
#include "tui/report/hardware_text.h"
#include "tui/report/hardware_wording.h"
#include "tui/report/prose.h"
#include "tui/report/threads_text.h"

enum {
    MOST_ROWS = 16,
    MOST_KERNELS = 6,
    MOST_STREAMS = 3,
};

/* Prints nothing if there is nothing to say. */
static void print_words(const char *label, struct wording words)
{
    char lead[32];
    snprintf(lead, sizeof lead, "  %-16s", label);
    if (words.text[0])
        prose_paragraph(lead, "%s", words.text);
}

static bool is_fix_of(const struct gpu_result *gpu, size_t causes, const char *text)
{
    for (size_t i = 0; i < causes; i++)
        if (strstr(gpu->causes.items[i].fix, text))
            return true;
    return false;
}

static void print_changes(const struct gpu_result *gpu)
{
    if (gpu->changes.count > 0)
        puts("\n  Changes, best first, as predicted for the untraced program");
    for (size_t i = 0; i < gpu->changes.count; i++) {
        const struct change *change = &gpu->changes.items[i];
        char lead[32];
        snprintf(lead, sizeof lead, "  %-16s", wording_outlook(change->outlook));
        prose_paragraph(lead, "%s: %s", change->brief,
                        wording_speedup(change->speedup, change->low, change->high).text);
        print_words("", change->outlook == OUTLOOK_NO_HELP ? wording_latency(change)
                                                           : wording_effect(gpu, change));
        memset(lead, ' ', strlen(lead));
        if (change->outlook <= OUTLOOK_HEADROOM && !is_fix_of(gpu, gpu->causes.count, change->text))
            prose_paragraph(lead, "%s", change->text);
    }
}

static void print_models(const struct trace *trace, const struct gpu_result *gpu)
{
    for (size_t i = 0; i < gpu->models.count && i < MOST_ROWS; i++) {
        const struct model *model = &gpu->models.items[i];
        struct wording streams = {""};
        for (size_t s = 0; s < model->streams.count && s < MOST_STREAMS; s++)
            wording_append(&streams, "%s%u", s ? ", " : "",
                           trace->streams.items[model->streams.items[s]].number);
        prose_paragraph(i ? "            " : "  Models    ",
                        "%s, by %s: %llu %s in stream%s %s%s of pid %d", model->name,
                        analysis_grouping_name(model->grouping), (unsigned long long)model->kernels,
                        wording_launched(gpu), model->streams.count == 1 ? "" : "s", streams.text,
                        model->streams.count > MOST_STREAMS ? " and more" : "",
                        trace->processes.items[model->process].pid);
    }
    prose_rest(gpu->models.count, MOST_ROWS);
}

/* A lone pair's verdict is the GPU's. */
static void print_pairs(const struct gpu_result *gpu)
{
    if (gpu->pairs.count < 2)
        return;
    printf("\n  %-46s %9s  %s\n", "Pair", "together", "verdict");
    for (size_t i = 0; i < gpu->pairs.count && i < MOST_ROWS; i++) {
        const struct pair *pair = &gpu->pairs.items[i];
        putchar(' ');
        prose_cell(-46, "%s + %s", gpu->models.items[pair->a].name,
                   gpu->models.items[pair->b].name);
        prose_cell(9, "%s", prose_percent(pair->parallel_share).text);
        printf("  %s\n", analysis_verdict_name(pair->verdict));
    }
    prose_rest(gpu->pairs.count, MOST_ROWS);
}

static void print_causes(const struct trace *trace, const struct gpu_result *gpu)
{
    for (size_t i = 0; i < gpu->causes.count; i++) {
        const struct cause *cause = &gpu->causes.items[i];
        int64_t at_ns = max_ns(cause->at.from_ns, trace->window.from_ns) - trace->zero_ns;
        printf("\n  %s: %s of the lost overlap, as at %s\n", analysis_cause_name(cause->id),
               prose_percent(cause->share).text, units_seconds(at_ns, MS_NS).text);
        prose_paragraph("    ", "%s", cause->evidence);
        threads_text_source("    ", trace, cause->site);
        prose_paragraph("    Fix: ", "%s",
                        is_fix_of(gpu, i, cause->fix) ? "As above." : cause->fix);
    }
}

static void print_idle(const struct gpu_result *gpu)
{
    static const char *const words[IDLE_REASONS] = {[IDLE_COPYING] = "copying",
                                                    [IDLE_QUEUED] = "with work queued",
                                                    [IDLE_LAUNCHING] = "between launches",
                                                    [IDLE_WAITING] =
                                                        "while the host was in other CUDA calls",
                                                    [IDLE_HOST] = "while the host was elsewhere",
                                                    [IDLE_UNKNOWN] = "for no recorded reason"};
    char reasons[400] = "";
    int used = 0;
    for (enum idle_reason reason = 0; reason < IDLE_REASONS; reason++) {
        double share = (double)gpu->use.idle_ns[reason] / (double)gpu->judged_ns;
        if (share >= 0.005)
            used += snprintf(reasons + used, sizeof reasons - (size_t)used, "%s %s %s",
                             used ? "," : ":", prose_percent(share).text, words[reason]);
    }
    prose_paragraph("  Busy      ", "%s of %s; idle %s%s", prose_percent(gpu->use.busy_share).text,
                    units_time(gpu->judged_ns).text, prose_percent(1 - gpu->use.busy_share).text,
                    reasons);
}

static void print_use(const struct trace *trace, const struct gpu_result *gpu)
{
    const struct gpu_utilization *use = &gpu->use;
    if (use->busy_share < 0)
        return;
    print_idle(gpu);
    hardware_text_counters(gpu);
    if (use->copy_ns > 0)
        prose_paragraph("  Copies    ", "%s, of which %s hides behind kernels",
                        units_time(use->copy_ns).text,
                        prose_percent((double)use->copy_hidden_ns / (double)use->copy_ns).text);
    if (use->fill >= 0)
        prose_paragraph("  Occupancy ", "the grids allow %s, on average over kernel time",
                        prose_percent(use->fill).text);
    for (size_t i = 0; i < use->queue_waits.count && i < MOST_KERNELS; i++) {
        const struct queue_wait *wait = &use->queue_waits.items[i];
        prose_paragraph(i ? "            " : "  Queued    ", "median %s, p99 %s in pid %d",
                        units_time(wait->median_ns).text, units_time(wait->p99_ns).text,
                        trace->processes.items[wait->process].pid);
    }
    prose_rest(use->queue_waits.count, MOST_KERNELS);
}

static void print_kernels(const struct trace *trace, const struct gpu_utilization *use)
{
    if (use->kernels.count > 0)
        printf("\n  %-20s %7s %9s %9s %9s %9s %9s\n", "Kernel", "count", "sum", "median",
               "occupancy", "queued", "p99");
    for (size_t i = 0; i < use->kernels.count && i < MOST_KERNELS; i++) {
        const struct kernel_figures *kernel = &use->kernels.items[i];
        char name[128];
        putchar(' ');
        prose_cell(-20, "%s", symbol_short(trace_text(trace, kernel->name), name, sizeof name));
        prose_cell(7, "%llu", (unsigned long long)kernel->count);
        prose_cell(9, "%s", units_time(kernel->sum_ns).text);
        prose_cell(9, "%s", prose_time(kernel->median_ns).text);
        prose_cell(9, "%s", prose_percent(kernel->fill).text);
        prose_cell(9, "%s", prose_time(kernel->queue_median_ns).text);
        prose_cell(9, "%s", prose_time(kernel->queue_p99_ns).text);
        putchar('\n');
    }
    prose_rest(use->kernels.count, MOST_KERNELS);
    struct wording turns = hardware_wording_preempted(use);
    if (turns.text[0])
        prose_paragraph("  ", "%s", turns.text);
}

static void print_counts(const struct gpu_result *gpu)
{
    if (gpu->graphs > 0)
        prose_paragraph("  Graphs    ",
                        "%llu runs were recorded whole, and add up to %s. Their kernels are in no "
                        "figure of kernels",
                        (unsigned long long)gpu->graphs, units_time(gpu->graph_ns).text);
    if (gpu->graphs > 0 && gpu->kernels == 0)
        return;
    prose_paragraph("  Kernels   ", "%llu in %llu stream%s; they add up to %s and cover %s",
                    (unsigned long long)gpu->kernels, (unsigned long long)gpu->streams,
                    gpu->streams == 1 ? "" : "s", units_time(gpu->kernel_sum_ns).text,
                    units_time(gpu->kernel_busy_ns).text);
    if (gpu->overlap_ns > gpu->parallel_ns)
        prose_paragraph("  Overlap   ",
                        "%s in the picture, but only %s is real: the rest is taking turns",
                        units_time(gpu->overlap_ns).text, units_time(gpu->parallel_ns).text);
    else if (gpu->streams > 1 && gpu->graphs == 0)
        prose_paragraph("  Overlap   ", "%s",
                        gpu->overlap_ns ? units_time(gpu->overlap_ns).text : "none");
}

void gpu_text_print(const struct report *report, const struct gpu_result *gpu)
{
    const struct trace *trace = report->trace;
    const struct gpu *about = &trace->gpus.items[gpu->gpu];
    putchar('\n');
    prose_paragraph("", "GPU %d  %s", about->id, trace_text(trace, about->name));
    bool led = answer_text_kind(report) == ANSWER_VERDICT &&
               gpu == &report->analysis->gpus.items[report->analysis->lead];
    if (!led)
        prose_paragraph("  ", "%s: %s", analysis_verdict_name(gpu->verdict), gpu->sentence);
    if (!led && gpu->advice)
        prose_paragraph("  ", "→ %s", gpu->advice);
    if (!led && gpu->counters_advice)
        prose_paragraph("  ", "%s", gpu->counters_advice);
    print_words("Gain", wording_gain(gpu));
    print_words("Told apart", wording_proviso(gpu));
    print_causes(trace, gpu);
    print_changes(gpu);
    putchar('\n');
    print_models(trace, gpu);
    print_counts(gpu);
    print_use(trace, gpu);
    print_pairs(gpu);
    print_kernels(trace, &gpu->use);
    hardware_text_owners(trace, gpu);
}
