/* The report for people: the answer, then what to doubt, then the detail. It fits 80 columns, says
 * each thing once, and long tables say how many more rows --json has. */
#include "tui/report/report_text.h"

#include <stdio.h>

#include "model/analysis/summary/board.h"
#include "model/analysis/threads/states.h"
#include "model/analysis/verdict/counts.h"
#include "tui/report/answer_text.h"
#include "tui/report/gpu_text.h"
#include "tui/report/hardware_text.h"
#include "tui/report/memory_use.h"
#include "tui/report/prose.h"
#include "tui/report/stages_text.h"
#include "tui/report/threads_text.h"
#include "tui/report/warnings_text.h"

enum {
    MOST_PROCESSES = 32
};

static void print_recording(const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    const struct trace *trace = report->trace;
    struct wording cost = wording_slowdown(analysis->cost.slowdown);
    putchar('\n');
    prose_paragraph("", "%s of %zu process%s; %llu records lost%s.%s%s%s",
                    units_time(span_length_ns(analysis->span)).text, trace->processes.count,
                    trace->processes.count == 1 ? "" : "es", (unsigned long long)analysis->lost,
                    analysis->complete ? "" : "; NOT COMPLETE", cost.text[0] ? " Tracing " : "",
                    cost.text, cost.text[0] ? "." : "");
}

static void print_process(const struct trace *trace, uint32_t process, struct span span)
{
    struct counts counts = counts_of(trace, process, span);
    int64_t threads = 0, cpu_ns = UNMEASURED;
    for (uint32_t id = trace_first_thread(trace, process); id != NO_ID;
         id = trace->threads.items[id].next) {
        if (states_is_dstops(trace, id))
            continue;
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
    answer_text_print(report);
    print_recording(report);
    warnings_text_print(report);
    for (size_t i = 0; i < report->analysis->gpus.count; i++)
        gpu_text_print(report, &report->analysis->gpus.items[i]);
    hardware_text_print(report);
    stages_text_print(report);
    threads_text_table(trace, report->analysis->span);
    printf("\nProcesses (- was not recorded; memory is the most that was resident)\n  %-21s %8s "
           "%7s %8s %9s %9s %9s\n",
           "Name", "pid", "threads", "kernels", "ranges", "CPU time", "memory");
    for (uint32_t id = 0; id < trace->processes.count && id < MOST_PROCESSES; id++)
        print_process(trace, id, report->analysis->span);
    prose_rest(trace->processes.count, MOST_PROCESSES);
    memory_use_text(trace, report->analysis->span);
}
