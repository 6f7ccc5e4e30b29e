/* Reads the lanes of CPU turns, CUDA calls, waits and GPU work. */
#include "model/analysis/stages/spare.h"

#include "model/trace/merge.h"

/* A call that is shorter than this has had no time to sleep and wake. */
#define SHORTEST_SLEEP_NS (20 * US_NS)

double spare_cpu_part(const struct stage_tally *tally, uint32_t thread)
{
    return tally_part(tally, correlation_cpu_ns(tally->trace, thread, tally->span));
}

static int64_t lane_ns(const struct stage_tally *tally, uint32_t thread, enum lane_kind kind)
{
    return tally_lane_ns(tally->trace, tally->trace->threads.items[thread].lanes[kind],
                         tally->span);
}

/* Any call can wait for the GPU: a launch into a full queue, or a copy to pageable memory. */
static int64_t asleep_in_calls_ns(const struct stage_tally *tally, uint32_t thread)
{
    const struct trace *trace = tally->trace;
    if (lane_ns(tally, thread, LANE_CALLS) == 0)
        return 0;
    uint32_t id = trace->threads.items[thread].lanes[LANE_CALLS];
    const struct row *row = trace->lanes.items[id].rows.items[0];
    int64_t sum_ns = 0;
    size_t end = row_starting_from(row, tally->span.to_ns);
    for (size_t i = row_open_from(row, tally->span.from_ns); i < end; i++) {
        struct slice call = row_slice(row, i);
        struct span span = span_clip(tally->span, slice_span(call));
        if (span_length_ns(span) >= SHORTEST_SLEEP_NS)
            sum_ns += max_ns(0, span_length_ns(span) - correlation_cpu_ns(trace, thread, span));
    }
    return sum_ns;
}

double spare_outside_part(const struct stage_tally *tally, const struct thread_shares *view,
                          bool scheduled)
{
    int64_t cpu_ns = scheduled ? -1 : correlation_cpu_ns(tally->trace, view->thread, tally->span);
    int64_t all_ns = cpu_ns < 0 ? lane_ns(tally, view->thread, LANE_CALLS)
                                : cpu_ns + asleep_in_calls_ns(tally, view->thread);
    return tally_part(tally, max_ns(0, all_ns - (cpu_ns < 0 ? view->work_ns : view->awake_ns)));
}

double spare_waiting_part(const struct stage_tally *tally, const struct thread_shares *view)
{
    int64_t waits_ns = lane_ns(tally, view->thread, LANE_OS) - view->work_ns;
    return tally_part(tally, max_ns(waits_ns, view->waiting_ns));
}

struct cpu_use spare_cpu_use(const struct stage_tally *tally)
{
    struct cpu_use use = {NO_ID, 0, 0};
    const struct lane *lanes = tally->trace->lanes.items;
    for (uint32_t id = trace_first_lane(tally->trace, tally->process, LANE_CPU); id != NO_ID;
         id = lanes[id].next) {
        uint32_t thread = lanes[id].owner;
        double cpu = spare_cpu_part(tally, thread);
        double in_calls = tally_part(tally, lane_ns(tally, thread, LANE_CALLS) -
                                                asleep_in_calls_ns(tally, thread));
        use.sum += cpu > in_calls ? cpu - in_calls : 0;
        if (cpu > use.most) {
            use.most = cpu;
            use.busiest = thread;
        }
    }
    return use;
}

double spare_gpu_part(const struct stage_tally *tally)
{
    struct merge merge = {0};
    bool ok = true;
    for (uint32_t id = trace_first_lane(tally->trace, tally->process, LANE_STREAM);
         ok && id != NO_ID; id = tally->trace->lanes.items[id].next)
        ok = merge_add_lane(&merge, tally->trace, id, tally->span);
    int64_t busy_ns = 0;
    struct span rest = tally->span;
    for (struct placed at; merge_next(&merge, &at);) {
        busy_ns += span_length_ns(span_clip(rest, slice_span(at.slice)));
        rest.from_ns = max_ns(rest.from_ns, at.slice.end_ns);
    }
    merge_release(&merge);
    return ok ? tally_part(tally, busy_ns) : 1;
}
