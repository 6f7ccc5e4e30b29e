/* Decides which rows there are. */
#include "tui/viewer/state/tracks.h"

#include <stdlib.h>
#include <string.h>

#include "model/naming/caption.h"
#include "model/naming/frameworks.h"

enum {
    STREAM_ROWS = 4,
    FOLD_SAMPLES = 8,
    READINGS_CHECKED = 1000,
    QUIET_PERCENT = 2,
};

struct builder {
    struct tracks *tracks;
    const struct trace *trace;
    struct projection *projection;
    struct span recent;
    bool failed;
};

static enum fold fold_of(const fold_list *folds, uint32_t id)
{
    return id < folds->count ? folds->items[id] : FOLD_USUAL;
}

static void set_fold(fold_list *folds, uint32_t id, enum fold fold)
{
    while (folds->count <= id)
        if (!ARRAY_PUSH(*folds, FOLD_USUAL))
            return;
    folds->items[id] = (uint8_t)fold;
}

static void add(struct builder *builder, enum track_kind kind, uint32_t owner, uint32_t depth)
{
    builder->failed |= !ARRAY_PUSH(builder->tracks->list,
                                   (struct track){.kind = kind, .owner = owner, .depth = depth});
}

static bool passes(const struct builder *builder, const char *name)
{
    return !builder->tracks->filter[0] || strcasestr(name, builder->tracks->filter);
}

static bool is_stirring(const struct builder *builder, uint32_t id)
{
    if (id == NO_ID)
        return false;
    const struct lane *lane = &builder->trace->lanes.items[id];
    for (size_t r = 0; r < lane->rows.count; r++)
        if (row_end_ns(lane->rows.items[r]) >= builder->recent.from_ns)
            return true;
    return lane->open.count > 0;
}

/* Marks the first of the tracks added since `first` as their owner's. */
static void name_group(struct builder *builder, size_t first, enum fold fold, bool cut)
{
    struct tracks *tracks = builder->tracks;
    if (first >= tracks->list.count)
        return;
    tracks->list.items[first].named = true;
    tracks->list.items[first].folded = cut || (fold == FOLD_SHUT && tracks->list.count > first + 1);
    if (fold == FOLD_SHUT)
        tracks->list.count = first + 1;
}

static void add_stream(struct builder *builder, uint32_t id)
{
    const struct stream *stream = &builder->trace->streams.items[id];
    const struct stream_caption *caption = projection_of_stream(builder->projection, id);
    char buffer[CAPTION_BYTES];
    if (stream->lane == NO_ID ||
        !(builder->tracks->show_quiet || is_stirring(builder, stream->lane)) ||
        !(passes(builder, caption->name) ||
          passes(builder, caption_stream(builder->trace, id, buffer)) ||
          passes(builder, caption_process(builder->trace, stream->process, buffer))))
        return;
    enum fold fold = fold_of(&builder->tracks->streams, id);
    size_t first = builder->tracks->list.count;
    for (uint32_t depth = 0; fold != FOLD_SHUT && depth < caption->depths; depth++)
        if (fold == FOLD_OPEN || depth == caption->depth)
            add(builder, TRACK_PROJECTION, id, depth);
    size_t rows = builder->trace->lanes.items[stream->lane].rows.count;
    for (uint32_t r = 0; r < rows && (r < STREAM_ROWS || fold == FOLD_OPEN); r++)
        add(builder, TRACK_LANE, stream->lane, r);
    name_group(builder, first, fold,
               fold != FOLD_OPEN && (rows > STREAM_ROWS || (fold == FOLD_SHUT && caption->depths)));
}

/* Whether what lies under this row is only its parts, as TensorRT's layers are. */
static bool row_folds(struct builder *builder, const struct row *row)
{
    size_t count = row_count(row);
    for (size_t i = 0; i < FOLD_SAMPLES && i < count; i++) {
        size_t index = count > FOLD_SAMPLES ? count / 2 + i - FOLD_SAMPLES / 2 : i;
        if (projection_traits(builder->projection, row_slice(row, index).label) & RANGE_FOLDS)
            return true;
    }
    return false;
}

/* Returns whether it left rows out. */
static bool add_lane(struct builder *builder, uint32_t id, enum fold fold)
{
    const struct lane *lane = &builder->trace->lanes.items[id];
    size_t rows = lane->rows.count;
    /* An open range takes a row of its own only if nothing like it has ended yet. */
    if (lane->kind == LANE_SPANS)
        rows += lane->open.count;
    for (uint32_t r = 0; lane->kind == LANE_RANGES && r < lane->rows.count; r++) {
        size_t lifted = r + 1 + tracks_lift(lane, row_end_ns(lane->rows.items[r]) - 1);
        rows = lifted > rows ? lifted : rows;
    }
    rows = lane->open.count > rows ? lane->open.count : rows;
    size_t usual = lane_descriptors[lane->kind].rows;
    for (uint32_t r = 0; r < rows; r++) {
        if (fold != FOLD_OPEN &&
            (r == usual || (r > 0 && r <= lane->rows.count && lane->kind == LANE_RANGES &&
                            row_folds(builder, lane->rows.items[r - 1]))))
            return true;
        add(builder, TRACK_LANE, id, r);
    }
    return false;
}

static bool is_quiet(const struct builder *builder, uint32_t id)
{
    const struct thread *thread = &builder->trace->threads.items[id];
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++)
        if (kinds_lane_is(kind, LANE_IS_ACTIVITY) && is_stirring(builder, thread->lanes[kind]))
            return false;
    if (!is_stirring(builder, thread->lanes[LANE_CPU]))
        return true;
    return correlation_cpu_ns(builder->trace, id, builder->recent) <
           span_length_ns(builder->recent) / 100 * QUIET_PERCENT;
}

static void add_thread(struct builder *builder, uint32_t id)
{
    const struct thread *thread = &builder->trace->threads.items[id];
    enum fold fold = fold_of(&builder->tracks->threads, id);
    size_t first = builder->tracks->list.count;
    bool cut = false;
    for (size_t i = 0; i < LANE_KINDS; i++) {
        enum lane_kind kind = lane_order[i];
        if (thread->lanes[kind] == NO_ID)
            continue;
        if (kinds_lane_is(kind, LANE_IS_FOLDED) && fold != FOLD_OPEN &&
            builder->tracks->list.count > first)
            cut = true;
        else
            cut |= add_lane(builder, thread->lanes[kind], fold);
    }
    name_group(builder, first, fold, cut);
}

static void add_process(struct builder *builder, uint32_t id)
{
    struct tracks *tracks = builder->tracks;
    const struct trace *trace = builder->trace;
    if (trace->processes.items[id].life.to_ns <
        (tracks->show_quiet ? trace->window : builder->recent).from_ns)
        return;
    char buffer[CAPTION_BYTES];
    bool whole = passes(builder, caption_process(trace, id, buffer));
    bool shut = fold_of(&tracks->processes, id) == FOLD_SHUT;
    size_t heading = tracks->list.count;
    uint32_t quiet = 0;
    add(builder, TRACK_PROCESS, id, 0);
    for (uint32_t t = 0; t < trace->threads.count && !(shut && whole); t++) {
        if (trace->threads.items[t].process != id ||
            !(whole || passes(builder, caption_thread(trace, t, buffer))))
            continue;
        if (whole && !tracks->show_quiet && is_quiet(builder, t))
            quiet++;
        else
            add_thread(builder, t);
    }
    if (builder->failed || (!whole && tracks->list.count == heading + 1)) {
        tracks->list.count = heading;
        return;
    }
    tracks->list.items[heading].hidden = quiet;
    name_group(builder, heading, shut ? FOLD_SHUT : FOLD_USUAL, shut);
}

/* A small screen should show those that feed the GPU, and not a parent that only waits. */
static void add_processes(struct builder *builder)
{
    const struct trace *trace = builder->trace;
    uint8_t *ranks = calloc(trace->processes.count + 1, 1);
    builder->failed |= !ranks;
    for (size_t i = 0; ranks && i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        uint8_t rank = lane->kind == LANE_STREAM ? 2 : kinds_lane_is(lane->kind, LANE_IS_ACTIVITY);
        if (rank > 0 && rank > ranks[lane->process])
            ranks[lane->process] = rank;
    }
    for (int rank = 2; ranks && rank >= 0; rank--)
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

/* A board has some twenty meters. Until they are unfolded, the GPU's clock and the loads show, less
 * those of engines that are not in use. */
static bool is_usual(const struct builder *builder, const struct meter *meter)
{
    const char *key = trace_text(builder->trace, meter->key);
    const struct row *row = builder->trace->lanes.items[meter->lane].rows.items[0];
    if (!strstr(key, ".load"))
        return strcmp(key, "gpu.clock") == 0;
    return strncmp(key, "gpu", 3) == 0 || strncmp(key, "cpu", 3) == 0 ||
           !reads_nothing(row, builder->recent);
}

static void add_meters(struct builder *builder)
{
    struct tracks *tracks = builder->tracks;
    const struct trace *trace = builder->trace;
    size_t heading = tracks->list.count;
    enum fold fold = fold_of(&tracks->meters, 0);
    bool cut = false;
    add(builder, TRACK_METERS, 0, 0);
    for (size_t i = 0; i < trace->meters.count; i++) {
        const struct meter *meter = &trace->meters.items[i];
        if (meter->lane == NO_ID || trace->lanes.items[meter->lane].rows.count == 0 ||
            !(passes(builder, "meters") || passes(builder, trace_text(trace, meter->name))))
            continue;
        if (fold == FOLD_OPEN || tracks->filter[0] || is_usual(builder, meter))
            add(builder, TRACK_LANE, meter->lane, 0);
        else
            cut = true;
    }
    if (tracks->list.count == heading + 1 && !cut)
        tracks->list.count = heading;
    name_group(builder, heading, fold, cut);
}

bool tracks_build(struct tracks *tracks, const struct trace *trace,
                  const struct gpu_state *gpu_state, struct projection *projection,
                  struct span recent)
{
    struct builder builder = {tracks, trace, projection, recent, false};
    tracks->list.count = 0;
    for (uint32_t g = 0; g < trace->gpus.count; g++) {
        if (!gpu_state_seen(gpu_state, g))
            continue;
        size_t first = tracks->list.count;
        add(&builder, TRACK_BUSY, g, 0);
        add(&builder, TRACK_AT_ONCE, g, 0);
        name_group(&builder, first, FOLD_USUAL, fold_of(&tracks->gpus, g) == FOLD_SHUT);
    }
    tracks->gpu_count = tracks->list.count;
    for (uint32_t g = 0; g < trace->gpus.count; g++)
        for (uint32_t s = 0; s < trace->streams.count && fold_of(&tracks->gpus, g) != FOLD_SHUT;
             s++)
            if (trace->streams.items[s].gpu == g)
                add_stream(&builder, s);
    add_processes(&builder);
    add_meters(&builder);
    return !builder.failed;
}

void tracks_release(struct tracks *tracks)
{
    free(tracks->list.items);
    free(tracks->gpus.items);
    free(tracks->streams.items);
    free(tracks->processes.items);
    free(tracks->threads.items);
    free(tracks->meters.items);
}

static void renumber_folds(fold_list *folds, const index_map *map)
{
    size_t kept = 0;
    for (uint32_t i = 0; i < folds->count; i++)
        if (forget_index(map, i) != NO_ID)
            folds->items[kept++] = folds->items[i];
    folds->count = kept;
}

void tracks_renumber_one(struct track *track, const struct renumbering *renumbering)
{
    const index_map *owners = track->kind == TRACK_LANE         ? &renumbering->lanes
                              : track->kind == TRACK_PROJECTION ? &renumbering->streams
                              : track->kind == TRACK_PROCESS    ? &renumbering->processes
                                                                : NULL;
    if (owners)
        track->owner = forget_index(owners, track->owner);
}

void tracks_renumber(struct tracks *tracks, const struct renumbering *renumbering)
{
    renumber_folds(&tracks->processes, &renumbering->processes);
    renumber_folds(&tracks->threads, &renumbering->threads);
    renumber_folds(&tracks->streams, &renumbering->streams);
    for (size_t i = 0; i < tracks->list.count; i++)
        tracks_renumber_one(&tracks->list.items[i], renumbering);
}

size_t tracks_index(const struct tracks *tracks, struct track track)
{
    for (size_t i = 0; i < tracks->list.count; i++) {
        const struct track *other = &tracks->list.items[i];
        if (other->kind == track.kind && other->owner == track.owner && other->depth == track.depth)
            return i;
    }
    return SIZE_MAX;
}

struct track tracks_fold(struct tracks *tracks, const struct trace *trace, size_t index)
{
    while (index > 0 && !tracks->list.items[index].named)
        index--;
    struct track head = tracks->list.items[index];
    fold_list *folds = head.kind == TRACK_BUSY      ? &tracks->gpus
                       : head.kind == TRACK_PROCESS ? &tracks->processes
                       : head.kind == TRACK_METERS  ? &tracks->meters
                                                    : &tracks->streams;
    uint32_t id = head.owner;
    bool deeper = head.folded || head.kind == TRACK_PROJECTION;
    if (head.kind == TRACK_LANE) {
        const struct lane *lane = &trace->lanes.items[head.owner];
        folds = lane->kind == LANE_STREAM ? folds : &tracks->threads;
        id = lane->owner;
    } else if (head.kind == TRACK_PROJECTION) {
        head = (struct track){.kind = TRACK_LANE, .owner = trace->streams.items[id].lane};
    }
    enum fold fold = fold_of(folds, id);
    set_fold(folds, id,
             fold == FOLD_SHUT              ? FOLD_USUAL
             : fold == FOLD_USUAL && deeper ? FOLD_OPEN
                                            : FOLD_SHUT);
    return head;
}

void tracks_fold_all(struct tracks *tracks, const struct trace *trace)
{
    bool any_open = false;
    for (uint32_t p = 0; p < trace->processes.count; p++)
        any_open |= fold_of(&tracks->processes, p) != FOLD_SHUT;
    for (uint32_t p = 0; p < trace->processes.count; p++)
        set_fold(&tracks->processes, p, any_open ? FOLD_SHUT : FOLD_USUAL);
}

static bool change_fold(fold_list *folds, uint32_t id, enum fold from, enum fold to)
{
    if (fold_of(folds, id) != from)
        return false;
    set_fold(folds, id, to);
    return fold_of(folds, id) == to;
}

bool tracks_uncover(struct tracks *tracks, const struct trace *trace, uint32_t id)
{
    const struct lane *lane = &trace->lanes.items[id];
    bool stream = lane->kind == LANE_STREAM, filtered = tracks->filter[0],
         quiet = tracks->show_quiet;
    if (!stream && lane_descriptors[lane->kind].owner != OWNER_THREAD)
        return false;
    fold_list *folds = stream ? &tracks->streams : &tracks->threads;
    tracks->filter[0] = '\0';
    if (filtered ||
        change_fold(stream ? &tracks->gpus : &tracks->processes,
                    stream ? trace->streams.items[lane->owner].gpu : lane->process, FOLD_SHUT,
                    FOLD_USUAL) ||
        change_fold(folds, lane->owner, FOLD_SHUT, FOLD_USUAL) ||
        change_fold(folds, lane->owner, FOLD_USUAL, FOLD_OPEN))
        return true;
    tracks->show_quiet = true;
    return !quiet;
}

uint32_t tracks_lift(const struct lane *lane, int64_t time_ns)
{
    uint32_t count = 0;
    while (lane->kind == LANE_RANGES && count < lane->open.count &&
           lane->open.items[count].start_ns <= time_ns)
        count++;
    return count;
}

struct placed tracks_pick(const struct trace *trace, struct track track, int64_t time_ns,
                          struct span span)
{
    struct placed none = {.lane = NO_ID};
    if (track.kind != TRACK_LANE)
        return none;
    const struct lane *lane = &trace->lanes.items[track.owner];
    uint32_t r = track.depth - tracks_lift(lane, time_ns);
    if (r >= lane->rows.count)
        return none;
    const struct row *row = lane->rows.items[r];
    size_t at = row_open_from(row, time_ns);
    if (at == row_count(row) || row_slice(row, at).start_ns > time_ns) {
        size_t first = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
        if (first >= end)
            return none;
        at = row_longest(row, first, end);
    }
    return (struct placed){track.owner, r, row_slice(row, at)};
}
