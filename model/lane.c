/* Lays slices into rows. A late slice that starts before ones already laid, as an outer range does,
 * takes those back and lays them again; so each slice moves at most once for each range around it.
 */
#include "model/lane.h"

#include <stdlib.h>

/* A commit keeps a pending buffer up to this size for the next one. */
enum {
    PENDING_KEPT = 4096
};

static int compare_slices(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->end_ns != b->end_ns)
        return a->end_ns > b->end_ns ? -1 : 1;
    if (a->label != b->label)
        return a->label < b->label ? -1 : 1;
    return (a->arg > b->arg) - (a->arg < b->arg);
}

/* Slices come nearly in order, so insertion usually finishes in a few moves a slice. */
static void sort_slices(struct slice *slices, size_t count)
{
    size_t moves_left = count * 8;
    for (size_t i = 1; i < count; i++) {
        struct slice slice = slices[i];
        size_t at = i;
        for (; at > 0 && moves_left > 0 && compare_slices(&slices[at - 1], &slice) > 0; at--) {
            slices[at] = slices[at - 1];
            moves_left--;
        }
        slices[at] = slice;
        if (moves_left == 0) {
            qsort(slices, count, sizeof *slices, compare_slices);
            return;
        }
    }
}

static bool take_back(struct lane *lane, int64_t from_ns)
{
    for (size_t r = 0; r < lane->rows.count; r++) {
        struct row *row = lane->rows.items[r];
        size_t first = row_starting_from(row, from_ns), end = row_count(row);
        if (!ARRAY_RESERVE(lane->pending, lane->pending.count + (end - first)))
            return false;
        for (size_t i = first; i < end; i++)
            lane->pending.items[lane->pending.count++] = row_slice(row, i);
        row_truncate(row, first);
    }
    return true;
}

static bool lay(struct lane *lane, struct slice slice, uint64_t *overflow)
{
    for (size_t r = 0; r < lane->rows.count; r++)
        if (row_end_ns(lane->rows.items[r]) <= slice.start_ns)
            return row_append(lane->rows.items[r], slice);
    if (lane->rows.count == LANE_MAX_ROWS) {
        ++*overflow;
        return true;
    }
    struct row *row = row_open();
    if (!row || !ARRAY_PUSH(lane->rows, row)) {
        row_close(row);
        return false;
    }
    return row_append(row, slice);
}

bool lane_commit(struct lane *lane, uint64_t *overflow)
{
    if (lane->pending.count == 0)
        return true;
    int64_t from_ns = TIME_MAX;
    for (size_t i = 0; i < lane->pending.count; i++)
        from_ns = min_ns(from_ns, lane->pending.items[i].start_ns);
    lane->commits++;
    lane->changed_from_ns = from_ns;
    bool ok = take_back(lane, from_ns);
    sort_slices(lane->pending.items, lane->pending.count);
    for (size_t i = 0; ok && i < lane->pending.count; i++)
        ok = lay(lane, lane->pending.items[i], overflow);
    lane->pending.count = 0;
    if (lane->pending.capacity > PENDING_KEPT) {
        free(lane->pending.items);
        lane->pending.items = NULL;
        lane->pending.capacity = 0;
    }
    return ok;
}

void lane_release(struct lane *lane)
{
    for (size_t r = 0; r < lane->rows.count; r++)
        row_close(lane->rows.items[r]);
    free(lane->rows.items);
    free(lane->pending.items);
    free(lane->open.items);
}

size_t lane_count(const struct lane *lane)
{
    size_t count = 0;
    for (size_t r = 0; r < lane->rows.count; r++)
        count += row_count(lane->rows.items[r]);
    return count;
}
