/* Decides which rows there are. */
#include "tui/viewer/state/track_list.h"

#include <stdlib.h>
#include <string.h>

#include "model/naming/caption.h"
#include "model/naming/frameworks.h"
#include "tui/viewer/state/quiet_threads.h"

enum {
    STREAM_ROWS = 4,
    STACK_ROWS_BESIDE_CALLS = 2,
    FOLD_SAMPLES = 8,
    READINGS_CHECKED = 1000,
    GIL_PERCENT = 10,
};

struct builder {
    struct tracks *tracks;
    const struct trace *trace;
    struct projection *projection;
    const struct thread_digest *digest;
    struct span recent;
    bool failed;
};

static void add(struct builder *builder, enum track_kind kind, uint32_t owner, uint32_t depth)
{
    builder->failed |= !ARRAY_PUSH(builder->tracks->list,
                                   (struct track){.kind = kind, .owner = owner, .depth = depth});
}

static bool passes(const struct builder *builder, const char *name)
{
    return !builder->tracks->filter[0] || strcasestr(name, builder->tracks->filter);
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
        !(builder->tracks->show_quiet ||
          quiet_threads_lane_stirs(builder->trace, stream->lane, builder->recent)) ||
        !(passes(builder, caption->name) ||
          passes(builder, caption_stream(builder->trace, id, buffer)) ||
          passes(builder, caption_process(builder->trace, stream->process, buffer))))
        return;
    enum fold fold = tracks_fold_of(&builder->tracks->streams, id);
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

/* The usual rows leave out outer functions that nearly all samples share, and the last of them
 * shows the innermost function of the user's. Returns whether it left rows out. */
static bool add_stacks(struct builder *builder, uint32_t thread, enum fold fold)
{
    const struct thread_traits *traits = thread_digest_traits(builder->digest, thread);
    uint32_t usual = lane_descriptors[LANE_STACKS].rows, skipped = 0, rows = traits->depth;
    if (builder->trace->threads.items[thread].lanes[LANE_CALLS] != NO_ID)
        usual = STACK_ROWS_BESIDE_CALLS;
    if (fold != FOLD_OPEN) {
        int64_t wanted = max_ns(traits->least_depth, (int64_t)traits->own_depth - usual + 1);
        skipped = (uint32_t)max_ns(0, min_ns(traits->trunk, wanted) - 1);
        rows = traits->own_depth - skipped < usual ? traits->own_depth - skipped : usual;
    }
    for (uint32_t r = 0; r < rows; r++)
        builder->failed |=
            !ARRAY_PUSH(builder->tracks->list,
                        (struct track){
                            .kind = TRACK_LANE,
                            .owner = builder->trace->threads.items[thread].lanes[LANE_STACKS],
                            .depth = r,
                            .skipped = skipped,
                            .innermost = r + 1 == rows,
                        });
    return rows < traits->depth;
}

static bool has_ranges(const struct builder *builder, const struct thread *thread)
{
    return quiet_threads_lane_stirs(builder->trace, thread->lanes[LANE_RANGES], builder->recent);
}

/* Whether the lane has a row only while its thread is unfolded. */
static bool is_folded(const struct builder *builder, const struct thread *thread,
                      enum lane_kind kind, bool first)
{
    if (kind == LANE_STACKS)
        return has_ranges(builder, thread);
    if (kind == LANE_CPU)
        return thread->lanes[LANE_STATE] != NO_ID;
    return !first && (kind == LANE_GIL || kinds_lane_is(kind, LANE_IS_FOLDED));
}

static void add_thread(struct builder *builder, uint32_t id)
{
    const struct thread *thread = &builder->trace->threads.items[id];
    enum fold fold = tracks_fold_of(&builder->tracks->threads, id);
    size_t first = builder->tracks->list.count;
    bool cut = false;
    /* The first row carries the thread's name. Samples need theirs, to say what they are. */
    enum lane_kind lead = thread->lanes[LANE_STATE] != NO_ID ? LANE_STATE : LANE_CPU;
    bool led = thread->lanes[lead] != NO_ID && thread->lanes[LANE_STACKS] != NO_ID &&
               !has_ranges(builder, thread);
    if (led)
        add_lane(builder, thread->lanes[lead], fold);
    for (size_t i = 0; i < LANE_KINDS; i++) {
        enum lane_kind kind = lane_order[i];
        if (thread->lanes[kind] == NO_ID || kinds_lane_is(kind, LANE_IS_HIDDEN) ||
            (led && kind == lead))
            continue;
        if (fold != FOLD_OPEN &&
            is_folded(builder, thread, kind, builder->tracks->list.count == first))
            cut = true;
        else if (kind == LANE_STACKS)
            cut |= add_stacks(builder, id, fold);
        else
            cut |= add_lane(builder, thread->lanes[kind], fold);
    }
    name_group(builder, first, fold, cut);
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
        if (thread_digest_traits(builder->digest, thread)->collected_ns >= builder->recent.from_ns)
            return true;
        holders += own_ns > 0 && !builder->tracks->quiet.items[thread];
        held_ns += own_ns;
    }
    return holders > 1 && held_ns > span_length_ns(builder->recent) / 100 * GIL_PERCENT;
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
    bool shut = tracks_fold_of(&tracks->processes, id) == FOLD_SHUT;
    size_t heading = tracks->list.count;
    uint32_t quiet = 0;
    add(builder, TRACK_PROCESS, id, 0);
    if (whole && !shut && gil_matters(builder, id))
        add(builder, TRACK_GIL, id, 0);
    for (uint32_t t = 0; t < trace->threads.count && !(shut && whole); t++) {
        if (trace->threads.items[t].process != id ||
            !(whole || passes(builder, caption_thread(trace, t, buffer))))
            continue;
        if (whole && !tracks->show_quiet && tracks->quiet.items[t] &&
            tracks_fold_of(&tracks->sought, t) != FOLD_OPEN)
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
        bool shown = lane_descriptors[lane->kind].owner == OWNER_THREAD &&
                     !builder->tracks->quiet.items[lane->owner];
        uint8_t rank = lane->kind == LANE_STREAM                     ? 3
                       : kinds_lane_is(lane->kind, LANE_IS_ACTIVITY) ? 2
                                                                     : shown;
        if (rank > 0 && rank > ranks[lane->process])
            ranks[lane->process] = rank;
    }
    for (int rank = 3; ranks && rank >= 0; rank--)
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
    enum fold fold = tracks_fold_of(&tracks->meters, 0);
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

bool track_list_build(struct tracks *tracks, const struct track_sources *sources)
{
    const struct trace *trace = sources->trace;
    struct builder builder = {tracks,          trace,           sources->projection,
                              sources->digest, sources->recent, false};
    if (!quiet_threads_find(sources, &tracks->quiet))
        return false;
    tracks->list.count = 0;
    for (uint32_t g = 0; g < trace->gpus.count; g++) {
        if (!gpu_state_seen(sources->gpu_state, g))
            continue;
        size_t first = tracks->list.count;
        add(&builder, TRACK_BUSY, g, 0);
        add(&builder, TRACK_AT_ONCE, g, 0);
        name_group(&builder, first, FOLD_USUAL, tracks_fold_of(&tracks->gpus, g) == FOLD_SHUT);
    }
    tracks->gpu_count = tracks->list.count;
    for (uint32_t g = 0; g < trace->gpus.count; g++)
        for (uint32_t s = 0;
             s < trace->streams.count && tracks_fold_of(&tracks->gpus, g) != FOLD_SHUT; s++)
            if (trace->streams.items[s].gpu == g)
                add_stream(&builder, s);
    add_processes(&builder);
    add_meters(&builder);
    return !builder.failed;
}
