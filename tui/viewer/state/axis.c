/* Arithmetic between times and columns. */
#include "tui/viewer/state/axis.h"

struct axis axis_over(struct span span, int columns)
{
    return (struct axis){span.from_ns, max_ns(1, (span_length_ns(span) + columns - 1) / columns),
                         columns};
}

struct span axis_columns(struct axis axis, int first, int end)
{
    return (struct span){axis.from_ns + first * axis.column_ns,
                         axis.from_ns + end * axis.column_ns};
}

struct span axis_span(struct axis axis)
{
    return axis_columns(axis, 0, axis.columns);
}

int axis_column(struct axis axis, int64_t time_ns)
{
    if (time_ns < axis.from_ns)
        return -1;
    return (int)min_ns((time_ns - axis.from_ns) / axis.column_ns, axis.columns);
}

int axis_boundary(struct axis axis, int64_t time_ns)
{
    int column = axis_column(axis, time_ns + (axis.column_ns - 1) / 2);
    return column < 0 ? 0 : column;
}

struct axis axis_scaled(struct axis axis, int64_t column_ns, int64_t fixed_ns)
{
    int column = axis_column(axis, fixed_ns);
    axis.column_ns = max_ns(1, min_ns(column_ns, -TIME_MIN / axis.columns));
    axis.from_ns = fixed_ns - column * axis.column_ns - axis.column_ns / 2;
    return axis;
}

struct axis axis_within(struct axis axis, struct span extent)
{
    axis.column_ns = min_ns(axis.column_ns, axis_over(extent, axis.columns).column_ns);
    axis.from_ns =
        max_ns(extent.from_ns, min_ns(axis.from_ns, extent.to_ns - axis.column_ns * axis.columns));
    return axis;
}
