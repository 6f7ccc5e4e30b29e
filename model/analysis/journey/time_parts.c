/* Each stretch that is added is two edges, and one sweep over them gives every instant to the first
 * part that is open. */
#include "model/analysis/journey/time_parts.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/threads/states.h"
#include "model/naming/cuda_calls.h"
#include "model/trace/coverage.h"

static const enum time_part by_state[RUN_STATES] = {
    [STATE_RUNNING] = PART_WORKING, [STATE_CORE] = PART_CORE,   [STATE_GIL] = PART_GIL,
    [STATE_LOCK] = PART_LOCK,       [STATE_IO] = PART_ASLEEP,   [STATE_SLEEP] = PART_ASLEEP,
    [STATE_GPU] = PART_GPU_WAIT,    [STATE_OTHER] = PART_ASLEEP};

void time_parts_add(struct time_parts *parts, struct span span, enum time_part part)
{
    if (span_length_ns(span) > 0 && !parts->failed)
        parts->failed = !ARRAY_PUSH(parts->edges, (struct part_edge){span.from_ns, part, 1}) ||
                        !ARRAY_PUSH(parts->edges, (struct part_edge){span.to_ns, part, -1});
}

static struct span within(struct slice slice, struct span span)
{
    return span_clip(slice_span(slice), span);
}

bool time_parts_call_waits(const struct trace *trace, struct slice call)
{
    if (call.end_ns - call.start_ns < CUDA_CALLS_BLOCKED_NS)
        return false;
    enum call_kind kind = cuda_calls_kind(trace_text(trace, trace_label(trace, call.label)->name));
    return kind == CALL_SYNC || kind == CALL_COPY || kind == CALL_MEMORY;
}

/* A capture with no states may still say exactly when the thread had a core. */
static void add_cpu(struct time_parts *parts, const struct trace *trace, uint32_t thread,
                    struct span span)
{
    const struct row *row = trace_exact_cpu_row(trace, thread);
    if (!row || coverage_of(trace, trace->threads.items[thread].process, thread, SOURCE_CPU,
                            span) != COVERAGE_KNOWN)
        return;
    time_parts_add(parts, span, PART_OFF_CPU);
    for (size_t i = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
         i < end; i++)
        time_parts_add(parts, within(row_slice(row, i), span), PART_WORKING);
}

/* The span holds no CUDA wait. */
static void add_states(struct time_parts *parts, const struct trace *trace, uint32_t thread,
                       struct span span)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    if (span_length_ns(span) == 0)
        return;
    if (!row) {
        add_cpu(parts, trace, thread, span);
        return;
    }
    for (size_t i = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
         i < end; i++) {
        struct slice slice = row_slice(row, i);
        parts->sampled |= (trace_label(trace, slice.label)->flags & LABEL_SAMPLED) != 0;
        time_parts_add(parts, within(slice, span), by_state[states_of(trace, slice)]);
    }
}

/* To the kernel these are waits on a lock. The word "clock" is the agent's. */
static void add_element_waits(struct time_parts *parts, const struct trace *trace, uint32_t thread,
                              struct span span)
{
    uint32_t id = trace->threads.items[thread].lanes[LANE_RANGES];
    for (size_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
        const struct row *row = trace->lanes.items[id].rows.items[r];
        for (size_t i = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
             i < end; i++) {
            const struct label *label = trace_label(trace, row_slice(row, i).label);
            if (label->kind == SLICE_ELEMENT_WAIT)
                time_parts_add(parts, within(row_slice(row, i), span),
                               strcmp(trace_text(trace, label->name), "clock") == 0 ? PART_CLOCK
                                                                                    : PART_BLOCKED);
        }
    }
}

void time_parts_add_thread(struct time_parts *parts, const struct trace *trace, uint32_t thread,
                           struct span span)
{
    const struct row *calls = trace_thread_row(trace, thread, LANE_CALLS);
    int64_t from_ns = span.from_ns;
    time_parts_add(parts, span, PART_HOST);
    add_element_waits(parts, trace, thread, span);
    for (size_t i = calls ? row_open_from(calls, span.from_ns) : 0,
                end = calls ? row_starting_from(calls, span.to_ns) : 0;
         i < end; i++) {
        struct span wait = within(row_slice(calls, i), span);
        if (!time_parts_call_waits(trace, row_slice(calls, i)))
            continue;
        add_states(parts, trace, thread, (struct span){from_ns, wait.from_ns});
        time_parts_add(parts, wait, PART_GPU_WAIT);
        from_ns = wait.to_ns;
    }
    add_states(parts, trace, thread, (struct span){from_ns, span.to_ns});
}

static int compare_edges(const void *left, const void *right)
{
    const struct part_edge *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

int64_t time_parts_sum(struct time_parts *parts, struct span span, int64_t parts_ns[TIME_PARTS])
{
    size_t count = parts->failed ? 0 : parts->edges.count;
    int open[TIME_PARTS] = {[PART_UNKNOWN] = 1};
    int64_t from_ns = span.from_ns, gpu_ns = 0;
    memset(parts_ns, 0, TIME_PARTS * sizeof *parts_ns);
    if (count > 0)
        qsort(parts->edges.items, count, sizeof *parts->edges.items, compare_edges);
    for (size_t i = 0; i <= count; i++) {
        int64_t to_ns = i < count ? min_ns(parts->edges.items[i].time_ns, span.to_ns) : span.to_ns;
        if (to_ns > from_ns) {
            enum time_part part = 0;
            while (part < PART_UNKNOWN && open[part] == 0)
                part++;
            parts_ns[part] += to_ns - from_ns;
            gpu_ns += open[PART_GPU] > 0 ? to_ns - from_ns : 0;
            from_ns = to_ns;
        }
        if (i < count)
            open[parts->edges.items[i].part] += parts->edges.items[i].change;
    }
    return gpu_ns;
}

void time_parts_of_thread(const struct trace *trace, uint32_t thread, struct span span,
                          int64_t parts_ns[TIME_PARTS])
{
    struct time_parts parts = {0};
    time_parts_add_thread(&parts, trace, thread, span);
    time_parts_sum(&parts, span, parts_ns);
    free(parts.edges.items);
}
