/* Looks at a bounded number of samples, so that a page can ask for each frame. */
#include "tui/viewer/state/lead_limit.h"

#include "model/naming/sites.h"

enum {
    SAMPLES_SEARCHED = 2000
};

const struct cached_analysis *lead_limit_find(struct viewer *viewer,
                                              const struct cached_analysis *verdict)
{
    const struct cached_analysis *staged =
        verdict && !verdict->failed && verdict->analysis->gpus.count == 0
            ? state_analysis(viewer, ANALYSIS_STAGES)
            : NULL;
    return staged && !staged->failed && staged->stages.bottleneck.kind != BOTTLENECK_UNKNOWN
               ? staged
               : NULL;
}

bool lead_limit_is_thread(const struct stages *stages)
{
    const struct bottleneck *bottleneck = &stages->bottleneck;
    bool paced = bottleneck_is_paced(bottleneck->kind);
    return bottleneck->thread != NO_ID && bottleneck->stage == NO_ID &&
           !(paced && stages->count > 0);
}

struct placed lead_limit_instance(struct viewer *viewer, const struct bottleneck *bottleneck,
                                  struct span span)
{
    const struct trace *trace = viewer->trace;
    if (bottleneck->thread == NO_ID)
        return (struct placed){.lane = NO_ID};
    const uint32_t *lanes = trace->threads.items[bottleneck->thread].lanes;
    const struct row *row = trace_thread_row(trace, bottleneck->thread, LANE_STACKS);
    int64_t middle_ns = span.from_ns + span_length_ns(span) / 2;
    size_t middle = row ? row_open_from(row, middle_ns) : 0;
    for (size_t n = 0; row && bottleneck->site && n < SAMPLES_SEARCHED; n++) {
        size_t at = n % 2 ? middle - n / 2 - 1 : middle + n / 2;
        if (at >= row_count(row))
            continue;
        struct slice slice = row_slice(row, at);
        struct stack_path path = thread_digest_path(viewer->digest, slice.label);
        if (slice.end_ns > span.from_ns && slice.start_ns < span.to_ns && path.count > 0 &&
            sites_same(trace, path.steps[path.count - 1].link, bottleneck->site))
            return (struct placed){lanes[LANE_STACKS], 0, slice};
    }
    if (lanes[LANE_STATE] == NO_ID)
        return (struct placed){.lane = NO_ID};
    return tracks_pick(trace, (struct track){.kind = TRACK_LANE, .owner = lanes[LANE_STATE]},
                       middle_ns, span);
}
