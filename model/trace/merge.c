/* A binary heap of cursors, one for each row. */
#include "model/trace/merge.h"

static bool is_before(const struct placed *a, const struct placed *b)
{
    if (a->slice.start_ns != b->slice.start_ns)
        return a->slice.start_ns < b->slice.start_ns;
    if (a->slice.end_ns != b->slice.end_ns)
        return a->slice.end_ns > b->slice.end_ns;
    return a->lane != b->lane ? a->lane < b->lane : a->row < b->row;
}

static bool insert(merge_heap *merge, struct merge_cursor cursor)
{
    if (!ARRAY_PUSH(*merge, cursor))
        return false;
    size_t at = merge->count - 1;
    for (; at > 0 && is_before(&cursor.next, &merge->items[(at - 1) / 2].next); at = (at - 1) / 2)
        merge->items[at] = merge->items[(at - 1) / 2];
    merge->items[at] = cursor;
    return true;
}

bool merge_add(merge_heap *merge, const struct trace *trace, uint32_t id, struct span span)
{
    if (id == NO_ID)
        return true;
    const struct lane *lane = &trace->lanes.items[id];
    /* A slice of no length at the window's very end still belongs to it. */
    int64_t to_ns = span.to_ns + (span.to_ns >= trace->window.to_ns);
    for (uint32_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t first = row_open_from(row, span.from_ns), end = row_starting_from(row, to_ns);
        if (first < end &&
            !insert(merge, (struct merge_cursor){{id, r, row_slice(row, first)}, row, first, end}))
            return false;
    }
    for (uint32_t r = 0; r < lane->open.count; r++) {
        struct slice slice = lane->open.items[r];
        if (slice.start_ns < span.to_ns && slice.end_ns > max_ns(span.from_ns, slice.start_ns) &&
            !insert(merge, (struct merge_cursor){.next = {id, r, slice}}))
            return false;
    }
    return true;
}

bool merge_next(merge_heap *merge, struct placed *placed, bool *open)
{
    if (merge->count == 0)
        return false;
    struct merge_cursor cursor = merge->items[0];
    *placed = cursor.next;
    *open = !cursor.row;
    if (cursor.row && ++cursor.index < cursor.end)
        cursor.next.slice = row_slice(cursor.row, cursor.index);
    else
        cursor = merge->items[--merge->count];
    size_t at = 0;
    for (size_t child = 1; child < merge->count; at = child, child = 2 * at + 1) {
        if (child + 1 < merge->count &&
            is_before(&merge->items[child + 1].next, &merge->items[child].next))
            child++;
        if (!is_before(&merge->items[child].next, &cursor.next))
            break;
        merge->items[at] = merge->items[child];
    }
    merge->items[at] = cursor;
    return true;
}
