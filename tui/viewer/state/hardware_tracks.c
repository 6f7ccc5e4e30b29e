/* Where rows are short, a GPU keeps its active SMs and whatever else is near its limit. */
#include "tui/viewer/state/hardware_tracks.h"

#include <string.h>

#include "model/trace/hardware.h"

#define NOTABLE_SHARE 0.5

enum {
    MOST_BARE_GPUS = 16,
    USUAL_HOLDERS = 4
};

static void add_lane(struct tracks *tracks, uint32_t lane, uint32_t depth)
{
    tracks_add(tracks, (struct track){.kind = TRACK_LANE, .owner = lane, .depth = depth});
}

static bool is_sought(const struct tracks *tracks, const struct trace *trace, uint32_t meter)
{
    return tracks->filter[0] &&
           strcasestr(trace_text(trace, trace->meters.items[meter].name), tracks->filter);
}

static bool is_notable(const struct track_sources *sources, uint32_t meter)
{
    struct meter_sum sum = meter_sums_over(sources->sums, sources->trace, meter, sources->recent);
    return meter_sums_mean(sum) >= NOTABLE_SHARE * COUNTER_FULL_SCALE;
}

/* Returns whether any is left out. */
static bool add_counters(struct tracks *tracks, const struct track_sources *sources, int32_t gpu_id,
                         enum fold fold)
{
    const struct trace *trace = sources->trace;
    size_t first = tracks->list.count;
    bool cut = false;
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        uint32_t meter = hardware_counter(trace, gpu_id, counter);
        if (!meter_sums_lane(trace, meter))
            continue;
        uint32_t lane = trace->meters.items[meter].lane;
        bool usual = tracks->hardware_density == DENSITY_ROOMY || tracks->list.count == first ||
                     (tracks->hardware_density == DENSITY_SNUG && is_notable(sources, meter));
        if (fold != FOLD_SHUT && (fold == FOLD_OPEN || usual || is_sought(tracks, trace, meter) ||
                                  tracks_rows_kept(tracks, sources, lane)))
            add_lane(tracks, lane, 0);
        else
            cut = true;
    }
    return cut;
}

static const struct sorted_engine *residency_of(const struct track_sources *sources)
{
    uint32_t lane = hardware_residency(sources->trace);
    return lane != NO_ID && sources->trace->lanes.items[lane].rows.count > 0
               ? engine_rows_of(sources->engines, lane)
               : NULL;
}

/* One row names the holders, and under it each can have its own. */
static void add_residency(struct tracks *tracks, const struct track_sources *sources)
{
    const struct sorted_engine *engine = residency_of(sources);
    if (!engine)
        return;
    enum fold fold = tracks_fold_of(&tracks->groups, GROUP_HOLDERS);
    size_t first = tracks->list.count;
    bool chosen = false;
    add_lane(tracks, engine->lane, 0);
    for (size_t i = 0; i < engine->holders.count; i++) {
        const struct gpu_holder *holder = &engine->holders.items[i];
        struct track track = {.kind = TRACK_LANE, .owner = engine->lane, .depth = holder->pid + 1};
        chosen |= tracks_same(track, sources->chosen);
        if (tracks_same(track, sources->chosen) || row_busy_ns(holder->turns, sources->recent) > 0)
            tracks_add(tracks, track);
    }
    size_t holders = tracks->list.count - first - 1;
    bool usual = holders > 1 && holders <= USUAL_HOLDERS &&
                 (tracks->gpu_count == 0 ? tracks->hardware_density < DENSITY_TIGHT
                                         : tracks->hardware_density == DENSITY_ROOMY);
    tracks_name_group(tracks, first, fold == FOLD_USUAL && !usual && !chosen ? FOLD_SHUT : fold,
                      false);
}

void hardware_tracks_add_gpus(struct tracks *tracks, const struct track_sources *sources)
{
    const struct trace *trace = sources->trace;
    tracks->gpu_count = 0;
    for (uint32_t g = 0; g < trace->gpus.count; g++) {
        if (!gpu_state_seen(sources->gpu_state, g))
            continue;
        enum fold fold = tracks_fold_of(&tracks->gpus, g);
        size_t first = tracks->list.count;
        tracks->gpu_count++;
        tracks_add(tracks, (struct track){.kind = TRACK_BUSY, .owner = g});
        bool cut = add_counters(tracks, sources, trace->gpus.items[g].id, fold);
        tracks_add(tracks, (struct track){.kind = TRACK_AT_ONCE, .owner = g});
        tracks_name_group(tracks, first, FOLD_USUAL, cut || fold == FOLD_SHUT);
        if (trace->gpus.items[g].id == 0)
            add_residency(tracks, sources);
    }
}

static bool has_work(const struct track_sources *sources, int32_t gpu_id)
{
    for (uint32_t g = 0; g < sources->trace->gpus.count; g++)
        if (sources->trace->gpus.items[g].id == gpu_id && gpu_state_seen(sources->gpu_state, g))
            return true;
    return false;
}

void hardware_tracks_add_bare_gpus(struct tracks *tracks, const struct track_sources *sources)
{
    const struct trace *trace = sources->trace;
    int32_t ids[MOST_BARE_GPUS + 1] = {0};
    size_t count = residency_of(sources) != NULL;
    for (uint32_t meter = 0; meter < trace->meters.count && count < MOST_BARE_GPUS; meter++) {
        enum counter counter;
        if (!meter_sums_lane(trace, meter) ||
            !hardware_is_counter(trace, meter, &ids[count], &counter))
            continue;
        size_t at = 0;
        while (ids[at] != ids[count])
            at++;
        count += at == count;
    }
    for (size_t i = 0; i < count; i++) {
        if (has_work(sources, ids[i]))
            continue;
        size_t first = tracks->list.count;
        tracks_add(tracks, (struct track){.kind = TRACK_BARE_GPU, .owner = (uint32_t)ids[i]});
        bool cut =
            add_counters(tracks, sources, ids[i], tracks_fold_of(&tracks->groups, GROUP_BARE_GPUS));
        tracks_name_group(tracks, first, FOLD_USUAL, cut);
        if (ids[i] == 0)
            add_residency(tracks, sources);
    }
}

void hardware_tracks_add_engines(struct tracks *tracks, const struct track_sources *sources)
{
    const struct trace *trace = sources->trace;
    uint32_t residency = hardware_residency(trace);
    for (size_t i = 0; i < sources->engines->engines.count; i++) {
        const struct sorted_engine *engine = &sources->engines->engines.items[i];
        bool used = row_busy_ns(engine->times[ENGINE_TAKEN], sources->recent) > 0 ||
                    row_busy_ns(engine->times[ENGINE_LOST], sources->recent) > 0;
        bool shown =
            tracks->filter[0]
                ? is_sought(tracks, trace, trace->lanes.items[engine->lane].owner)
                : used || tracks->show_quiet || tracks_rows_kept(tracks, sources, engine->lane) > 0;
        if (shown && engine->lane != residency)
            tracks_add(tracks,
                       (struct track){.kind = TRACK_LANE, .owner = engine->lane, .named = true});
    }
}
