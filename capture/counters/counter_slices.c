/* Meters are looked up for each batch, since live mode renumbers them. */
#include "capture/counters/counter_slices.h"

/* The hardware's samples touch, but for rounding. */
#define SLACK_NS (COUNTER_PERIOD_NS / 2)

static void add_slice(const struct counter_slices *slices, uint32_t lane, enum slice_kind kind,
                      struct span span, uint32_t arg)
{
    span = span_clip(span, (struct span){0, slices->end_ns});
    if (span.to_ns <= span.from_ns)
        return;
    uint32_t label = trace_add_label(slices->trace, &(struct label){.kind = (uint16_t)kind});
    trace_add_slice(slices->trace, lane, (struct slice){span.from_ns, span.to_ns, label, arg});
}

/* NO_ID for a counter that is not sampled. */
static uint32_t lane_of(const struct counter_slices *slices, enum counter counter)
{
    if (!(slices->counters >> counter & 1))
        return NO_ID;
    return trace_lane(slices->trace, LANE_METER,
                      hardware_add_counter(slices->trace, slices->gpu_id, counter));
}

void counter_slices_lose_until(struct counter_slices *slices, int64_t time_ns)
{
    struct span gap = {max_ns(slices->whole_ns, 0), min_ns(time_ns, slices->end_ns)};
    if (slices->whole_ns != TIME_MIN && gap.to_ns > gap.from_ns) {
        int64_t count = max_ns((span_length_ns(gap) + SLACK_NS) / COUNTER_PERIOD_NS, 1);
        slices->lost += (uint64_t)count;
        for (enum counter counter = 0; counter < COUNTERS; counter++)
            add_slice(slices, lane_of(slices, counter), SLICE_SAMPLES_LOST, gap,
                      (uint32_t)min_ns(count, INT32_MAX));
    }
    slices->whole_ns = max_ns(slices->whole_ns, time_ns);
}

/* The samples follow each other with no gap. */
static void add_run(struct counter_slices *slices, const struct counter_sample *samples,
                    size_t count)
{
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        uint32_t lane = lane_of(slices, counter);
        int64_t from_ns = slices->whole_ns;
        for (size_t i = 0; lane != NO_ID && i < count; i++) {
            if (i + 1 < count && samples[i + 1].values[counter] == samples[i].values[counter])
                continue;
            int64_t to_ns = max_ns(from_ns, samples[i].span.to_ns - slices->zero_ns);
            add_slice(slices, lane, SLICE_SAMPLE, (struct span){from_ns, to_ns},
                      samples[i].values[counter]);
            from_ns = to_ns;
        }
    }
    slices->whole_ns = max_ns(slices->whole_ns, samples[count - 1].span.to_ns - slices->zero_ns);
    if (slices->whole_ns > 0)
        slices->taken += count;
}

static bool follows(const struct counter_sample *sample)
{
    return sample->span.to_ns > sample[-1].span.to_ns &&
           sample->span.from_ns - sample[-1].span.to_ns <= SLACK_NS;
}

void counter_slices_add(struct counter_slices *slices, const struct counter_sample *samples,
                        size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && follows(&samples[end]);)
            end++;
        int64_t from_ns = samples[first].span.from_ns - slices->zero_ns;
        if (from_ns > slices->whole_ns + SLACK_NS)
            counter_slices_lose_until(slices, from_ns);
        add_run(slices, samples + first, end - first);
    }
}
