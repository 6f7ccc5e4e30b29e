/* The index: a row of slices, in time order, that do not overlap. 24 bytes a slice. Every query
 * takes logarithmic time, so a frame costs the same at any zoom. */
#ifndef DSTOP_MODEL_ROW_H
#define DSTOP_MODEL_ROW_H

#include <stddef.h>

#include "model/span.h"

struct slice {
    int64_t start_ns, end_ns;
    uint32_t label; /* see label.h */
    uint32_t arg;   /* its meaning goes with the label's kind */
};

struct row;

struct row *row_open(void);
void row_close(struct row *row);
/* The slice must not start before row_end_ns. False when memory runs out. */
bool row_append(struct row *row, struct slice slice);
/* Keeps the first `count` slices. */
void row_truncate(struct row *row, size_t count);
/* Forgets the slices that end before `time_ns`. Indexes change. */
void row_trim(struct row *row, int64_t time_ns);

size_t row_count(const struct row *row);
struct slice row_slice(const struct row *row, size_t index);
/* TIME_MIN for an empty row. */
int64_t row_end_ns(const struct row *row);
/* The first slice that starts at or after `time_ns`, or row_count. */
size_t row_starting_from(const struct row *row, int64_t time_ns);
/* As above, but one earlier if that slice is still open at `time_ns`. The slices that touch a span
 * are [row_open_from(from_ns), row_starting_from(to_ns)). */
size_t row_open_from(const struct row *row, int64_t time_ns);
/* Exactly how much of the span the slices cover. */
int64_t row_busy_ns(const struct row *row, struct span span);
/* The earliest longest slice of [first, end), which must not be empty. */
size_t row_longest(const struct row *row, size_t first, size_t end);
size_t row_memory_bytes(const struct row *row);

#endif
