/* Keeps the folds, and finds what lies on a track. */
#include "tui/viewer/state/tracks.h"

#include <stdlib.h>

#include "model/analysis/threads/states.h"
#include "model/trace/hardware.h"
#include "tui/viewer/state/engine_slices.h"
#include "tui/viewer/state/whole_wait.h"

static void set_fold(fold_list *folds, uint32_t id, enum fold fold)
{
    while (folds->count <= id)
        if (!ARRAY_PUSH(*folds, FOLD_USUAL))
            return;
    folds->items[id] = (uint8_t)fold;
}

void tracks_release(struct tracks *tracks)
{
    free(tracks->list.items);
    free(tracks->gpus.items);
    free(tracks->streams.items);
    free(tracks->processes.items);
    free(tracks->threads.items);
    free(tracks->groups.items);
    free(tracks->sought.items);
    free(tracks->lined.items);
    free(tracks->order.items);
    free(tracks->quiet.items);
    model_bars_release(&tracks->models);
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
                              : track->kind == TRACK_PROCESS || track->kind == TRACK_GIL
                                  ? &renumbering->processes
                                  : NULL;
    if (owners)
        track->owner = forget_index(owners, track->owner);
}

void tracks_renumber(struct tracks *tracks, const struct renumbering *renumbering)
{
    renumber_folds(&tracks->processes, &renumbering->processes);
    renumber_folds(&tracks->threads, &renumbering->threads);
    renumber_folds(&tracks->sought, &renumbering->threads);
    renumber_folds(&tracks->lined, &renumbering->threads);
    renumber_folds(&tracks->streams, &renumbering->streams);
    size_t kept = 0;
    for (size_t i = 0; i < tracks->order.count; i++)
        if (forget_index(&renumbering->threads, tracks->order.items[i]) != NO_ID)
            tracks->order.items[kept++] =
                forget_index(&renumbering->threads, tracks->order.items[i]);
    tracks->order.count = kept;
    kept = 0;
    for (uint32_t i = 0; i < tracks->quiet.count; i++)
        if (forget_index(&renumbering->threads, i) != NO_ID)
            tracks->quiet.items[kept++] = tracks->quiet.items[i];
    tracks->quiet.count = kept;
    tracks->blamed = forget_index(&renumbering->threads, tracks->blamed);
    tracks->wanted = forget_index(&renumbering->lanes, tracks->wanted);
    for (size_t i = 0; i < tracks->list.count; i++)
        tracks_renumber_one(&tracks->list.items[i], renumbering);
}

size_t tracks_index(const struct tracks *tracks, struct track track)
{
    for (size_t i = 0; i < tracks->list.count; i++)
        if (tracks_same(tracks->list.items[i], track))
            return i;
    return SIZE_MAX;
}

struct track tracks_fold(struct tracks *tracks, const struct trace *trace, size_t index)
{
    while (index > 0 && !tracks->list.items[index].named)
        index--;
    struct track head = tracks->list.items[index];
    fold_list *folds = head.kind == TRACK_BUSY      ? &tracks->gpus
                       : head.kind == TRACK_PROCESS ? &tracks->processes
                                                    : &tracks->streams;
    uint32_t id = head.owner;
    bool deeper = head.folded || head.kind == TRACK_PROJECTION;
    if (head.kind == TRACK_METERS || head.kind == TRACK_BARE_GPU) {
        folds = &tracks->groups;
        id = head.kind == TRACK_METERS ? GROUP_METERS : GROUP_BARE_GPUS;
    } else if (head.kind == TRACK_LANE && trace->lanes.items[head.owner].kind == LANE_ENGINE) {
        /* Of the engines, only residency has more rows. */
        if (head.owner == hardware_residency(trace))
            set_fold(&tracks->groups, GROUP_HOLDERS, head.folded ? FOLD_OPEN : FOLD_SHUT);
        return head;
    } else if (head.kind == TRACK_LANE) {
        const struct lane *lane = &trace->lanes.items[head.owner];
        folds = lane->kind == LANE_STREAM ? folds : &tracks->threads;
        id = lane->owner;
    } else if (head.kind == TRACK_PROJECTION) {
        head = (struct track){.kind = TRACK_LANE, .owner = trace->streams.items[id].lane};
    }
    enum fold fold = tracks_fold_of(folds, id);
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
        any_open |= tracks_fold_of(&tracks->processes, p) != FOLD_SHUT;
    for (uint32_t p = 0; p < trace->processes.count; p++)
        set_fold(&tracks->processes, p, any_open ? FOLD_SHUT : FOLD_USUAL);
}

static bool change_fold(fold_list *folds, uint32_t id, enum fold from, enum fold to)
{
    if (tracks_fold_of(folds, id) != from)
        return false;
    set_fold(folds, id, to);
    return tracks_fold_of(folds, id) == to;
}

bool tracks_uncover(struct tracks *tracks, const struct trace *trace, uint32_t id)
{
    const struct lane *lane = &trace->lanes.items[id];
    bool stream = lane->kind == LANE_STREAM;
    bool engine = lane->kind == LANE_ENGINE;
    if (!stream && !engine &&
        (lane_descriptors[lane->kind].owner != OWNER_THREAD ||
         states_is_dstops(trace, lane->owner)))
        return false;
    fold_list *folds = stream ? &tracks->streams : &tracks->threads;
    bool hidden = tracks->filter[0] || tracks->wanted != id;
    tracks->filter[0] = '\0';
    tracks->wanted = id;
    if (hidden || engine)
        return hidden;
    return change_fold(stream ? &tracks->gpus : &tracks->processes,
                       stream ? trace->streams.items[lane->owner].gpu : lane->process, FOLD_SHUT,
                       FOLD_USUAL) ||
           change_fold(folds, lane->owner, FOLD_SHUT, FOLD_USUAL) ||
           change_fold(folds, lane->owner, FOLD_USUAL, FOLD_OPEN);
}

void tracks_seek(struct tracks *tracks, uint32_t thread)
{
    if (thread != NO_ID)
        set_fold(&tracks->sought, thread, FOLD_OPEN);
}

void tracks_line_up(struct tracks *tracks, uint32_t thread)
{
    if (thread != NO_ID && ARRAY_RESERVE(tracks->order, tracks->order.count + 1) &&
        change_fold(&tracks->lined, thread, FOLD_USUAL, FOLD_OPEN))
        tracks->order.items[tracks->order.count++] = thread;
}

void tracks_add(struct tracks *tracks, struct track track)
{
    tracks->failed |= !ARRAY_PUSH(tracks->list, track);
}

void tracks_name_group(struct tracks *tracks, size_t first, enum fold fold, bool cut)
{
    if (first >= tracks->list.count)
        return;
    tracks->list.items[first].named = true;
    tracks->list.items[first].folded = cut || (fold == FOLD_SHUT && tracks->list.count > first + 1);
    if (fold == FOLD_SHUT)
        tracks->list.count = first + 1;
}

size_t tracks_rows_kept(const struct tracks *tracks, const struct track_sources *sources,
                        uint32_t lane)
{
    if (lane == NO_ID)
        return 0;
    if (sources->chosen.kind == TRACK_LANE && sources->chosen.owner == lane)
        return sources->chosen.depth + 1;
    return tracks->wanted == lane;
}

uint32_t tracks_lift(const struct lane *lane, int64_t time_ns)
{
    uint32_t count = 0;
    while (lane->kind == LANE_RANGES && count < lane->open.count &&
           lane->open.items[count].start_ns <= time_ns)
        count++;
    return count;
}

uint32_t tracks_row(const struct lane *lane, struct track track, int64_t time_ns)
{
    return lane->kind == LANE_STACKS ? 0 : track.depth - tracks_lift(lane, time_ns);
}

static struct placed pick_in(const struct trace *trace, uint32_t id, uint32_t r, int64_t time_ns,
                             struct span span)
{
    struct placed none = {.lane = NO_ID};
    if (r >= trace->lanes.items[id].rows.count)
        return none;
    const struct row *row = trace->lanes.items[id].rows.items[r];
    size_t at = row_open_from(row, time_ns);
    if (at == row_count(row) || row_slice(row, at).start_ns > time_ns) {
        size_t first = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
        if (first >= end)
            return none;
        at = row_longest(row, first, end);
    }
    return (struct placed){id, r, row_slice(row, at)};
}

/* A collection comes before a hold, and what holds the time before what is only near it. */
static struct placed pick_holder(const struct trace *trace, uint32_t process, int64_t time_ns,
                                 struct span span)
{
    struct placed best = {.lane = NO_ID};
    int best_rank = -1;
    for (uint32_t id = trace_first_lane(trace, process, LANE_GIL); id != NO_ID;
         id = trace->lanes.items[id].next) {
        for (uint32_t r = 0; r < trace->lanes.items[id].rows.count; r++) {
            struct placed at = pick_in(trace, id, r, time_ns, span);
            if (at.lane == NO_ID)
                continue;
            int rank = 2 * (trace_label(trace, at.slice.label)->kind == SLICE_GC) +
                       (at.slice.start_ns <= time_ns && time_ns < at.slice.end_ns);
            best = rank > best_rank ? at : best;
            best_rank = rank > best_rank ? rank : best_rank;
        }
    }
    return best;
}

struct placed tracks_pick(const struct trace *trace, struct track track, int64_t time_ns,
                          struct span span)
{
    if (track.kind == TRACK_GIL)
        return pick_holder(trace, track.owner, time_ns, span);
    if (track.kind != TRACK_LANE)
        return (struct placed){.lane = NO_ID};
    const struct lane *lane = &trace->lanes.items[track.owner];
    if (lane->kind == LANE_ENGINE)
        return engine_slices_pick(trace, track.owner, track.depth, time_ns, span);
    if (lane->kind == LANE_STATE) {
        struct state_cursor cursor =
            states_open(trace, lane->owner, (struct span){time_ns, time_ns + 1});
        struct state_run run;
        if (states_next(&cursor, &run) && run.call != NO_ID)
            return pick_in(trace, trace->threads.items[lane->owner].lanes[LANE_CALLS], 0, time_ns,
                           span);
    }
    return whole_wait_join(
        trace, pick_in(trace, track.owner, tracks_row(lane, track, time_ns), time_ns, span));
}
