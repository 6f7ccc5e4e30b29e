/* Checkpoints go by time, so a trim moves none. Only the first row has them: readings do not
 * overlap, except in a damaged file. */
#include "tui/viewer/state/meter_sums.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/trace/hardware.h"

enum {
    STRIDE = 64, /* slices from one checkpoint to the next */
    LEAST_READ_PART = 3
};

static void add_slices(const struct trace *trace, const struct row *row, struct span span,
                       struct meter_sum *sum)
{
    uint32_t label = NO_ID;
    bool lost = false;
    if (span_length_ns(span) == 0)
        return;
    for (size_t at = row_open_from(row, span.from_ns); at < row_count(row); at++) {
        struct slice slice = row_slice(row, at);
        if (slice.start_ns >= span.to_ns)
            return;
        if (slice.label != label)
            lost = trace_label(trace, label = slice.label)->kind != SLICE_SAMPLE;
        int64_t length_ns = max_ns(1, span_length_ns(span_clip(slice_span(slice), span)));
        *(lost ? &sum->lost_ns : &sum->read_ns) += length_ns;
        sum->reading_ns += lost ? 0 : (double)(int32_t)slice.arg * (double)length_ns;
    }
}

static int64_t lengths_before_ns(const struct row *row, int64_t time_ns)
{
    return row_sum_before_ns(row, row_starting_from(row, time_ns));
}

static void drop_stale(meter_checkpoints *points, const struct row *row)
{
    size_t trimmed = row_count(row) > 0
                         ? ARRAY_COUNT_BEFORE(*points, time_ns, row_slice(row, 0).start_ns)
                         : points->count;
    points->count -= trimmed;
    if (trimmed > 0)
        memmove(points->items, points->items + trimmed, points->count * sizeof *points->items);
    while (points->count > 0 &&
           points->items[points->count - 1].lengths_ns !=
               lengths_before_ns(row, points->items[points->count - 1].time_ns))
        points->count--;
}

static bool extend(meter_checkpoints *points, const struct trace *trace, const struct row *row)
{
    struct meter_checkpoint point = {.time_ns = TIME_MIN};
    if (points->count > 0)
        point = points->items[points->count - 1];
    for (size_t at = row_starting_from(row, point.time_ns) + STRIDE; at < row_count(row);
         at += STRIDE) {
        int64_t time_ns = row_slice(row, at).start_ns;
        add_slices(trace, row, (struct span){point.time_ns, time_ns}, &point.sum);
        point.time_ns = time_ns;
        point.lengths_ns = row_sum_before_ns(row, at);
        if (!ARRAY_PUSH(*points, point))
            return false;
    }
    return true;
}

const struct lane *meter_sums_lane(const struct trace *trace, uint32_t meter)
{
    uint32_t id = meter == NO_ID ? NO_ID : trace->meters.items[meter].lane;
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    return lane && lane->kind == LANE_METER && lane->rows.count > 0 ? lane : NULL;
}

bool meter_sums_update(struct meter_sums *sums, const struct trace *trace)
{
    for (uint32_t meter = 0; meter < trace->meters.count; meter++) {
        if (meter == sums->by_meter.count && !ARRAY_PUSH(sums->by_meter, (meter_checkpoints){0}))
            return false;
        const struct lane *lane = meter_sums_lane(trace, meter);
        if (!lane)
            continue;
        drop_stale(&sums->by_meter.items[meter], lane->rows.items[0]);
        if (!extend(&sums->by_meter.items[meter], trace, lane->rows.items[0]))
            return false;
    }
    return true;
}

void meter_sums_release(struct meter_sums *sums)
{
    for (size_t i = 0; i < sums->by_meter.count; i++)
        free(sums->by_meter.items[i].items);
    free(sums->by_meter.items);
    *sums = (struct meter_sums){0};
}

struct meter_sum meter_sums_over(const struct meter_sums *sums, const struct trace *trace,
                                 uint32_t meter, struct span span)
{
    const struct lane *lane = meter_sums_lane(trace, meter);
    struct meter_sum sum = {0};
    if (!lane)
        return sum;
    for (size_t r = 1; r < lane->rows.count; r++)
        add_slices(trace, lane->rows.items[r], span, &sum);
    const meter_checkpoints *points =
        meter < sums->by_meter.count ? &sums->by_meter.items[meter] : NULL;
    size_t first = points ? ARRAY_COUNT_BEFORE(*points, time_ns, span.from_ns) : 0;
    size_t end = points ? ARRAY_COUNT_BEFORE(*points, time_ns, span.to_ns) : 0;
    if (first < end) {
        const struct meter_checkpoint *from = &points->items[first], *to = &points->items[end - 1];
        add_slices(trace, lane->rows.items[0], (struct span){span.from_ns, from->time_ns}, &sum);
        sum.reading_ns += to->sum.reading_ns - from->sum.reading_ns;
        sum.read_ns += to->sum.read_ns - from->sum.read_ns;
        sum.lost_ns += to->sum.lost_ns - from->sum.lost_ns;
        span.from_ns = to->time_ns;
    }
    add_slices(trace, lane->rows.items[0], span, &sum);
    return sum;
}

double meter_sums_mean(struct meter_sum sum)
{
    return sum.read_ns > 0 ? sum.reading_ns / (double)sum.read_ns : NAN;
}

double meter_sums_share(const struct meter_sums *sums, const struct trace *trace, uint32_t meter,
                        struct span span)
{
    struct meter_sum sum = meter_sums_over(sums, trace, meter, span);
    return sum.read_ns > span_length_ns(span) / LEAST_READ_PART
               ? fmin(1, fmax(0, meter_sums_mean(sum) / COUNTER_FULL_SCALE))
               : -1;
}

size_t meter_sums_memory_bytes(const struct meter_sums *sums)
{
    size_t bytes = 0;
    for (size_t i = 0; i < sums->by_meter.count; i++)
        bytes += sums->by_meter.items[i].count * sizeof(struct meter_checkpoint);
    return bytes;
}
