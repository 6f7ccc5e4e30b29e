/* The prices are those of docs/performance.md, from an x86-64 server. A board's slower CPU pays
 * more, so the estimate is a guide and not a bound. */
#include "model/analysis/cost.h"

#include <math.h>

#include "model/coverage.h"

#define WORK_NS 2000.0 /* CUPTI's record of one kernel, copy or memset, paid in its launch */
#define CALL_NS 600.0
#define RANGE_NS 130.0

static double count_slices(const struct trace *trace, uint32_t id, struct span span)
{
    size_t count = 0;
    for (size_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
        const struct row *row = trace->lanes.items[id].rows.items[r];
        count += row_starting_from(row, span.to_ns) - row_starting_from(row, span.from_ns);
    }
    return (double)count;
}

/* Adds to the total, and gives the most that one of the process's threads paid. */
static double charge_process(const struct trace *trace, uint32_t process, struct span span,
                             double *total_ns)
{
    double works = 0, calls = 0, most_ns = 0;
    for (uint32_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        if (lane->process == process && (lane->kind == LANE_STREAM || lane->kind == LANE_CALLS))
            *(lane->kind == LANE_STREAM ? &works : &calls) += count_slices(trace, id, span);
    }
    /* A graph's kernels share one launch. With no calls, one thread is taken to launch it all. */
    double call_ns = calls > 0 ? CALL_NS + WORK_NS * fmin(1, works / calls) : 0;
    if (!coverage_recorded(trace, process, SOURCE_CALLS))
        *total_ns += most_ns = WORK_NS * works;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        if (thread->process != process)
            continue;
        double paid_ns = call_ns * count_slices(trace, thread->lanes[LANE_CALLS], span);
        for (enum lane_kind kind = LANE_RANGES; kind <= LANE_MARKS; kind++)
            paid_ns += RANGE_NS * count_slices(trace, thread->lanes[kind], span);
        *total_ns += paid_ns;
        most_ns = fmax(most_ns, paid_ns);
    }
    return most_ns;
}

struct tracing_cost cost_estimate(const struct trace *trace, struct span span)
{
    if (trace->origin != ORIGIN_DSTOP || span_length_ns(span) == 0)
        return (struct tracing_cost){UNMEASURED, UNMEASURED};
    double total_ns = 0, most_ns = 0;
    for (uint32_t process = 0; process < trace->processes.count; process++)
        most_ns = fmax(most_ns, charge_process(trace, process, span, &total_ns));
    return (struct tracing_cost){(int64_t)total_ns,
                                 fmin(1, most_ns / (double)span_length_ns(span))};
}
