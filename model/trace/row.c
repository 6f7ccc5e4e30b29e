/* A row keeps each start and the running sum of lengths, so a length is one subtraction and so is
 * a busy time. Level k of the pyramid names the longest slice of each whole group of 16^(k+1). */
#include "model/trace/row.h"

#include <stdlib.h>
#include <string.h>

enum {
    FAN_BITS = 4,
    FAN = 1 << FAN_BITS
};

struct row *row_open(void)
{
    return calloc(1, sizeof(struct row));
}

void row_close(struct row *row)
{
    if (!row)
        return;
    for (size_t level = 0; level < ROW_LEVELS; level++)
        free(row->levels[level].items);
    free(row->cells.items);
    free(row);
}

static int64_t length_ns(const struct row *row, size_t index)
{
    return row->cells.items[index].sum_ns - row_sum_before_ns(row, index);
}

static size_t longer(const struct row *row, size_t earlier, size_t later)
{
    return length_ns(row, later) > length_ns(row, earlier) ? later : earlier;
}

/* Adds the groups that the `count`th slice completes. */
static bool complete_groups(struct row *row, size_t count)
{
    for (size_t level = 0; level < ROW_LEVELS && count % FAN == 0; level++, count /= FAN) {
        size_t best = 0;
        int64_t best_ns = -1;
        for (size_t i = count - FAN; i < count; i++) {
            size_t index = level ? row->levels[level - 1].items[i] : i;
            int64_t own_ns = length_ns(row, index);
            best = own_ns > best_ns ? index : best;
            best_ns = max_ns(best_ns, own_ns);
        }
        if (!ARRAY_PUSH(row->levels[level], (uint32_t)best))
            return false;
    }
    return true;
}

size_t row_append_run(struct row *row, const struct slice *slices, size_t count)
{
    size_t first = row->cells.count, at = first;
    int64_t end_ns = row_end_ns(row), sum_ns = row_sum_before_ns(row, at);
    for (; at - first < count && slices->start_ns >= end_ns; slices++) {
        if (at == UINT32_MAX || !ARRAY_RESERVE(row->cells, at + 1))
            break;
        end_ns = slices->end_ns;
        sum_ns += end_ns - slices->start_ns;
        row->cells.items[at++] =
            (struct row_cell){slices->start_ns, sum_ns, slices->label, slices->arg};
        if (at % FAN == 0 && !complete_groups(row, at)) {
            row_truncate(row, --at);
            break;
        }
    }
    row->cells.count = at;
    return at - first;
}

bool row_append(struct row *row, struct slice slice)
{
    return row_append_run(row, &slice, 1) == 1;
}

void row_truncate(struct row *row, size_t count)
{
    row->cells.count = count;
    for (size_t level = 0; level < ROW_LEVELS; level++)
        row->levels[level].count = count >>= FAN_BITS;
}

void row_trim(struct row *row, int64_t time_ns)
{
    size_t dropped = row_open_from(row, time_ns), kept = row->cells.count - dropped;
    if (dropped == 0)
        return;
    row->trimmed_ns = row_sum_before_ns(row, dropped);
    memmove(row->cells.items, row->cells.items + dropped, kept * sizeof(struct row_cell));
    if (kept < row->cells.capacity / 4) {
        struct row_cell *smaller =
            realloc(row->cells.items, (kept * 2 + 1) * sizeof(struct row_cell));
        if (smaller) {
            row->cells.items = smaller;
            row->cells.capacity = kept * 2 + 1;
        }
    }
    row_truncate(row, 0);
    row->cells.count = kept;
    /* The levels only shrink here, so this cannot fail. */
    for (size_t count = FAN; count <= kept; count += FAN)
        complete_groups(row, count);
}

size_t row_starting_from(const struct row *row, int64_t time_ns)
{
    return ARRAY_COUNT_BEFORE(row->cells, start_ns, time_ns);
}

size_t row_open_from(const struct row *row, int64_t time_ns)
{
    size_t index = row_starting_from(row, time_ns);
    return index && row_slice(row, index - 1).end_ns > time_ns ? index - 1 : index;
}

static int64_t busy_before_ns(const struct row *row, int64_t time_ns)
{
    size_t index = row_starting_from(row, time_ns);
    int64_t beyond_ns = index ? max_ns(0, row_slice(row, index - 1).end_ns - time_ns) : 0;
    return row_sum_before_ns(row, index) - beyond_ns;
}

size_t row_past(const struct row *row, int64_t time_ns)
{
    size_t end = row_starting_from(row, time_ns);
    while (end < row_count(row) && row_slice(row, end).end_ns == time_ns)
        end++;
    return end;
}

int64_t row_busy_ns(const struct row *row, struct span span)
{
    if (span.to_ns <= span.from_ns)
        return 0;
    return busy_before_ns(row, span.to_ns) - busy_before_ns(row, span.from_ns);
}

size_t row_longest(const struct row *row, size_t first, size_t end)
{
    size_t best = first;
    while (first < end) {
        size_t step = 1, candidate = first;
        for (size_t level = 0; level < ROW_LEVELS; level++) {
            if (first % (step * FAN) != 0 || first + step * FAN > end)
                break;
            step *= FAN;
            candidate = row->levels[level].items[first / step];
        }
        best = longer(row, best, candidate);
        first += step;
    }
    return best;
}

size_t row_memory_bytes(const struct row *row)
{
    return sizeof *row + row->cells.count * sizeof(struct row_cell) + row->cells.count / 3;
}
