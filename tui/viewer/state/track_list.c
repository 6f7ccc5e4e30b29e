/* Decides which rows there are. */
#include "tui/viewer/state/track_list.h"

#include <stdlib.h>
#include <string.h>

#include "model/analysis/summary/board.h"
#include "model/analysis/threads/states.h"
#include "model/naming/caption.h"
#include "model/trace/hardware.h"
#include "tui/viewer/state/hardware_tracks.h"
#include "tui/viewer/state/quiet_threads.h"
#include "tui/viewer/state/thread_tracks.h"

enum {
    STREAM_ROWS = 4,
    SLIVER_PART = 20,
    READINGS_CHECKED = 1000,
    GIL_PERCENT = 10,
};

struct builder {
    struct tracks *tracks;
    const struct track_sources *sources;
    const struct trace *trace;
    struct projection *projection;
    const struct thread_digest *digest;
    struct span recent;
    uint32_t *idle; /* by process: its streams that have no row */
};

static void add(struct builder *builder, enum track_kind kind, uint32_t owner, uint32_t depth)
{
    tracks_add(builder->tracks, (struct track){.kind = kind, .owner = owner, .depth = depth});
}

static bool passes(const struct builder *builder, const char *name)
{
    return !builder->tracks->filter[0] || strcasestr(name, builder->tracks->filter);
}

/* A kernel often begins just before the last has ended, which is not worth a row. */
static size_t rows_of_stream(const struct builder *builder, const struct stream *stream)
{
    const struct lane *lane = &builder->trace->lanes.items[stream->lane];
    size_t count = 1;
    while (count < lane->rows.count && count < STREAM_ROWS &&
           row_busy_ns(lane->rows.items[count], builder->recent) >
               row_busy_ns(lane->rows.items[0], builder->recent) / SLIVER_PART)
        count++;
    return count;
}

static void add_stream(struct builder *builder, uint32_t id)
{
    struct tracks *tracks = builder->tracks;
    const struct stream *stream = &builder->trace->streams.items[id];
    const struct stream_caption *caption = projection_of_stream(builder->projection, id);
    char buffer[CAPTION_BYTES];
    if (stream->lane == NO_ID ||
        !(passes(builder, caption->name) ||
          passes(builder, caption_stream(builder->trace, id, buffer)) ||
          passes(builder, caption_process(builder->trace, stream->process, buffer))))
        return;
    size_t kept = tracks_rows_kept(tracks, builder->sources, stream->lane);
    if (!tracks->show_quiet && !tracks->filter[0] && !kept &&
        !quiet_threads_lane_shows(builder->sources, stream->lane)) {
        builder->idle[stream->process] +=
            quiet_threads_lane_stirs(builder->trace, stream->lane, builder->recent);
        return;
    }
    enum fold fold = tracks_fold_of(&tracks->streams, id);
    bool captioned =
        fold == FOLD_OPEN || (fold == FOLD_USUAL && tracks->stream_density < DENSITY_TIGHT);
    size_t first = tracks->list.count;
    bool has_captions = caption->depths > 0;
    for (uint32_t i = 0; i < tracks->models.count; i++) {
        has_captions |= tracks->models.items[i].stream == id;
        if (captioned && tracks->models.items[i].stream == id)
            tracks_add(tracks,
                       (struct track){
                           .kind = TRACK_PROJECTION, .owner = id, .depth = i, .of_model = true});
    }
    for (uint32_t depth = 0; captioned && depth < caption->depths; depth++)
        if (fold == FOLD_OPEN || (depth == caption->depth && tracks->list.count == first))
            add(builder, TRACK_PROJECTION, id, depth);
    size_t rows = builder->trace->lanes.items[stream->lane].rows.count;
    size_t usual = tracks->stream_density == DENSITY_ROOMY ? rows_of_stream(builder, stream) : 1;
    uint32_t r = 0;
    for (; r < rows && (r < usual || r < kept || fold == FOLD_OPEN); r++)
        add(builder, TRACK_LANE, stream->lane, r);
    tracks_name_group(tracks, first, fold, r < rows || (!captioned && has_captions));
}

/* The GIL gets a row where two threads have much use for it, or there has been a collection. */
static bool gil_matters(const struct builder *builder, uint32_t process)
{
    const struct trace *trace = builder->trace;
    size_t holders = 0;
    int64_t held_ns = 0;
    for (uint32_t id = trace_first_lane(trace, process, LANE_GIL); id != NO_ID;
         id = trace->lanes.items[id].next) {
        uint32_t thread = trace->lanes.items[id].owner;
        const struct row *row = trace_thread_row(trace, thread, LANE_GIL);
        int64_t own_ns = row ? row_busy_ns(row, builder->recent) : 0;
        if (!builder->tracks->quiet.items[thread] &&
            thread_digest_traits(builder->digest, thread)->collected_ns >= builder->recent.from_ns)
            return true;
        holders += own_ns > 0 && !builder->tracks->quiet.items[thread];
        held_ns += own_ns;
    }
    return holders > 1 && held_ns > span_length_ns(builder->recent) / 100 * GIL_PERCENT;
}

static bool is_kept(const struct builder *builder, uint32_t thread)
{
    const uint32_t *lanes = builder->trace->threads.items[thread].lanes;
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
        if (tracks_rows_kept(builder->tracks, builder->sources, lanes[kind]) > 0)
            return true;
    return tracks_fold_of(&builder->tracks->sought, thread) == FOLD_OPEN;
}

/* `whole` is whether its process passes the filter. Returns whether it is hidden as quiet. */
static bool offer_thread(struct builder *builder, uint32_t thread, bool whole)
{
    struct tracks *tracks = builder->tracks;
    char buffer[CAPTION_BYTES];
    if (states_is_dstops(builder->trace, thread) ||
        !(whole || passes(builder, caption_thread(builder->trace, thread, buffer))))
        return false;
    if (whole && !tracks->show_quiet && tracks->quiet.items[thread] && !is_kept(builder, thread))
        return true;
    thread_tracks_add(tracks, builder->sources, thread);
    return false;
}

/* Under streams there may be room for only one thread, so the blamed one leaves its place in a
 * path. Returns how many are quiet. */
static uint32_t add_threads(struct builder *builder, uint32_t process, bool whole)
{
    const struct tracks *tracks = builder->tracks;
    const struct thread *threads = builder->trace->threads.items;
    uint32_t quiet = 0, lead = tracks->gpu_count > 0 ? tracks->blamed : NO_ID;
    if (lead != NO_ID && threads[lead].process == process)
        quiet += offer_thread(builder, lead, whole);
    for (size_t i = 0; i < tracks->order.count; i++)
        if (tracks->order.items[i] != lead && threads[tracks->order.items[i]].process == process)
            quiet += offer_thread(builder, tracks->order.items[i], whole);
    for (uint32_t t = trace_first_thread(builder->trace, process); t != NO_ID; t = threads[t].next)
        if (t != lead && tracks_fold_of(&tracks->lined, t) != FOLD_OPEN)
            quiet += offer_thread(builder, t, whole);
    return quiet;
}

static void add_process(struct builder *builder, uint32_t id)
{
    struct tracks *tracks = builder->tracks;
    const struct trace *trace = builder->trace;
    bool wanted = tracks->wanted != NO_ID && trace->lanes.items[tracks->wanted].process == id;
    if (trace->processes.items[id].life.to_ns <
        (tracks->show_quiet || wanted ? trace->window : builder->recent).from_ns)
        return;
    char buffer[CAPTION_BYTES];
    bool whole = passes(builder, caption_process(trace, id, buffer));
    bool shut = tracks_fold_of(&tracks->processes, id) == FOLD_SHUT;
    struct track chosen = builder->sources->chosen;
    size_t heading = tracks->list.count;
    add(builder, TRACK_PROCESS, id, 0);
    if (whole && !shut &&
        ((chosen.kind == TRACK_GIL && chosen.owner == id) || gil_matters(builder, id)))
        add(builder, TRACK_GIL, id, 0);
    uint32_t quiet = shut && whole ? 0 : add_threads(builder, id, whole);
    if (tracks->failed || (!whole && tracks->list.count == heading + 1)) {
        tracks->list.count = heading;
        return;
    }
    tracks->list.items[heading].hidden = quiet;
    tracks->list.items[heading].idle = builder->idle[id];
    tracks_name_group(tracks, heading, shut ? FOLD_SHUT : FOLD_USUAL, shut);
}

/* A small screen should show those in trouble and those that feed the GPU, and not a parent that
 * only waits. */
static void add_processes(struct builder *builder)
{
    const struct trace *trace = builder->trace;
    uint8_t *ranks = calloc(trace->processes.count + 1, 1);
    builder->tracks->failed |= !ranks;
    for (size_t i = 0; ranks && i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        bool shown = lane_descriptors[lane->kind].owner == OWNER_THREAD &&
                     !builder->tracks->quiet.items[lane->owner];
        uint8_t rank = lane->kind == LANE_STREAM                     ? 3
                       : kinds_lane_is(lane->kind, LANE_IS_ACTIVITY) ? 2
                                                                     : shown;
        if (rank > 0 && rank > ranks[lane->process])
            ranks[lane->process] = rank;
    }
    for (uint32_t t = 0; ranks && t < builder->tracks->sought.count; t++)
        if (builder->tracks->sought.items[t] == FOLD_OPEN)
            ranks[trace->threads.items[t].process] = 4;
    if (ranks && builder->tracks->blamed != NO_ID)
        ranks[trace->threads.items[builder->tracks->blamed].process] = 5;
    for (int rank = 5; ranks && rank >= 0; rank--)
        for (uint32_t p = 0; p < trace->processes.count; p++)
            if (ranks[p] == rank)
                add_process(builder, p);
    free(ranks);
}

static bool reads_nothing(const struct row *row, struct span span)
{
    size_t first = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
    for (size_t i = first; i < end; i += 1 + (end - first) / READINGS_CHECKED)
        if (row_slice(row, i).arg != 0)
            return false;
    return true;
}

/* A board has some twenty meters. Until they are unfolded, the GPU's clock, the memory and the
 * loads show, less those of engines that are not in use. */
static bool is_usual(const struct builder *builder, const struct meter *meter)
{
    const char *key = trace_text(builder->trace, meter->key);
    const struct row *row = builder->trace->lanes.items[meter->lane].rows.items[0];
    if (!strstr(key, ".load"))
        return strcmp(key, "gpu.clock") == 0 || strcmp(key, BOARD_MEMORY) == 0 ||
               (strncmp(key, "gpu", 3) == 0 && strstr(key, ".memory") &&
                strcmp(strstr(key, ".memory"), ".memory") == 0);
    return strncmp(key, "gpu", 3) == 0 || strncmp(key, "cpu", 3) == 0 ||
           !reads_nothing(row, builder->recent);
}

static void add_meters(struct builder *builder)
{
    struct tracks *tracks = builder->tracks;
    const struct trace *trace = builder->trace;
    size_t heading = tracks->list.count;
    enum fold fold = tracks_fold_of(&tracks->groups, GROUP_METERS);
    bool cut = false;
    char buffer[CAPTION_BYTES];
    add(builder, TRACK_METERS, 0, 0);
    for (size_t i = 0; i < trace->meters.count; i++) {
        const struct meter *meter = &trace->meters.items[i];
        int32_t gpu_id;
        enum counter counter;
        if (!meter_sums_lane(trace, (uint32_t)i) ||
            hardware_is_counter(trace, (uint32_t)i, &gpu_id, &counter) ||
            !(passes(builder, "meters") ||
              passes(builder, caption_meter(trace, (uint32_t)i, buffer))))
            continue;
        if (fold == FOLD_OPEN || tracks->filter[0] ||
            tracks_rows_kept(tracks, builder->sources, meter->lane) || is_usual(builder, meter))
            add(builder, TRACK_LANE, meter->lane, 0);
        else
            cut = true;
    }
    if (tracks->list.count == heading + 1 && !cut)
        tracks->list.count = heading;
    tracks_name_group(tracks, heading, fold, cut);
}

bool track_list_build(struct tracks *tracks, const struct track_sources *sources)
{
    const struct trace *trace = sources->trace;
    struct builder builder = {tracks,
                              sources,
                              trace,
                              sources->projection,
                              sources->digest,
                              sources->recent,
                              calloc(trace->processes.count + 1, sizeof *builder.idle)};
    bool judged = tracks->quiet.count == trace->threads.count &&
                  tracks->quiet_in.from_ns == sources->judged.from_ns &&
                  tracks->quiet_in.to_ns == sources->judged.to_ns;
    tracks->failed = !builder.idle || !(judged || quiet_threads_find(sources, &tracks->quiet));
    tracks->quiet_in = tracks->failed ? (struct span){0} : sources->judged;
    if (tracks->failed) {
        free(builder.idle);
        return false;
    }
    tracks->list.count = 0;
    hardware_tracks_add_gpus(tracks, sources);
    if (tracks->gpu_count == 0)
        hardware_tracks_add_bare_gpus(tracks, sources);
    tracks->gpu_tracks = tracks->list.count;
    for (uint32_t g = 0; g < trace->gpus.count; g++)
        for (uint32_t s = 0;
             s < trace->streams.count && tracks_fold_of(&tracks->gpus, g) != FOLD_SHUT; s++)
            if (trace->streams.items[s].gpu == g)
                add_stream(&builder, s);
    hardware_tracks_add_engines(tracks, sources);
    add_processes(&builder);
    if (tracks->gpu_count > 0)
        hardware_tracks_add_bare_gpus(tracks, sources);
    add_meters(&builder);
    free(builder.idle);
    return !tracks->failed;
}
