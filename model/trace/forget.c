/* Marks what stays, moves it down in each array, and makes the tables of keys anew. */
#include "model/trace/forget.h"

#include <stdlib.h>

static bool is_empty(const struct trace *trace, uint32_t id)
{
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    return !lane || (lane_count(lane) == 0 && lane->pending.count == 0 && lane->open.count == 0);
}

static bool thread_stays(const struct trace *trace, const struct thread *thread,
                         forget_lives *lives)
{
    for (size_t kind = 0; kind < LANE_KINDS; kind++)
        if (!is_empty(trace, thread->lanes[kind]))
            return true;
    const struct process *process = &trace->processes.items[thread->process];
    return process->life.to_ns == TIME_MAX && lives(process->pid, thread->tid);
}

static const index_map *owners_of(const struct renumbering *maps, enum lane_kind kind)
{
    const index_map *owners[] = {[OWNER_THREAD] = &maps->threads,
                                 [OWNER_STREAM] = &maps->streams,
                                 [OWNER_PROCESS] = &maps->processes,
                                 [OWNER_METER] = &maps->meters};
    return owners[lane_descriptors[kind].owner];
}

/* Adds the next old index. Room has been reserved. */
static void decide(index_map *map, uint32_t *kept, bool stays)
{
    map->items[map->count++] = stays ? (*kept)++ : NO_ID;
}

/* Returns whether anything goes. */
static bool choose(const struct trace *trace, forget_lives *lives, struct renumbering *maps)
{
    uint32_t processes = 0, threads = 0, streams = 0, meters = 0, lanes = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        decide(&maps->processes, &processes,
               trace->processes.items[i].life.to_ns >= trace->window.from_ns);
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        decide(&maps->threads, &threads,
               forget_index(&maps->processes, thread->process) != NO_ID &&
                   thread_stays(trace, thread, lives));
    }
    for (size_t i = 0; i < trace->streams.count; i++)
        decide(&maps->streams, &streams,
               forget_index(&maps->processes, trace->streams.items[i].process) != NO_ID);
    for (size_t i = 0; i < trace->meters.count; i++) {
        uint32_t process = trace->meters.items[i].process;
        decide(&maps->meters, &meters,
               process == 0 || forget_index(&maps->processes, process - 1) != NO_ID);
    }
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        decide(&maps->lanes, &lanes,
               forget_index(owners_of(maps, lane->kind), lane->owner) != NO_ID);
    }
    return processes < trace->processes.count || threads < trace->threads.count;
}

#define COMPACT(array, map)                                                                        \
    do {                                                                                           \
        (array).count = 0;                                                                         \
        for (size_t old = 0; old < (map).count; old++)                                             \
            if ((map).items[old] != NO_ID)                                                         \
                (array).items[(array).count++] = (array).items[old];                               \
    } while (0)

static void move_lanes(struct trace *trace, const struct renumbering *maps)
{
    for (uint32_t i = 0; i < trace->lanes.count; i++) {
        struct lane *lane = &trace->lanes.items[i];
        if (forget_index(&maps->lanes, i) == NO_ID)
            lane_release(lane);
        lane->owner = forget_index(owners_of(maps, lane->kind), lane->owner);
        lane->process = forget_index(&maps->processes, lane->process);
    }
    COMPACT(trace->lanes, maps->lanes);
}

static void move_owners(struct trace *trace, const struct renumbering *maps)
{
    COMPACT(trace->processes, maps->processes);
    COMPACT(trace->threads, maps->threads);
    COMPACT(trace->streams, maps->streams);
    COMPACT(trace->meters, maps->meters);
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct process *process = &trace->processes.items[i];
        process->sync_lane = forget_index(&maps->lanes, process->sync_lane);
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        struct thread *thread = &trace->threads.items[i];
        thread->process = forget_index(&maps->processes, thread->process);
        for (size_t kind = 0; kind < LANE_KINDS; kind++)
            thread->lanes[kind] = forget_index(&maps->lanes, thread->lanes[kind]);
    }
    for (size_t i = 0; i < trace->streams.count; i++) {
        struct stream *stream = &trace->streams.items[i];
        stream->process = forget_index(&maps->processes, stream->process);
        stream->lane = forget_index(&maps->lanes, stream->lane);
    }
    for (size_t i = 0; i < trace->meters.count; i++) {
        struct meter *meter = &trace->meters.items[i];
        meter->process = forget_index(&maps->processes, meter->process - 1) + 1;
        meter->lane = forget_index(&maps->lanes, meter->lane);
    }
}

static void move_losses(struct trace *trace, const struct renumbering *maps)
{
    size_t kept = 0;
    for (size_t i = 0; i < trace->losses.count; i++) {
        struct loss loss = trace->losses.items[i];
        loss.process = forget_index(&maps->processes, loss.process);
        loss.thread = forget_index(&maps->threads, loss.thread);
        if (loss.process != NO_ID)
            trace->losses.items[kept++] = loss;
    }
    trace->losses.count = kept;
}

/* Of the warnings about processes that have gone, one of each kind stays. */
static void move_notes(struct trace *trace, const struct renumbering *maps)
{
    size_t kept = 0;
    for (size_t i = 0; i < trace->notes.count; i++) {
        struct note note = trace->notes.items[i], *notes = trace->notes.items;
        bool gone = note.process != NO_ID && forget_index(&maps->processes, note.process) == NO_ID;
        size_t at = gone || note.process == NO_ID ? 0 : kept;
        while (at < kept && (notes[at].id != note.id || notes[at].process != NO_ID))
            at++;
        if (gone && note.level == NOTE_INFO)
            continue;
        note.process = forget_index(&maps->processes, note.process);
        note.level = gone ? NOTE_WARNING : note.level;
        notes[at] = note;
        kept += at == kept;
    }
    trace->notes.count = kept;
}

/* A label names a stream by its index. Labels keep their own, so one whose stream has gone is made
 * unlike every other. */
static void move_labels(struct trace *trace, const index_map *streams)
{
    struct intern *labels = intern_open();
    for (uint32_t id = 0; labels && id < trace_label_count(trace); id++) {
        struct label label = *trace_label(trace, id);
        bool had_stream = label.stream != 0;
        label.stream = forget_index(streams, label.stream - 1) + 1;
        if (had_stream && label.stream == 0)
            label.size_bytes = (uint64_t)id + 1;
        if (intern_add(labels, &label, sizeof label) != id) {
            intern_close(labels);
            labels = NULL;
        }
    }
    trace->failed |= !labels;
    if (labels) {
        intern_close(trace->labels);
        trace->labels = labels;
    }
}

bool forget_ended(struct trace *trace, forget_lives *lives, struct renumbering *maps)
{
    *maps = (struct renumbering){0};
    if (!ARRAY_RESERVE(maps->processes, trace->processes.count + 1) ||
        !ARRAY_RESERVE(maps->threads, trace->threads.count + 1) ||
        !ARRAY_RESERVE(maps->streams, trace->streams.count + 1) ||
        !ARRAY_RESERVE(maps->meters, trace->meters.count + 1) ||
        !ARRAY_RESERVE(maps->lanes, trace->lanes.count + 1) || !choose(trace, lives, maps))
        return false;
    move_lanes(trace, maps);
    move_owners(trace, maps);
    move_losses(trace, maps);
    move_notes(trace, maps);
    if (trace->streams.count < maps->streams.count)
        move_labels(trace, &maps->streams);
    trace_make_keys(trace);
    return true;
}

void forget_release(struct renumbering *maps)
{
    free(maps->processes.items);
    free(maps->threads.items);
    free(maps->streams.items);
    free(maps->meters.items);
    free(maps->lanes.items);
}
