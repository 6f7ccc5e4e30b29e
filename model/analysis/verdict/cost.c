/* The prices were measured on x86-64 servers. An empty launch from C paid 1.4 to 2.5 µs, and one
 * from eager PyTorch 5 to 16, but neither paid half of the time from one launch to the next. A
 * board's slower CPU pays more, so the estimate is a guide and not a bound. */
#include "model/analysis/verdict/cost.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/models/launches.h"
#include "model/trace/coverage.h"

/* CUPTI's record of one kernel, copy or memset, paid in its launch. */
#define LEAST_WORK_NS 1000.0
#define MOST_WORK_NS 16000.0
#define CALL_NS 600.0
/* A call's stack: a native one that is known, and 20 Python frames that are in no cache. */
#define LEAST_SITE_NS 170.0
#define MOST_SITE_NS 1300.0
#define RANGE_NS 130.0
/* Of the time in which the GPU waits for eager launches, --light is about this share. */
#define LIGHT_SHARE 0.13
/* Longer gaps may be a source's, which tracing does not slow, or a graph's launch, which it does.
 */
#define MOST_UNEXPLAINED 0.1

enum {
    STEPS_SAMPLED = 256,
    CALLS_SAMPLED = 1024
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

/* The share of this lane's last calls that have a stack. */
static double sited_share(const struct trace *trace, uint32_t id, struct span span)
{
    if (id == NO_ID || trace->lanes.items[id].rows.count == 0)
        return 0;
    const struct row *row = trace->lanes.items[id].rows.items[0];
    size_t first = row_starting_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
    size_t count = end - first < CALLS_SAMPLED ? end - first : CALLS_SAMPLED, sited = 0;
    for (size_t at = end - count; at < end; at++)
        sited += trace_label(trace, row_slice(row, at).label)->stack != 0;
    return count > 0 ? (double)sited / (double)count : 0;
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

static struct price price_of_thread(const struct trace *trace, const struct thread *thread,
                                    struct span span, double works_per_call)
{
    struct price paid = {0};
    double own = count_slices(trace, thread->lanes[LANE_CALLS], span);
    charge(&paid, own, CALL_NS, CALL_NS);
    charge(&paid, own * sited_share(trace, thread->lanes[LANE_CALLS], span), LEAST_SITE_NS,
           MOST_SITE_NS);
    charge(&paid, own * fmin(1, works_per_call), LEAST_WORK_NS,
           most_work_ns(trace, thread->lanes[LANE_CALLS], span));
    /* The further nodes of its graphs. */
    charge(&paid, own * fmax(0, works_per_call - 1), LEAST_WORK_NS, LEAST_WORK_NS);
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
        if (kinds_lane_is(kind, LANE_IS_ANNOTATION))
            charge(&paid, count_slices(trace, thread->lanes[kind], span), RANGE_NS, RANGE_NS);
    return paid;
}

/* Gives how many works a call of the process launches. With no calls, one thread launches all. */
static double charge_launches(const struct trace *trace, uint32_t process, struct span span,
                              struct bill *bill)
{
    double works = 0, calls = 0;
    struct price launches = {0};
    for (uint32_t id = trace_first_lane(trace, process, LANE_CALLS); id != NO_ID;
         id = trace->lanes.items[id].next)
        calls += count_slices(trace, id, span);
    for (uint32_t id = trace_first_lane(trace, process, LANE_STREAM); id != NO_ID;
         id = trace->lanes.items[id].next) {
        works += count_slices(trace, id, span);
        charge(&launches, count_slices(trace, id, span), LEAST_WORK_NS,
               most_work_ns(trace, id, span));
    }
    if (!coverage_recorded(trace, process, SOURCE_CALLS))
        add_thread(bill, launches);
    return calls > 0 ? works / calls : 0;
}

bool cost_estimate(const struct trace *trace, struct span span, struct tracing_cost *cost)
{
    *cost = (struct tracing_cost){UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED};
    if (trace->origin != ORIGIN_DSTOP || span_length_ns(span) == 0)
        return true;
    struct bill bill = {0};
    double *works_per_call = calloc(trace->processes.count + 1, sizeof *works_per_call);
    if (!works_per_call)
        return false;
    for (uint32_t process = 0; process < trace->processes.count; process++)
        works_per_call[process] = charge_launches(trace, process, span, &bill);
    for (const struct thread *thread = trace->threads.items;
         thread < trace->threads.items + trace->threads.count; thread++)
        add_thread(&bill, price_of_thread(trace, thread, span, works_per_call[thread->process]));
    free(works_per_call);
    double length_ns = (double)span_length_ns(span);
    *cost = (struct tracing_cost){(int64_t)bill.total_ns, fmin(1, bill.dearest.most_ns / length_ns),
                                  fmin(1, bill.dearest.least_ns / length_ns), UNMEASURED};
    return true;
}

double cost_unreplayed_slowdown(const struct graph *graph)
{
    const struct workload *load = graph->load;
    double sum = 0;
    for (size_t m = 0; m < graph->lineup->count; m++) {
        const struct model_work *model = &graph->lineup->items[m];
        int64_t waited_ns = 0, rested_ns = 0;
        for (size_t at = 1; at < model->works.count; at++) {
            const struct work *work = workload_at(load, &model->works, at);
            struct span gap = {workload_at(load, &model->works, at - 1)->end_ns, work->start_ns};
            if (graph->nodes[model->works.items[at]].met.kind != EDGE_UNSEEN)
                continue;
            bool eager = work->batch == NO_ID && span_length_ns(gap) < LONGEST_STEP_NS;
            *(eager ? &waited_ns : &rested_ns) += spans_within_ns(load->judged, gap);
        }
        double length_ns = (double)spans_within_ns(load->judged, model->present);
        if (!((double)rested_ns < MOST_UNEXPLAINED * length_ns))
            return UNMEASURED;
        sum += LIGHT_SHARE * (double)waited_ns / length_ns;
    }
    return sum / (double)graph->lineup->count;
}
