/* The prices were measured on x86-64 servers. An empty launch from C paid 1.4 to 2.5 µs, and one
 * from eager PyTorch 5 to 16, but neither paid half of the time from one launch to the next. A
 * board's slower CPU pays more, so the estimate is a guide and not a bound. */
#include "model/analysis/verdict/cost.h"

#include <math.h>

#include "model/trace/coverage.h"

/* CUPTI's record of one kernel, copy or memset, paid in its launch. */
#define LEAST_WORK_NS 1000.0
#define MOST_WORK_NS 16000.0
#define CALL_NS 600.0
#define RANGE_NS 130.0

enum {
    STEPS_SAMPLED = 256
};

struct price {
    double least_ns, most_ns;
};

static double count_slices(const struct trace *trace, uint32_t id, struct span span)
{
    size_t count = 0;
    for (size_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
        const struct row *row = trace->lanes.items[id].rows.items[r];
        count += row_starting_from(row, span.to_ns) - row_starting_from(row, span.from_ns);
    }
    return (double)count;
}

/* The most that one launch is likely to cost at the pace of this lane's calls or kernels. */
static double most_work_ns(const struct trace *trace, uint32_t id, struct span span)
{
    if (id == NO_ID || trace->lanes.items[id].rows.count == 0)
        return LEAST_WORK_NS;
    const struct row *row = trace->lanes.items[id].rows.items[0];
    size_t first = row_starting_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
    double sum_ns = 0, count = 0;
    for (size_t at = first + 1; at < end; at += (end - first) / STEPS_SAMPLED + 1, count++) {
        int64_t step_ns = row_slice(row, at).start_ns - row_slice(row, at - 1).start_ns;
        sum_ns += fmin(fmax((double)step_ns / 2, LEAST_WORK_NS), MOST_WORK_NS);
    }
    return count > 0 ? sum_ns / count : LEAST_WORK_NS;
}

static void charge(struct price *price, double count, double least_ns, double most_ns)
{
    price->least_ns += count * least_ns;
    price->most_ns += count * most_ns;
}

struct bill {
    double total_ns;
    struct price dearest; /* what one thread paid */
};

static void add_thread(struct bill *bill, struct price paid)
{
    bill->total_ns += paid.most_ns;
    if (paid.most_ns > bill->dearest.most_ns)
        bill->dearest = paid;
}

static void charge_process(const struct trace *trace, uint32_t process, struct span span,
                           struct bill *bill)
{
    double works = 0, calls = 0;
    struct price launches = {0};
    for (uint32_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        if (lane->process != process || (lane->kind != LANE_STREAM && lane->kind != LANE_CALLS))
            continue;
        double count = count_slices(trace, id, span);
        *(lane->kind == LANE_STREAM ? &works : &calls) += count;
        if (lane->kind == LANE_STREAM)
            charge(&launches, count, LEAST_WORK_NS, most_work_ns(trace, id, span));
    }
    /* With no calls, one thread is taken to launch it all. */
    if (!coverage_recorded(trace, process, SOURCE_CALLS))
        add_thread(bill, launches);
    /* A graph's kernels share one launch. */
    double launching = calls > 0 ? fmin(1, works / calls) : 0;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        if (thread->process != process)
            continue;
        struct price paid = {0};
        double own = count_slices(trace, thread->lanes[LANE_CALLS], span);
        charge(&paid, own, CALL_NS, CALL_NS);
        charge(&paid, own * launching, LEAST_WORK_NS,
               most_work_ns(trace, thread->lanes[LANE_CALLS], span));
        for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
            if (kinds_lane_is(kind, LANE_IS_ANNOTATION))
                charge(&paid, count_slices(trace, thread->lanes[kind], span), RANGE_NS, RANGE_NS);
        add_thread(bill, paid);
    }
}

struct tracing_cost cost_estimate(const struct trace *trace, struct span span)
{
    if (trace->origin != ORIGIN_DSTOP || span_length_ns(span) == 0)
        return (struct tracing_cost){UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED};
    struct bill bill = {0};
    for (uint32_t process = 0; process < trace->processes.count; process++)
        charge_process(trace, process, span, &bill);
    double length_ns = (double)span_length_ns(span);
    return (struct tracing_cost){(int64_t)bill.total_ns, fmin(1, bill.dearest.most_ns / length_ns),
                                 fmin(1, bill.dearest.least_ns / length_ns), UNMEASURED};
}
