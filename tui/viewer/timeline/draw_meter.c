/* A column shows the mean of a few of its readings. */
#include "tui/viewer/timeline/draw_meter.h"

#include <math.h>
#include <string.h>

enum {
    READINGS_AVERAGED = 8
};

/* NAN where the meter has none. */
static double reading_in(const struct row *row, struct span span)
{
    size_t first = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
    if (first >= end || span_length_ns(span) == 0)
        return NAN;
    size_t taken = end - first < READINGS_AVERAGED ? end - first : READINGS_AVERAGED;
    double sum = 0;
    for (size_t i = 0; i < taken; i++)
        sum += (int32_t)row_slice(row, first + i * (end - first) / taken).arg;
    return sum / (double)taken;
}

static struct units_text reading_text(const struct trace *trace, const struct meter *meter,
                                      double reading)
{
    struct units_text result = {"–"};
    const char *unit = trace_text(trace, meter->unit);
    reading /= meter->divisor > 0 ? meter->divisor : 1;
    if (reading >= 0 && strcmp(unit, "MiB") == 0)
        return units_bytes((uint64_t)(reading * (1 << 20)));
    if (!isnan(reading))
        snprintf(result.text, sizeof result.text, "%.*f%s%.8s",
                 fabs(reading) < 10 && meter->divisor > 1 && unit[0] != '%', reading,
                 unit[0] && unit[0] != '%' ? " " : "", unit);
    return result;
}

struct units_text draw_meter_reading(const struct trace *trace, uint32_t id, int64_t time_ns)
{
    const struct meter *meter = &trace->meters.items[id];
    const struct lane *lane = meter->lane == NO_ID ? NULL : &trace->lanes.items[meter->lane];
    return reading_text(trace, meter,
                        lane && lane->rows.count > 0
                            ? reading_in(lane->rows.items[0], (struct span){time_ns, time_ns + 1})
                            : NAN);
}

struct units_text draw_meter(struct canvas *canvas)
{
    const struct meter *meter = &canvas->trace->meters.items[canvas->lane->owner];
    double readings[AXIS_MAX_COLUMNS], scale = meter->full_scale, sum = 0, count = 0;
    int columns = canvas->area.axis.columns;
    for (int column = 0; column < columns; column++) {
        readings[column] =
            reading_in(canvas->lane->rows.items[0], canvas_columns(canvas, column, column + 1));
        if (meter->full_scale <= 0)
            scale = fmax(scale, readings[column] * 1.25);
    }
    for (int column = 0; column < columns; column++) {
        if (isnan(readings[column])) {
            canvas_put(canvas, column, U'·', STYLE_RULE);
            continue;
        }
        sum += readings[column];
        count++;
        if (readings[column] > 0)
            canvas_put(canvas, column, canvas_block(readings[column] / scale), canvas->style);
    }
    return reading_text(canvas->trace, meter, count > 0 ? sum / count : NAN);
}
