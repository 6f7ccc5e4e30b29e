/* The report for people: the answer, then what to doubt, then the detail. It fits 80 columns, and
 * long tables keep their first rows and say how many more --json has. */
#include "tui/report/report_text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "model/analysis/summary/board.h"
#include "model/analysis/verdict/counts.h"
#include "model/naming/symbol.h"
#include "model/trace/correlation.h"
#include "tui/report/memory_use.h"
#include "tui/report/prose.h"
#include "tui/report/threads_text.h"
#include "tui/report/wording.h"

enum {
    LEAD_BYTES = 32,
    MOST_ROWS = 16,
    MOST_KERNELS = 6,
    MOST_STAGES_EACH = 10,
    MOST_STREAMS = 3,
};

/* `lead` is then as many spaces. */
static void print_headline(char lead[LEAD_BYTES], const char *word, const char *sentence)
{
    snprintf(lead, LEAD_BYTES, "%s  ", word);
    for (char *letter = lead; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    prose_paragraph(lead, "%s", sentence);
    memset(lead, ' ', strlen(lead));
}

static void print_evidence(const char *lead, const struct report *report)
{
    const struct bottleneck *bottleneck = &report->stages->bottleneck;
    threads_text_source(lead, report->trace, bottleneck->wait_site);
    threads_text_source(lead, report->trace, bottleneck->site);
    if (bottleneck->evidence[0])
        prose_paragraph(lead, "%s", bottleneck->evidence);
}

static void print_verdict(const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    const struct bottleneck *bottleneck = &report->stages->bottleneck;
    char lead[LEAD_BYTES];
    if (stages_lead(report->trace, analysis, report->stages)) {
        print_headline(lead, stages_bottleneck_name(bottleneck->kind), bottleneck->sentence);
        print_evidence(lead, report);
        return;
    }
    print_headline(lead, analysis_verdict_name(analysis->verdict), analysis->sentence);
    if (analysis->advice)
        prose_paragraph(lead, "→ %s", analysis->advice);
}

static void print_head(const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    const struct trace *trace = report->trace;
    print_verdict(report);
    struct wording cost = wording_slowdown(analysis->cost.slowdown);
    putchar('\n');
    prose_paragraph("", "%s of %zu process%s; %llu records lost%s.%s%s%s",
                    units_time(span_length_ns(analysis->span)).text, trace->processes.count,
                    trace->processes.count == 1 ? "" : "es", (unsigned long long)analysis->lost,
                    analysis->complete ? "" : "; NOT COMPLETE", cost.text[0] ? " Tracing " : "",
                    cost.text, cost.text[0] ? "." : "");
    if (analysis->warnings.count > 0)
        puts("\nWarnings");
    for (size_t i = 0; i < analysis->warnings.count; i++) {
        const struct warning *warning = &analysis->warnings.items[i];
        if (warning->process == NO_ID)
            prose_paragraph("  ! ", "%s: %s", warning->id, warning->text);
        else
            prose_paragraph("  ! ", "%s, pid %d: %s", warning->id,
                            trace->processes.items[warning->process].pid, warning->text);
    }
}

static bool has_rates(const struct gpu_result *gpu)
{
    for (size_t i = 0; i < gpu->models.count; i++)
        if (gpu->models.items[i].rate_hz >= 0)
            return true;
    return false;
}

static void print_rates(const struct gpu_result *gpu)
{
    if (!has_rates(gpu))
        return;
    printf("\n  %-30s %8s %8s %8s %10s %8s\n", "Model", "fps", "alone", "untraced", "GPU/frame",
           "frames");
    for (size_t i = 0; i < gpu->models.count && i < MOST_ROWS; i++) {
        const struct model *model = &gpu->models.items[i];
        putchar(' ');
        prose_cell(-30, "%s", model->name);
        prose_cell(8, "%s", wording_rate(model->rate_hz).text);
        prose_cell(8, "%s", wording_rate(model->alone_hz).text);
        prose_cell(8, "%s", wording_rate(gpu->untraced_hz ? gpu->untraced_hz[i] : UNMEASURED).text);
        prose_cell(10, "%s", prose_time(model->frame_gpu_ns).text);
        prose_cell(8, "%s",
                   prose_count(model->rate_hz < 0 ? UNMEASURED : (int64_t)model->frames).text);
        putchar('\n');
    }
    prose_rest(gpu->models.count, MOST_ROWS);
}

/* Prints nothing if there is nothing to say. */
static void print_words(const char *label, struct wording words)
{
    char lead[32];
    snprintf(lead, sizeof lead, "  %-16s", label);
    if (words.text[0])
        prose_paragraph(lead, "%s", words.text);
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
        print_words("", wording_effect(gpu, change));
        memset(lead, ' ', strlen(lead));
        if (change->outlook <= OUTLOOK_HEADROOM)
            prose_paragraph(lead, "%s", change->text);
    }
}

static void print_models(const struct trace *trace, const struct gpu_result *gpu)
{
    if (gpu->models.count > 0)
        printf("\n  %-26s %8s %8s %9s  %-10s %s\n", "Model", "pid", "kernels", "busy", "grouped by",
               "streams");
    for (size_t i = 0; i < gpu->models.count && i < MOST_ROWS; i++) {
        const struct model *model = &gpu->models.items[i];
        putchar(' ');
        prose_cell(-26, "%s", model->name);
        prose_cell(8, "%d", trace->processes.items[model->process].pid);
        prose_cell(8, "%llu", (unsigned long long)model->kernels);
        prose_cell(9, "%s", units_time(model->busy_ns).text);
        printf("  %-10s", analysis_grouping_name(model->grouping));
        for (size_t s = 0; s < model->streams.count && s < MOST_STREAMS; s++)
            printf(" %u", trace->streams.items[model->streams.items[s]].number);
        puts(model->streams.count > MOST_STREAMS ? " .." : "");
    }
    prose_rest(gpu->models.count, MOST_ROWS);
}

static void print_pairs(const struct gpu_result *gpu)
{
    if (gpu->pairs.count > 0)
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
        printf("\n  %s: %s of the lost overlap, as at %.6f s\n", analysis_cause_name(cause->id),
               prose_percent(cause->share).text,
               (double)(max_ns(cause->at.from_ns, trace->window.from_ns) - trace->zero_ns) / 1e9);
        prose_paragraph("    ", "%s", cause->evidence);
        threads_text_source("    ", trace, cause->site);
        prose_paragraph("    Fix: ", "%s", cause->fix);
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
    putchar('\n');
    print_idle(gpu);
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
}

static void print_gpu(const struct report *report, const struct gpu_result *gpu)
{
    const struct trace *trace = report->trace;
    const struct gpu *about = &trace->gpus.items[gpu->gpu];
    putchar('\n');
    prose_paragraph("", "GPU %d  %s", about->id, trace_text(trace, about->name));
    if (report->analysis->gpus.count > 1)
        prose_paragraph("  ", "%s: %s", analysis_verdict_name(gpu->verdict), gpu->sentence);
    if (report->analysis->gpus.count > 1 && gpu->advice)
        prose_paragraph("  ", "→ %s", gpu->advice);
    print_rates(gpu);
    print_words("Gain", wording_gain(gpu));
    print_words("Told apart", wording_proviso(gpu));
    print_changes(gpu);
    print_causes(trace, gpu);
    putchar('\n');
    prose_paragraph("  Kernels   ", "%llu in %llu stream%s; they add up to %s and cover %s",
                    (unsigned long long)gpu->kernels, (unsigned long long)gpu->streams,
                    gpu->streams == 1 ? "" : "s", units_time(gpu->kernel_sum_ns).text,
                    units_time(gpu->kernel_busy_ns).text);
    if (gpu->overlap_ns > gpu->parallel_ns)
        prose_paragraph("  Overlap   ",
                        "%s in the picture, but only %s is real: the rest is taking turns",
                        units_time(gpu->overlap_ns).text, units_time(gpu->parallel_ns).text);
    else if (gpu->streams > 1)
        prose_paragraph("  Overlap   ", "%s",
                        gpu->overlap_ns ? units_time(gpu->overlap_ns).text : "none");
    print_models(trace, gpu);
    print_pairs(gpu);
    print_use(trace, gpu);
    print_kernels(trace, &gpu->use);
}

static void print_stage(const struct trace *trace, const struct stage *stage)
{
    char caption[256];
    putchar(' ');
    prose_cell(-21, "%s", stage_caption(trace, stage, caption, sizeof caption));
    prose_cell(8, "%d", trace->processes.items[stage->process].pid);
    prose_cell(7, "%llu", (unsigned long long)stage->count);
    prose_cell(8, stage->rate_hz < 1000 ? "%.1f" : "%.0f", stage->rate_hz);
    prose_cell(9, "%s", prose_time(stage->median_ns).text);
    prose_cell(9, "%s", prose_time(stage->self_ns).text);
    prose_cell(9, "%s", prose_time(stage->gpu_ns).text);
    putchar('\n');
}

static void print_stages(const struct report *report)
{
    const struct stages *stages = report->stages;
    bool tell = !stages_lead(report->trace, report->analysis, stages) &&
                (stages->count > 0 || stages->bottleneck.thread != NO_ID);
    if (tell) {
        puts(stages->count > 0 ? "\nStages" : "\nBottleneck");
        prose_paragraph("  ", "%s", stages->bottleneck.sentence);
        print_evidence("  ", report);
    }
    if (stages->count == 0)
        return;
    puts(tell ? "" : "\nStages");
    printf("  %-21s %8s %7s %8s %9s %9s %9s\n", "Stage", "pid", "count", "calls/s", "median",
           "self time", "GPU time");
    size_t shown = 0;
    for (size_t i = 0, in_process = 0; i < stages->count && shown < 3 * MOST_ROWS; i++) {
        bool same = i > 0 && stages->items[i - 1].process == stages->items[i].process;
        in_process = same ? in_process + 1 : 0;
        if (in_process < MOST_STAGES_EACH) {
            print_stage(report->trace, &stages->items[i]);
            shown++;
        }
    }
    prose_rest(stages->count, shown);
}

static void print_process(const struct trace *trace, uint32_t process, struct span span)
{
    struct counts counts = counts_of(trace, process, span);
    int64_t threads = 0, cpu_ns = UNMEASURED;
    for (uint32_t id = trace_first_thread(trace, process); id != NO_ID;
         id = trace->threads.items[id].next) {
        int64_t own_ns = correlation_cpu_ns(trace, id, span);
        cpu_ns = own_ns < 0 ? cpu_ns : max_ns(cpu_ns, 0) + own_ns;
        threads++;
    }
    putchar(' ');
    prose_cell(-21, "%s", trace_text(trace, trace->processes.items[process].name));
    prose_cell(8, "%d", trace->processes.items[process].pid);
    prose_cell(7, "%s", prose_count(threads).text);
    prose_cell(8, "%s", prose_count(counts.kernels).text);
    prose_cell(9, "%s", prose_count(counts.ranges).text);
    prose_cell(9, "%s", prose_time(cpu_ns).text);
    prose_cell(9, "%s", memory_use_peak(trace, process, BOARD_PROCESS_MEMORY, span).text);
    putchar('\n');
}

void report_text(const struct report *report)
{
    const struct trace *trace = report->trace;
    print_head(report);
    for (size_t i = 0; i < report->analysis->gpus.count; i++)
        print_gpu(report, &report->analysis->gpus.items[i]);
    print_stages(report);
    threads_text_table(trace, report->analysis->span);
    printf("\nProcesses (- was not recorded)\n  %-21s %8s %7s %8s %9s %9s %9s\n", "Name", "pid",
           "threads", "kernels", "ranges", "CPU time", "memory");
    for (uint32_t id = 0; id < trace->processes.count && id < 2 * MOST_ROWS; id++)
        print_process(trace, id, report->analysis->span);
    prose_rest(trace->processes.count, 2 * MOST_ROWS);
    memory_use_text(trace, report->analysis->span);
}
