/* Lays slices into rows. A late slice that starts before ones already laid, as an outer range does,
 * takes those back and lays them again; so each slice moves at most once for each range around it.
 */
#include "model/trace/lane.h"

#include <stdlib.h>
#include <string.h>

enum {
    PENDING_KEPT = 4096, /* a commit keeps a pending buffer up to this size for the next one */
    INSERTED = 32,       /* fewer slices than this are sorted by insertion */
    PARTS = 8,           /* a large commit gives back its buffer in this many */
    LEAST_PART = 1 << 16
};

static inline bool precedes(const struct slice *a, const struct slice *b)
{
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns;
    if (a->end_ns != b->end_ns)
        return a->end_ns > b->end_ns;
    return a->label != b->label ? a->label < b->label : a->arg < b->arg;
}

static void insert_slices(struct slice *slices, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (!precedes(&slices[i], &slices[i - 1]))
            continue;
        struct slice slice = slices[i];
        size_t at = i;
        for (; at > 0 && precedes(&slice, &slices[at - 1]); at--)
            slices[at] = slices[at - 1];
        slices[at] = slice;
    }
}

/* Slices come nearly in order, so only where the halves overlap is anything moved. `spare` has room
 * for the first half. */
static void sort_slices(struct slice *slices, size_t count, struct slice *spare)
{
    if (count < INSERTED) {
        insert_slices(slices, count);
        return;
    }
    struct slice *later = slices + count / 2, *end = slices + count, *out = later;
    sort_slices(slices, count / 2, spare);
    sort_slices(later, count - count / 2, spare);
    while (out > slices && precedes(later, out - 1))
        out--;
    const struct slice *spare_end = mempcpy(spare, out, (size_t)(later - out) * sizeof *out);
    while (spare < spare_end)
        *out++ = later < end && precedes(later, spare) ? *later++ : *spare++;
}

static bool sort_pending(struct lane *lane)
{
    struct slice few[INSERTED];
    size_t half = lane->pending.count / 2;
    struct slice *spare = half <= INSERTED ? few : malloc(half * sizeof *spare);
    if (!spare)
        return false;
    sort_slices(lane->pending.items, lane->pending.count, spare);
    if (spare != few)
        free(spare);
    return true;
}

static bool take_back(struct lane *lane, int64_t from_ns)
{
    for (size_t r = 0; r < lane->rows.count; r++) {
        struct row *row = lane->rows.items[r];
        if (row_end_ns(row) < from_ns)
            continue;
        size_t first = row_starting_from(row, from_ns), end = row_count(row);
        if (!ARRAY_RESERVE(lane->pending, lane->pending.count + (end - first)))
            return false;
        for (size_t i = first; i < end; i++)
            lane->pending.items[lane->pending.count++] = row_slice(row, i);
        row_truncate(row, first);
    }
    return true;
}

/* Lays the first slice, and those after it that go into the outermost row too. Returns how many, or
 * 0 when memory runs out. */
static size_t lay(struct lane *lane, const struct slice *slices, size_t count, uint64_t *dropped)
{
    for (size_t r = 0; r < lane->rows.count; r++)
        if (row_end_ns(lane->rows.items[r]) <= slices->start_ns)
            return row_append_run(lane->rows.items[r], slices, r == 0 ? count : 1);
    if (lane->rows.count == LANE_MAX_ROWS) {
        ++*dropped;
        return 1;
    }
    struct row *row = row_open();
    if (!row || !ARRAY_PUSH(lane->rows, row)) {
        row_close(row);
        return 0;
    }
    return row_append(row, *slices);
}

static void forget_pending(struct lane *lane, size_t count)
{
    size_t left = lane->pending.count -= count;
    if (left == 0)
        return;
    memmove(lane->pending.items, lane->pending.items + count, left * sizeof(struct slice));
    struct slice *smaller = realloc(lane->pending.items, left * sizeof *smaller);
    if (smaller) {
        lane->pending.items = smaller;
        lane->pending.capacity = left;
    }
}

/* An importer commits a whole file at once. Part by part, it is not held in memory twice. */
static bool lay_pending(struct lane *lane, uint64_t *dropped)
{
    size_t part = lane->pending.count / PARTS + LEAST_PART;
    while (lane->pending.count > 0) {
        size_t count = part < lane->pending.count ? part : lane->pending.count;
        for (size_t i = 0, laid; i < count; i += laid)
            if ((laid = lay(lane, lane->pending.items + i, count - i, dropped)) == 0)
                return false;
        forget_pending(lane, count);
    }
    return true;
}

bool lane_commit(struct lane *lane, struct lane_tally *tally)
{
    if (lane->pending.count == 0)
        return true;
    int64_t from_ns = lane->pending.items[0].start_ns;
    bool ordered = true;
    size_t count = lane->pending.count;
    for (size_t i = 1; i < count; i++) {
        from_ns = min_ns(from_ns, lane->pending.items[i].start_ns);
        ordered &= !precedes(&lane->pending.items[i], &lane->pending.items[i - 1]);
    }
    lane->commits++;
    lane->changed_from_ns = from_ns;
    bool ok = take_back(lane, from_ns) &&
              ((ordered && lane->pending.count == count) || sort_pending(lane));
    tally->moved += lane->pending.count - count;
    ok = ok && lay_pending(lane, &tally->dropped);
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
