/* The stretch of time that the columns show. Every column is equally wide. */
#ifndef DSTOP_TUI_VIEWER_STATE_AXIS_H
#define DSTOP_TUI_VIEWER_STATE_AXIS_H

#include "model/base/units.h"

enum {
    AXIS_MAX_COLUMNS = 2000
};

struct axis {
    int64_t from_ns, column_ns;
    int columns; /* at least 1 */
};

struct axis axis_over(struct span span, int columns);
struct span axis_span(struct axis axis);
struct span axis_columns(struct axis axis, int first, int end);
/* -1 and `columns` stand for everything before and after. */
int axis_column(struct axis axis, int64_t time_ns);
/* The first column whose middle is at or after the time, from 0 to `columns`. */
int axis_boundary(struct axis axis, int64_t time_ns);
/* Keeps `fixed_ns` in its column. */
struct axis axis_scaled(struct axis axis, int64_t column_ns, int64_t fixed_ns);
/* Slid, and narrowed if need be, to lie in the extent. */
struct axis axis_within(struct axis axis, struct span extent);

#endif
