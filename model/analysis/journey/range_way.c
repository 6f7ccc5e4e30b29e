/* A push/pop range has its thread to itself. A start/end range has it only if no other is open
 * beside it; otherwise nothing says what in the thread belongs to it. */
#include "model/analysis/journey/range_way.h"

#include <stdio.h>

#include "model/analysis/journey/leg.h"
#include "model/naming/caption.h"
#include "model/naming/frameworks.h"
#include "model/naming/names.h"

enum {
    /* How far along a row another instance is looked for. */
    MOST_BETWEEN = 5000
};

/* The nearest instance before it, or with a direction of 1 after it. */
static struct placed instance_beside(const struct trace *trace, struct placed range, int direction)
{
    const struct row *row = trace->lanes.items[range.lane].rows.items[range.row];
    uint64_t key = names_stem_key(trace, range.slice);
    size_t at = direction > 0 ? row_starting_from(row, range.slice.start_ns + 1)
                              : row_starting_from(row, range.slice.start_ns) - 1;
    for (size_t n = 0; n < MOST_BETWEEN && at < row_count(row); n++, at += (size_t)direction)
        if (names_stem_key(trace, row_slice(row, at)) == key)
            return (struct placed){range.lane, range.row, row_slice(row, at)};
    return (struct placed){.lane = NO_ID};
}

size_t range_way_around(const struct trace *trace, uint32_t thread, struct span span,
                        bool repeating, struct placed ranges[RANGE_WAY_MOST])
{
    size_t count = correlation_around(trace, thread, span, ranges, RANGE_WAY_MOST), kept = 0;
    for (size_t i = 0; i < count; i++)
        if (label_is_range(trace_label(trace, ranges[i].slice.label)) &&
            !(frameworks_traits(trace, ranges[i].slice.label) & RANGE_NOT_WORK) &&
            (!repeating || instance_beside(trace, ranges[i], -1).lane != NO_ID ||
             instance_beside(trace, ranges[i], 1).lane != NO_ID))
            ranges[kept++] = ranges[i];
    return kept;
}

bool range_way_has_thread(const struct trace *trace, struct placed range)
{
    const struct lane *lane = &trace->lanes.items[range.lane];
    if (lane->kind == LANE_RANGES)
        return true;
    uint64_t key = names_stem_key(trace, range.slice);
    for (uint32_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        for (size_t i = row_open_from(row, range.slice.start_ns),
                    end = row_starting_from(row, range.slice.end_ns);
             r != range.row && i < end; i++)
            if (names_stem_key(trace, row_slice(row, i)) == key)
                return false;
    }
    return !(frameworks_traits(trace, range.slice.label) & RANGE_IN_TO_OUT);
}

void range_way_add(struct itinerary *itinerary, struct placed range)
{
    const struct trace *trace = itinerary->trace;
    const struct lane *lane = &trace->lanes.items[range.lane];
    struct journey *journey = itinerary->journey;
    unsigned flags = trace_label(trace, range.slice.label)->flags;
    bool scheduled = frameworks_traits(trace, range.slice.label) & RANGE_SCHEDULED;
    bool own = range_way_has_thread(trace, range);
    struct leg leg = {lane->owner, slice_span(range.slice), 0};
    char buffer[CAPTION_BYTES];
    const char *name = scheduled ? frameworks_stage(trace, range.slice, buffer, sizeof buffer)
                                 : caption_slice(trace, range.slice, buffer);
    snprintf(journey->title, sizeof journey->title, "%.199s", name);
    journey->process = lane->process;
    journey->ending = flags & LABEL_CUT_END ? JOURNEY_CUT : JOURNEY_DONE;
    journey->neighbours[0] = instance_beside(trace, range, -1);
    journey->neighbours[1] = instance_beside(trace, range, 1);
    if (journey->neighbours[0].lane == NO_ID && journey->neighbours[1].lane == NO_ID)
        itinerary_remark(itinerary, "This range does not repeat here, so it may be no frame.");
    journey->span = span_hull(journey->span, leg.span);
    if (flags & LABEL_CUT_START)
        itinerary_remark(itinerary, "It began before the recording did.");
    if (!own) {
        struct journey_step step = itinerary_step(STEP_RANGE, name, leg.span);
        step.at = range;
        itinerary_add(itinerary, step);
        itinerary_remark(itinerary, "Several of these ranges are open at once, so what the threads "
                                    "did for this one cannot be told.");
        return;
    }
    leg_add(itinerary, leg);
    leg_add_last_wait(itinerary, leg);
    /* It has no length, or is one of too many. */
    if (journey->steps.count == 0)
        itinerary_add(itinerary, itinerary_step(STEP_RANGE, name, leg.span));
}
