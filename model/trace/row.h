/* The index: a row of slices, in time order, that do not overlap. 24 bytes a slice. Every query
 * takes logarithmic time, so a frame costs the same at any zoom. */
#ifndef DSTOP_MODEL_TRACE_ROW_H
#define DSTOP_MODEL_TRACE_ROW_H

#include <stddef.h>

#include "model/base/array.h"
#include "model/base/span.h"

struct slice {
    int64_t start_ns, end_ns;
    uint32_t label; /* see label.h */
    uint32_t arg;   /* its meaning goes with the label's kind */
};

static inline struct span slice_span(struct slice slice)
{
    return (struct span){slice.start_ns, slice.end_ns};
}

enum {
    ROW_LEVELS = 7,
    ROW_CELLS_AHEAD = 4
};

struct row_cell {
    int64_t start_ns;
    int64_t sum_ns; /* of the lengths up to and including this one */
    uint32_t label, arg;
};

/* Private to model/trace/row.c and to the functions below, which every walk over a trace inlines.
 */
struct row {
    ARRAY(struct row_cell) cells;
    int64_t trimmed_ns; /* the sum before the first cell */
    ARRAY(uint32_t) levels[ROW_LEVELS];
};

struct row *row_open(void);
void row_close(struct row *row);
/* The slice must not start before row_end_ns. False when memory runs out. */
bool row_append(struct row *row, struct slice slice);
/* Appends slices until one would overlap the last, or memory runs out. Returns how many. */
size_t row_append_run(struct row *row, const struct slice *slices, size_t count);
/* Keeps the first `count` slices. */
void row_truncate(struct row *row, size_t count);
/* Forgets the slices that end before `time_ns`. Indexes change. */
void row_trim(struct row *row, int64_t time_ns);

static inline size_t row_count(const struct row *row)
{
    return row->cells.count;
}

static inline int64_t row_sum_before_ns(const struct row *row, size_t index)
{
    return index ? row->cells.items[index - 1].sum_ns : row->trimmed_ns;
}

static inline struct slice row_slice(const struct row *row, size_t index)
{
    const struct row_cell *cell = &row->cells.items[index];
    /* A merge walks more rows side by side than the processor can follow by itself. */
    if (index + ROW_CELLS_AHEAD < row->cells.count)
        __builtin_prefetch(cell + ROW_CELLS_AHEAD);
    return (struct slice){cell->start_ns,
                          cell->start_ns + (cell->sum_ns - row_sum_before_ns(row, index)),
                          cell->label, cell->arg};
}

/* TIME_MIN for an empty row. */
static inline int64_t row_end_ns(const struct row *row)
{
    return row->cells.count ? row_slice(row, row->cells.count - 1).end_ns : TIME_MIN;
}

/* The first slice that starts at or after `time_ns`, or row_count. */
size_t row_starting_from(const struct row *row, int64_t time_ns);
/* As above, but one earlier if that slice is still open at `time_ns`. The slices that touch a span
 * are [row_open_from(from_ns), row_starting_from(to_ns)). */
size_t row_open_from(const struct row *row, int64_t time_ns);
/* As row_starting_from, but past the slices of no length at `time_ns`: one may end a window. */
size_t row_past(const struct row *row, int64_t time_ns);
/* Exactly how much of the span the slices cover. */
int64_t row_busy_ns(const struct row *row, struct span span);
/* The earliest longest slice of [first, end), which must not be empty. */
size_t row_longest(const struct row *row, size_t first, size_t end);
size_t row_memory_bytes(const struct row *row);

#endif
