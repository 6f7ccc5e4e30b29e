/* A heap of one cursor a row, the earliest on top. */
#include "model/analysis/verdict/sweep.h"

#include <stdlib.h>

static void sink(struct sweep *sweep, size_t at)
{
    struct sweep_cursor *heap = sweep->heap.items;
    for (size_t child; (child = 2 * at + 1) < sweep->heap.count; at = child) {
        if (child + 1 < sweep->heap.count &&
            heap[child + 1].slice.start_ns < heap[child].slice.start_ns)
            child++;
        if (heap[at].slice.start_ns <= heap[child].slice.start_ns)
            return;
        struct sweep_cursor moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

size_t sweep_row_end(const struct row *row, struct span span)
{
    size_t end = row_starting_from(row, span.to_ns);
    while (end < row_count(row) && row_slice(row, end).end_ns == span.to_ns)
        end++;
    return end;
}

static bool add_row(struct sweep *sweep, const struct row *row, uint32_t stream, struct span span)
{
    size_t first = row_open_from(row, span.from_ns), end = sweep_row_end(row, span);
    if (first >= end)
        return true;
    sweep->total += end - first;
    return ARRAY_PUSH(sweep->heap,
                      (struct sweep_cursor){row_slice(row, first), row, first + 1, end, stream});
}

bool sweep_open(struct sweep *sweep, const struct trace *trace, uint32_t gpu, struct span span)
{
    *sweep = (struct sweep){0};
    for (uint32_t id = 0; id < trace->streams.count; id++) {
        const struct stream *stream = &trace->streams.items[id];
        if (stream->gpu != gpu || stream->lane == NO_ID)
            continue;
        const struct lane *lane = &trace->lanes.items[stream->lane];
        for (size_t r = 0; r < lane->rows.count; r++)
            if (!add_row(sweep, lane->rows.items[r], id, span))
                return false;
    }
    for (size_t at = sweep->heap.count / 2; at-- > 0;)
        sink(sweep, at);
    return true;
}

bool sweep_next(struct sweep *sweep, struct slice *slice, uint32_t *stream)
{
    if (sweep->heap.count == 0)
        return false;
    struct sweep_cursor *top = sweep->heap.items;
    *slice = top->slice;
    *stream = top->stream;
    if (top->next < top->end)
        top->slice = row_slice(top->row, top->next++);
    else
        *top = sweep->heap.items[--sweep->heap.count];
    sink(sweep, 0);
    return true;
}

void sweep_close(struct sweep *sweep)
{
    free(sweep->heap.items);
}
