/* One cursor for each row, and a binary heap of their next times. */
#include "model/trace/merge.h"

#include <stdlib.h>

static bool is_outer(const struct placed *a, const struct placed *b)
{
    if (a->slice.end_ns != b->slice.end_ns)
        return a->slice.end_ns > b->slice.end_ns;
    return a->lane != b->lane ? a->lane < b->lane : a->row < b->row;
}

static inline bool precedes(const struct merge *merge, struct merge_key a, struct merge_key b)
{
    const struct merge_cursor *cursors = merge->cursors.items;
    return a.time_ns != b.time_ns ? a.time_ns < b.time_ns
                                  : is_outer(&cursors[a.cursor].at, &cursors[b.cursor].at);
}

static bool insert(struct merge *merge, struct merge_cursor cursor)
{
    struct merge_key key = {cursor.at.slice.start_ns, merge->cursors.count};
    if (!ARRAY_PUSH(merge->cursors, cursor) || !ARRAY_PUSH(merge->heap, key))
        return false;
    struct merge_key *heap = merge->heap.items;
    size_t at = merge->heap.count - 1;
    for (; at > 0 && precedes(merge, key, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = key;
    merge->total += cursor.end - cursor.index;
    return true;
}

static void replace_top(struct merge *merge, struct merge_key key)
{
    struct merge_key *heap = merge->heap.items;
    size_t at = 0, count = merge->heap.count;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(merge, heap[child + 1], heap[child]);
        if (!precedes(merge, heap[child], key))
            break;
        heap[at] = heap[child];
    }
    heap[at] = key;
}

static bool add_row(struct merge *merge, struct placed at, const struct row *row, size_t first,
                    size_t end)
{
    if (first >= end)
        return true;
    at.slice = row_slice(row, first);
    return insert(merge, (struct merge_cursor){at, row, first, end, false});
}

bool merge_add_lane(struct merge *merge, const struct trace *trace, uint32_t id, struct span span)
{
    if (id == NO_ID)
        return true;
    const struct lane *lane = &trace->lanes.items[id];
    /* A slice of no length at the window's very end still belongs to it. */
    int64_t to_ns = span.to_ns + (span.to_ns >= trace->window.to_ns);
    for (uint32_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        if (!add_row(merge, (struct placed){.lane = id, .row = r}, row,
                     row_open_from(row, span.from_ns), row_starting_from(row, to_ns)))
            return false;
    }
    for (uint32_t r = 0; r < lane->open.count; r++) {
        struct slice slice = lane->open.items[r];
        if (slice.start_ns < span.to_ns && slice.end_ns > max_ns(span.from_ns, slice.start_ns) &&
            !insert(merge, (struct merge_cursor){.at = {id, r, slice}, .end = 1}))
            return false;
    }
    return true;
}

bool merge_add_gpu(struct merge *merge, const struct trace *trace, uint32_t gpu, uint32_t process,
                   struct span span)
{
    for (size_t s = 0; s < trace->streams.count; s++) {
        const struct stream *stream = &trace->streams.items[s];
        bool wanted = stream->gpu == gpu && (process == NO_ID || stream->process == process);
        uint32_t id = wanted ? stream->lane : NO_ID;
        for (uint32_t r = 0; id != NO_ID && r < trace->lanes.items[id].rows.count; r++) {
            const struct row *row = trace->lanes.items[id].rows.items[r];
            if (!add_row(merge, (struct placed){.lane = id, .row = r}, row,
                         row_open_from(row, span.from_ns), row_past(row, span.to_ns)))
                return false;
        }
    }
    return true;
}

void merge_clear(struct merge *merge)
{
    merge->total = merge->cursors.count = merge->heap.count = 0;
}

void merge_release(struct merge *merge)
{
    free(merge->cursors.items);
    free(merge->heap.items);
}

void merge_advance(struct merge *merge)
{
    struct merge_key key = merge->heap.items[0];
    struct merge_cursor *cursor = &merge->cursors.items[key.cursor];
    cursor->at_end = false;
    if (++cursor->index < cursor->end) {
        cursor->at.slice = row_slice(cursor->row, cursor->index);
        key.time_ns = cursor->at.slice.start_ns;
    } else {
        key = merge->heap.items[--merge->heap.count];
    }
    replace_top(merge, key);
}

void merge_revisit(struct merge *merge)
{
    size_t index = merge->heap.items[0].cursor;
    merge->cursors.items[index].at_end = true;
    replace_top(merge, (struct merge_key){merge->cursors.items[index].at.slice.end_ns, index});
}

bool merge_next(struct merge *merge, struct placed *placed)
{
    if (merge->heap.count == 0)
        return false;
    *placed = merge_peek(merge)->at;
    merge_advance(merge);
    return true;
}
