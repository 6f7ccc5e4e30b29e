/* Equal neighbours may be one slice, so a slice can be many samples long. The period is found from
 * the short ones. */
#include "model/analysis/work/counter_means.h"

#include <stdlib.h>

#include "model/analysis/work/preemption.h"
#include "model/base/quantile.h"

#define LONGEST_PERIOD_NS SECOND_NS

enum {
    SLICES_ASKED = 32,   /* of each counter, for the period */
    PERIOD_PERCENT = 10, /* a first or last sample may be shorter than the others */
};

double counter_means_share(const struct trace *trace, struct slice slice)
{
    if (trace_label(trace, slice.label)->kind != SLICE_SAMPLE)
        return UNMEASURED;
    return (double)min_ns(max_ns((int32_t)slice.arg, 0), COUNTER_FULL_SCALE) / COUNTER_FULL_SCALE;
}

static const struct lane *lane_of(const struct trace *trace, uint32_t meter)
{
    uint32_t id = meter == NO_ID ? NO_ID : trace->meters.items[meter].lane;
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    return lane && lane->kind == LANE_METER && lane_count(lane) > 0 ? lane : NULL;
}

bool counter_means_find(const struct trace *trace, int32_t gpu_id, struct counter_series *lanes)
{
    int64_t lengths_ns[COUNTERS * SLICES_ASKED];
    size_t count = 0;
    *lanes = (struct counter_series){.trace = trace};
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        lanes->of[counter] = lane_of(trace, hardware_counter(trace, gpu_id, counter));
        const struct row *row = lanes->of[counter] ? lanes->of[counter]->rows.items[0] : NULL;
        for (size_t at = 0; row && at < row_count(row); at += row_count(row) / SLICES_ASKED + 1) {
            struct slice slice = row_slice(row, at);
            if (counter_means_share(trace, slice) >= 0 && slice.end_ns > slice.start_ns)
                lengths_ns[count++] = slice.end_ns - slice.start_ns;
        }
    }
    if (count > 0)
        lanes->period_ns =
            min_ns(quantile_of(lengths_ns, count, PERIOD_PERCENT), LONGEST_PERIOD_NS);
    return count > 0;
}

static void add_row(const struct trace *trace, const struct row *row, struct span span,
                    double *full_ns, int64_t *read_ns)
{
    for (size_t at = row_open_from(row, span.from_ns); at < row_count(row); at++) {
        struct slice slice = row_slice(row, at);
        if (slice.start_ns >= span.to_ns)
            break;
        double share = counter_means_share(trace, slice);
        int64_t length_ns = share < 0 ? 0 : span_length_ns(span_clip(slice_span(slice), span));
        *full_ns += share * (double)length_ns;
        *read_ns += min_ns(length_ns, TIME_MAX - *read_ns);
    }
}

void counter_means_add(const struct counter_series *lanes, struct span span,
                       struct counter_sums *sums)
{
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        for (size_t r = 0; lanes->of[counter] && r < lanes->of[counter]->rows.count; r++)
            add_row(lanes->trace, lanes->of[counter]->rows.items[r], span, &sums->full_ns[counter],
                    &sums->read_ns[counter]);
}

/* The counters are sampled together, so an edge of any one's slice is an edge of a sample. */
struct span counter_means_whole(const struct counter_series *lanes, struct span span)
{
    if (span_length_ns(span) < lanes->period_ns)
        return (struct span){span.from_ns, span.from_ns};
    struct span whole = {span.from_ns + lanes->period_ns, span.to_ns - lanes->period_ns};
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        if (!lanes->of[counter])
            continue;
        const struct row *row = lanes->of[counter]->rows.items[0];
        size_t first = row_starting_from(row, span.from_ns), end = row_open_from(row, span.to_ns);
        if (first < row_count(row))
            whole.from_ns = min_ns(whole.from_ns, row_slice(row, first).start_ns);
        if (end > 0)
            whole.to_ns = max_ns(whole.to_ns, row_slice(row, end - 1).end_ns);
    }
    return whole;
}

static bool list_samples(const struct trace *trace, const struct lane *lane, struct span span,
                         struct spans *samples)
{
    for (size_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        for (size_t at = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
             at < end; at++) {
            struct slice slice = row_slice(row, at);
            struct span read = span_clip(slice_span(slice), span);
            if (counter_means_share(trace, slice) >= 0 &&
                !(r == 0 ? spans_add(samples, read) : ARRAY_PUSH(*samples, read)))
                return false;
        }
    }
    spans_merge(samples);
    return true;
}

bool counter_means_sampled(const struct counter_series *lanes, struct span span,
                           struct spans *sampled)
{
    bool ok = true;
    for (enum counter counter = 0; ok && counter < COUNTERS; counter++) {
        struct spans own = {0}, common = {0};
        ok = !lanes->of[counter] || list_samples(lanes->trace, lanes->of[counter], span, &own);
        if (own.count > 0 && sampled->count == 0) {
            *sampled = own;
            continue;
        }
        for (size_t i = 0; ok && i < own.count; i++)
            ok = spans_add_within(&common, own.items[i], sampled);
        if (own.count > 0) {
            free(sampled->items);
            *sampled = common;
        }
        free(own.items);
    }
    return ok;
}

/* False if none was read. */
static bool find_means(const struct counter_series *lanes, struct span span,
                       struct counter_shares *shares)
{
    struct counter_sums sums = {0};
    bool any = false;
    counter_means_add(lanes, span, &sums);
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        any |= sums.read_ns[counter] > 0;
        shares->of[counter] = sums.read_ns[counter] > 0
                                  ? sums.full_ns[counter] / (double)sums.read_ns[counter]
                                  : UNMEASURED;
    }
    return any;
}

struct counter_shares counter_means_over(const struct trace *trace, int32_t gpu_id,
                                         struct span span)
{
    struct counter_series lanes;
    struct counter_shares shares;
    counter_means_find(trace, gpu_id, &lanes);
    find_means(&lanes, span, &shares);
    return shares;
}

/* Of all the streams of the GPU, in which a kernel that runs alone fills the span once. */
static bool has_company(const struct trace *trace, uint32_t gpu, struct span span)
{
    int64_t left_ns = span_length_ns(span);
    for (size_t id = 0; id < trace->streams.count; id++) {
        const struct stream *stream = &trace->streams.items[id];
        if (stream->gpu != gpu || stream->lane == NO_ID)
            continue;
        const struct lane *lane = &trace->lanes.items[stream->lane];
        for (size_t r = 0; r < lane->rows.count; r++)
            if ((left_ns -= row_busy_ns(lane->rows.items[r], span)) < 0)
                return true;
    }
    return false;
}

enum attribution counter_means_of_kernel(const struct trace *trace, uint32_t stream,
                                         struct slice kernel, struct counter_shares *shares)
{
    uint32_t gpu = trace->streams.items[stream].gpu;
    struct counter_series lanes;
    struct counter_shares own;
    *shares = NO_COUNTER_SHARES;
    if (gpu == NO_ID || !counter_means_find(trace, trace->gpus.items[gpu].id, &lanes) ||
        !find_means(&lanes, slice_span(kernel), shares))
        return ATTRIBUTION_UNSAMPLED;
    struct span whole = counter_means_whole(&lanes, slice_span(kernel));
    if (!find_means(&lanes, whole, &own))
        return ATTRIBUTION_SHORT;
    if (has_company(trace, gpu, whole) ||
        preemption_of(trace, hardware_residency(trace), stream, slice_span(kernel)).away_ns > 0)
        return ATTRIBUTION_SHARED;
    *shares = own;
    return ATTRIBUTED;
}
