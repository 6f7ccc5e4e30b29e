/* A column shows the mean of its readings, each weighed by its time. */
#include "tui/viewer/timeline/draw_meter.h"

#include <math.h>
#include <string.h>

#include "model/trace/hardware.h"

/* The sums of a full meter can come out this much short. */
#define ROUNDING_SHARE 1e-6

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

struct units_text draw_meter_reading(const struct viewer *viewer, uint32_t id, int64_t time_ns)
{
    struct meter_sum sum =
        meter_sums_over(&viewer->sums, viewer->trace, id, (struct span){time_ns, time_ns + 1});
    return reading_text(viewer->trace, &viewer->trace->meters.items[id], meter_sums_mean(sum));
}

struct units_text draw_meter(struct canvas *canvas)
{
    const struct trace *trace = canvas->trace;
    const struct meter_sums *sums = &canvas->area.viewer->sums;
    uint32_t id = canvas->lane->owner;
    const struct meter *meter = &trace->meters.items[id];
    double readings[AXIS_MAX_COLUMNS], scale = meter->full_scale;
    int columns = canvas->area.axis.columns;
    int32_t gpu_id;
    enum counter counter;
    bool counts = hardware_is_counter(trace, id, &gpu_id, &counter);
    /* The first hues go to the models. */
    enum style style = counts ? STYLE_HUE + STYLE_HUES - COUNTERS + counter : canvas->style;
    for (int column = 0; column < columns; column++) {
        struct span span = canvas_columns(canvas, column, column + 1);
        struct meter_sum sum = meter_sums_over(sums, trace, id, span);
        /* A meter's reading stands for a while, but a counter's only for its own time. */
        bool known = sum.read_ns > (counts ? span_length_ns(span) / 2 : 0);
        readings[column] = known && sum.lost_ns == 0 ? meter_sums_mean(sum) : NAN;
        if (isnan(readings[column]))
            canvas_put(canvas, column, sum.lost_ns > 0 ? U'╳' : U'·',
                       sum.lost_ns > 0 ? STYLE_BAD : STYLE_RULE);
        if (meter->full_scale <= 0)
            scale = fmax(scale, readings[column] * 1.25);
    }
    for (int column = 0; column < columns; column++)
        if (readings[column] > 0)
            canvas_put(canvas, column, canvas_block(readings[column] / scale + ROUNDING_SHARE),
                       style);
    struct span visible = canvas_columns(canvas, 0, columns);
    return counts ? page_percent(meter_sums_share(sums, trace, id, visible))
                  : reading_text(trace, meter,
                                 meter_sums_mean(meter_sums_over(sums, trace, id, visible)));
}
