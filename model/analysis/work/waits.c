/* Only a thread's outermost calls count: a driver call inside a runtime call is the same wait. */
#include "model/analysis/work/waits.h"

#include <stdlib.h>

struct listed {
    bool ready;
    ARRAY(struct slice) blocking;
    struct spans event_waits;
};

struct waits {
    const struct trace *trace;
    const struct spans *called;
    struct listed *threads;
    uint8_t *kinds; /* by label; 0 until asked */
    bool failed;
};

struct waits *waits_open(const struct trace *trace, const struct spans *called)
{
    struct waits *waits = calloc(1, sizeof *waits);
    if (!waits)
        return NULL;
    *waits = (struct waits){trace, called, calloc(trace->threads.count + 1, sizeof(struct listed)),
                            calloc(trace_label_count(trace) + 1U, 1), false};
    if (waits->threads && waits->kinds)
        return waits;
    waits_close(waits);
    return NULL;
}

void waits_close(struct waits *waits)
{
    if (!waits)
        return;
    for (size_t i = 0; waits->threads && i < waits->trace->threads.count; i++) {
        free(waits->threads[i].blocking.items);
        free(waits->threads[i].event_waits.items);
    }
    free(waits->threads);
    free(waits->kinds);
    free(waits);
}

bool waits_failed(const struct waits *waits)
{
    return waits->failed;
}

enum call_kind waits_kind(struct waits *waits, uint32_t label)
{
    if (waits->kinds[label] == 0) {
        const char *name = trace_text(waits->trace, trace_label(waits->trace, label)->name);
        waits->kinds[label] = (uint8_t)cuda_calls_kind(name);
    }
    return waits->kinds[label];
}

/* Only the first poll of a run has a stack. */
static bool is_same_call(const struct trace *trace, struct slice a, struct slice b)
{
    return a.label == b.label ||
           trace_label(trace, a.label)->name == trace_label(trace, b.label)->name;
}

static bool list_calls(struct waits *waits, struct listed *listed, const struct row *row,
                       size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        struct slice call = row_slice(row, i);
        enum call_kind kind = waits_kind(waits, call.label);
        size_t began = i;
        while (kind == CALL_QUERY && i + 1 < end &&
               is_same_call(waits->trace, row_slice(row, i + 1), call))
            call.end_ns = row_slice(row, ++i).end_ns;
        bool long_enough = call.end_ns - call.start_ns >= CUDA_CALLS_BLOCKED_NS;
        bool blocked = kind == CALL_SYNC || (kind == CALL_QUERY && i > began + 1 && long_enough) ||
                       ((kind == CALL_MEMORY || kind == CALL_COPY) && long_enough);
        if (blocked && !ARRAY_PUSH(listed->blocking, call))
            return false;
        if (kind == CALL_WAIT_EVENT &&
            !spans_add(&listed->event_waits, (struct span){call.start_ns, call.start_ns + 1}))
            return false;
    }
    return true;
}

static const struct listed *listed_for(struct waits *waits, uint32_t thread)
{
    struct listed *listed = &waits->threads[thread];
    uint32_t lane = waits->trace->threads.items[thread].lanes[LANE_CALLS];
    if (listed->ready || lane == NO_ID || waits->trace->lanes.items[lane].rows.count == 0)
        return listed;
    listed->ready = true;
    const struct row *row = waits->trace->lanes.items[lane].rows.items[0];
    size_t end = 0;
    for (size_t i = 0; i < waits->called->count; i++) {
        struct span span = waits->called->items[i];
        size_t first = row_open_from(row, span.from_ns);
        first = first > end ? first : end;
        end = row_starting_from(row, span.to_ns);
        waits->failed |= !list_calls(waits, listed, row, first, end);
    }
    return listed;
}

/* The first wait whose end, or else start, is past the time. */
static size_t search(const struct listed *listed, int64_t time_ns, bool by_end)
{
    size_t low = 0, high = listed->blocking.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct slice *wait = &listed->blocking.items[middle];
        if ((by_end ? wait->end_ns : wait->start_ns) <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t waits_within(struct waits *waits, uint32_t thread, struct span span,
                    const struct slice **first)
{
    if (thread == NO_ID)
        return 0;
    const struct listed *listed = listed_for(waits, thread);
    size_t from = search(listed, span.from_ns, true);
    if (from == listed->blocking.count || listed->blocking.items[from].start_ns >= span.to_ns)
        return 0;
    if (first)
        *first = &listed->blocking.items[from];
    return search(listed, span.to_ns - 1, false) - from;
}

bool waits_for_event(struct waits *waits, uint32_t thread, struct span span)
{
    const struct spans *calls = &listed_for(waits, thread)->event_waits;
    size_t at = spans_after(calls, span.from_ns);
    return at < calls->count && calls->items[at].from_ns < span.to_ns;
}
