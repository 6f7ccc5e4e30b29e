/* Meters are looked up for each batch, since live mode renumbers them. */
#include "capture/counters/counter_lanes.h"

/* The hardware's samples touch, but for rounding. */
#define SLACK_NS (COUNTER_PERIOD_NS / 2)

static void add_slice(const struct counter_lanes *lanes, uint32_t lane, enum slice_kind kind,
                      struct span span, uint32_t arg)
{
    span = span_clip(span, (struct span){0, lanes->end_ns});
    if (span.to_ns <= span.from_ns)
        return;
    uint32_t label = trace_add_label(lanes->trace, &(struct label){.kind = (uint16_t)kind});
    trace_add_slice(lanes->trace, lane, (struct slice){span.from_ns, span.to_ns, label, arg});
}

/* NO_ID for a counter that is not sampled. */
static uint32_t lane_of(const struct counter_lanes *lanes, enum counter counter)
{
    if (!(lanes->counters >> counter & 1))
        return NO_ID;
    return trace_lane(lanes->trace, LANE_METER,
                      hardware_add_counter(lanes->trace, lanes->gpu_id, counter));
}

void counter_lanes_lose_until(struct counter_lanes *lanes, int64_t time_ns)
{
    struct span gap = {max_ns(lanes->whole_ns, 0), min_ns(time_ns, lanes->end_ns)};
    if (lanes->whole_ns != TIME_MIN && gap.to_ns > gap.from_ns) {
        int64_t count = max_ns((span_length_ns(gap) + SLACK_NS) / COUNTER_PERIOD_NS, 1);
        lanes->lost += (uint64_t)count;
        for (enum counter counter = 0; counter < COUNTERS; counter++)
            add_slice(lanes, lane_of(lanes, counter), SLICE_SAMPLES_LOST, gap,
                      (uint32_t)min_ns(count, INT32_MAX));
    }
    lanes->whole_ns = max_ns(lanes->whole_ns, time_ns);
}

/* The samples follow each other with no gap. */
static void add_run(struct counter_lanes *lanes, const struct counter_sample *samples, size_t count)
{
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        uint32_t lane = lane_of(lanes, counter);
        int64_t from_ns = lanes->whole_ns;
        for (size_t i = 0; lane != NO_ID && i < count; i++) {
            if (i + 1 < count && samples[i + 1].values[counter] == samples[i].values[counter])
                continue;
            int64_t to_ns = max_ns(from_ns, samples[i].span.to_ns - lanes->zero_ns);
            add_slice(lanes, lane, SLICE_SAMPLE, (struct span){from_ns, to_ns},
                      samples[i].values[counter]);
            from_ns = to_ns;
        }
    }
    lanes->whole_ns = max_ns(lanes->whole_ns, samples[count - 1].span.to_ns - lanes->zero_ns);
    if (lanes->whole_ns > 0)
        lanes->taken += count;
}

static bool follows(const struct counter_sample *sample)
{
    return sample->span.to_ns > sample[-1].span.to_ns &&
           sample->span.from_ns - sample[-1].span.to_ns <= SLACK_NS;
}

void counter_lanes_add(struct counter_lanes *lanes, const struct counter_sample *samples,
                       size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && follows(&samples[end]);)
            end++;
        int64_t from_ns = samples[first].span.from_ns - lanes->zero_ns;
        if (from_ns > lanes->whole_ns + SLACK_NS)
            counter_lanes_lose_until(lanes, from_ns);
        add_run(lanes, samples + first, end - first);
    }
}
