/* Idle time is put down to the work that ended it. */
#include "model/analysis/verdict/utilization.h"

#include <stdlib.h>

#include "model/analysis/work/occupancy.h"
#include "model/base/quantile.h"
#include "model/trace/coverage.h"

/* Half of a context's time slice. */
#define STALL_NS (500 * US_NS)

enum {
    FEWEST_STALLS = 5
};

struct idling {
    const struct workload *load;
    int64_t *idle_ns;
    int64_t stalled_ns;
    size_t stalls;
};

/* The event may be another GPU's, and the trace may show only the call. */
static bool waited_for_event(const struct workload *load, const struct work *work)
{
    const struct work *ahead = workload_previous(load, work);
    return work->after_ns != TIME_MIN || !ahead || ahead->thread == NO_ID ||
           waits_for_event(load->waits, work->thread,
                           (struct span){ahead->call.to_ns, work->call.from_ns});
}

static void explain_gap(struct idling *idling, struct span gap, const struct work *next)
{
    const struct workload *load = idling->load;
    const struct span *stretch = &load->judged->items[spans_after(load->judged, gap.to_ns - 1)];
    if (next->thread == NO_ID || stretch == load->judged->items + load->judged->count)
        return;
    gap = span_clip(gap, *stretch);
    struct span before = {gap.from_ns, min_ns(gap.to_ns, next->call.from_ns)};
    struct span queued = {max_ns(gap.from_ns, next->call.to_ns), gap.to_ns};
    if (span_length_ns(gap) <= BURST_GAP_NS && next->call.to_ns > gap.from_ns &&
        !waits_within(load->waits, next->thread, before, NULL)) {
        idling->idle_ns[IDLE_LAUNCHING] += span_length_ns(gap);
        return;
    }
    const struct slice *waits;
    int64_t waiting_ns = 0;
    size_t count =
        span_length_ns(before) ? waits_within(load->waits, next->thread, before, &waits) : 0;
    for (size_t i = 0; i < count; i++)
        waiting_ns +=
            span_length_ns(span_clip(before, (struct span){waits[i].start_ns, waits[i].end_ns}));
    /* A copy from pageable memory spends its call on the host. */
    idling->idle_ns[next->computes ? IDLE_LAUNCHING : IDLE_WAITING] +=
        span_length_ns(span_clip(gap, next->call));
    idling->idle_ns[IDLE_WAITING] += waiting_ns;
    idling->idle_ns[IDLE_HOST] += span_length_ns(before) - waiting_ns;
    idling->idle_ns[IDLE_QUEUED] += span_length_ns(queued);
    if (span_length_ns(queued) >= STALL_NS && next->computes && !waited_for_event(load, next)) {
        idling->stalled_ns += span_length_ns(queued);
        idling->stalls++;
    }
}

static bool copies_recorded(const struct workload *load, const struct gpu_result *result)
{
    for (size_t i = 0; i < result->models.count; i++)
        if (!coverage_recorded(load->trace, result->models.items[i].process, SOURCE_COPIES))
            return false;
    return true;
}

static bool any_launch_recorded(const struct workload *load)
{
    for (size_t i = 0; i < load->works.count; i++)
        if (load->works.items[i].thread != NO_ID)
            return true;
    return false;
}

static bool measure_time(const struct workload *load, struct gpu_result *result,
                         int64_t *stalled_ns)
{
    struct gpu_utilization *use = &result->use;
    struct spans kernels = {0}, copies = {0}, anything = {0};
    struct idling idling = {.load = load, .idle_ns = use->idle_ns};
    int64_t reach_ns = TIME_MIN;
    bool ok = true;
    for (size_t i = 0; ok && i < load->works.count; i++) {
        const struct work *work = &load->works.items[i];
        struct span run = {work->start_ns, work->end_ns};
        if (reach_ns < run.from_ns)
            explain_gap(&idling, (struct span){reach_ns, run.from_ns}, work);
        reach_ns = max_ns(reach_ns, run.to_ns);
        ok = spans_add_within(&anything, run, load->judged);
        if (work->computes || trace_label(load->trace, work->label)->kind == SLICE_COPY)
            ok = ok && spans_add_within(work->computes ? &kernels : &copies, run, load->judged);
    }
    int64_t busy_ns = spans_length_ns(&kernels);
    use->busy_share = (double)busy_ns / (double)result->judged_ns;
    use->idle_ns[IDLE_COPYING] = spans_length_ns(&anything) - busy_ns;
    use->idle_ns[IDLE_UNKNOWN] = result->judged_ns - busy_ns;
    for (enum idle_reason reason = 0; reason < IDLE_UNKNOWN; reason++)
        use->idle_ns[IDLE_UNKNOWN] -= use->idle_ns[reason];
    if (!any_launch_recorded(load))
        for (enum idle_reason reason = IDLE_QUEUED; reason < IDLE_UNKNOWN; reason++)
            use->idle_ns[reason] = UNMEASURED;
    if (copies_recorded(load, result)) {
        use->copy_ns = spans_length_ns(&copies);
        use->copy_hidden_ns = spans_common_ns(&copies, &kernels);
    } else {
        use->idle_ns[IDLE_COPYING] =
            use->idle_ns[IDLE_COPYING] ? use->idle_ns[IDLE_COPYING] : UNMEASURED;
    }
    *stalled_ns = idling.stalls >= FEWEST_STALLS ? idling.stalled_ns : 0;
    free(kernels.items);
    free(copies.items);
    free(anything.items);
    return ok;
}

/* Times that are gathered for their median. */
struct times {
    int64_t *items;
    size_t count, capacity;
};

struct kernel_tally {
    struct kernel_figures use;
    struct times lengths, queues;
    double filled_ns, sized_ns;
};

struct tallies {
    struct intern *keys;
    ARRAY(struct kernel_tally) kernels;
    uint64_t graphs;
    int64_t graph_ns;
    struct times *queues; /* by process */
    struct label_memo {
        uint32_t process, tally; /* both plus one */
        double fill;
    } * labels;
};

static bool count_kernel(struct tallies *tallies, const struct workload *load,
                         const struct work *work)
{
    const struct trace *trace = load->trace;
    uint32_t process = trace->streams.items[work->stream].process;
    struct label_memo *memo = &tallies->labels[work->label];
    if (memo->process != process + 1) {
        const struct label *label = trace_label(trace, work->label);
        tallies->graphs += label->kind == SLICE_GRAPH;
        tallies->graph_ns += label->kind == SLICE_GRAPH ? work_length_ns(work) : 0;
        if (label->kind != SLICE_KERNEL)
            return true;
        uint32_t key[] = {label->name, process}, id = intern_add(tallies->keys, key, sizeof key);
        struct kernel_tally fresh = {
            .use = {.name = label->name, .process = process, .preempted_ns = UNMEASURED}};
        if (id >= tallies->kernels.count && (id == NO_ID || !ARRAY_PUSH(tallies->kernels, fresh)))
            return false;
        *memo = (struct label_memo){process + 1, id + 1,
                                    occupancy_share(&trace->gpus.items[load->gpu], label)};
    }
    struct kernel_tally *tally = &tallies->kernels.items[memo->tally - 1];
    struct preemption turns =
        workload_preemption(load, work, (struct span){work->start_ns, work->end_ns});
    if (turns.known)
        tally->use.preempted_ns = max_ns(tally->use.preempted_ns, 0) + turns.away_ns;
    int64_t length_ns = work_length_ns(work) - turns.away_ns,
            queue_ns = max_ns(0, work->start_ns - work->call.to_ns);
    tally->use.count++;
    tally->use.sum_ns += length_ns;
    tally->sized_ns += memo->fill < 0 ? 0 : (double)length_ns;
    tally->filled_ns += memo->fill < 0 ? 0 : memo->fill * (double)length_ns;
    return ARRAY_PUSH(tally->lengths, length_ns) &&
           (work->thread == NO_ID || (ARRAY_PUSH(tally->queues, queue_ns) &&
                                      ARRAY_PUSH(tallies->queues[process], queue_ns)));
}

static int64_t quantile_ns(struct times *times, size_t percent)
{
    return times->count ? quantile_of(times->items, times->count, percent) : UNMEASURED;
}

static int compare_kernels(const void *left, const void *right)
{
    const struct kernel_figures *a = left, *b = right;
    if (a->sum_ns != b->sum_ns)
        return a->sum_ns > b->sum_ns ? -1 : 1;
    return a->name != b->name ? (a->name > b->name) - (a->name < b->name)
                              : (a->process > b->process) - (a->process < b->process);
}

/* No overlap can beat the busiest model's own time, nor the time to run every grid side by side.
 * Time-sliced records are stretched by each other, so they bound only by the count of models. */
static double gain_bound(const struct gpu_result *result, double filled_ns)
{
    if (result->models.count < 2 || result->models.items[0].busy_ns == 0)
        return result->models.count ? 1 : UNMEASURED;
    double busy_ns = result->use.busy_share * (double)result->judged_ns;
    double least_ns = (double)result->models.items[0].busy_ns;
    if (result->overlap_ns - result->parallel_ns > result->kernel_busy_ns / 50)
        least_ns = busy_ns / (double)result->models.count;
    else if (filled_ns > least_ns)
        least_ns = filled_ns;
    return busy_ns > least_ns ? busy_ns / least_ns : 1;
}

static bool sum_up(struct tallies *tallies, const struct workload *load, struct gpu_result *result)
{
    struct gpu_utilization *use = &result->use;
    double filled_ns = 0, sized_ns = 0;
    for (size_t i = 0; i < tallies->kernels.count; i++) {
        struct kernel_tally *tally = &tallies->kernels.items[i];
        tally->use.median_ns = quantile_ns(&tally->lengths, 50);
        tally->use.queue_median_ns = quantile_ns(&tally->queues, 50);
        tally->use.queue_p99_ns = quantile_ns(&tally->queues, 99);
        tally->use.fill = tally->sized_ns > 0 ? tally->filled_ns / tally->sized_ns : UNMEASURED;
        filled_ns += tally->filled_ns;
        sized_ns += tally->sized_ns;
        if (!ARRAY_PUSH(use->kernels, tally->use))
            return false;
    }
    if (use->kernels.count > 0)
        qsort(use->kernels.items, use->kernels.count, sizeof *use->kernels.items, compare_kernels);
    result->graphs = tallies->graphs;
    result->graph_ns = tallies->graph_ns;
    use->fill = sized_ns > 0 ? filled_ns / sized_ns : UNMEASURED;
    use->gain_bound = gain_bound(result, filled_ns);
    for (uint32_t process = 0; process < load->trace->processes.count; process++) {
        struct times *queues = &tallies->queues[process];
        if (queues->count > 0 &&
            !ARRAY_PUSH(use->queue_waits,
                        (struct queue_wait){process, queues->count, quantile_ns(queues, 50),
                                            quantile_ns(queues, 99)}))
            return false;
    }
    return true;
}

static bool measure_kernels(const struct workload *load, struct gpu_result *result)
{
    const struct trace *trace = load->trace;
    struct tallies tallies = {.keys = intern_open(),
                              .queues = calloc(trace->processes.count + 1, sizeof *tallies.queues),
                              .labels =
                                  calloc(trace_label_count(trace) + 1U, sizeof *tallies.labels)};
    bool ok = tallies.keys && tallies.queues && tallies.labels && ARRAY_RESERVE(tallies.kernels, 1);
    for (size_t i = 0; ok && i < load->works.count; i++)
        ok = !load->works.items[i].computes || count_kernel(&tallies, load, &load->works.items[i]);
    ok = ok && sum_up(&tallies, load, result);
    for (size_t i = 0; i < tallies.kernels.count; i++) {
        free(tallies.kernels.items[i].lengths.items);
        free(tallies.kernels.items[i].queues.items);
    }
    for (size_t i = 0; tallies.queues && i < trace->processes.count; i++)
        free(tallies.queues[i].items);
    intern_close(tallies.keys);
    free(tallies.kernels.items);
    free(tallies.queues);
    free(tallies.labels);
    return ok;
}

bool utilization_measure(const struct workload *load, struct gpu_result *result,
                         int64_t *stalled_ns)
{
    for (enum idle_reason reason = 0; reason < IDLE_REASONS; reason++)
        result->use.idle_ns[reason] = 0;
    return measure_time(load, result, stalled_ns) && measure_kernels(load, result);
}
