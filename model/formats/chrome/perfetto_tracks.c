/* A thread's ranges and calls share the track that has its real id. Every other track, and any pid
 * or tid that is unusable or used twice, gets a made-up id above those that Linux gives. */
#include "model/formats/chrome/perfetto_tracks.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_MADE_UP = 1 << 30
};

struct perfetto_tracks {
    const struct trace *trace;
    struct intern *keys, *used_pids, *used_tids;
    ARRAY(int32_t) pids; /* by process */
    ARRAY(int32_t) tids; /* by key */
    int32_t made_up;
};

static int32_t claim(struct perfetto_tracks *tracks, struct intern *used, int32_t wanted)
{
    uint32_t count = intern_count(used);
    return wanted > 0 && wanted < FIRST_MADE_UP && intern_add(used, &wanted, sizeof wanted) == count
               ? wanted
               : ++tracks->made_up;
}

struct perfetto_tracks *perfetto_tracks_open(const struct trace *trace)
{
    struct perfetto_tracks *tracks = calloc(1, sizeof *tracks);
    if (!tracks)
        return NULL;
    *tracks = (struct perfetto_tracks){trace, intern_open(), intern_open(), intern_open(),
                                       .made_up = FIRST_MADE_UP};
    bool ok = tracks->keys && tracks->used_pids && tracks->used_tids;
    for (size_t i = 0; ok && i < trace->processes.count; i++)
        ok = ARRAY_PUSH(tracks->pids,
                        claim(tracks, tracks->used_pids, trace->processes.items[i].pid));
    if (ok)
        return tracks;
    perfetto_tracks_close(tracks);
    return NULL;
}

void perfetto_tracks_close(struct perfetto_tracks *tracks)
{
    if (!tracks)
        return;
    intern_close(tracks->keys);
    intern_close(tracks->used_pids);
    intern_close(tracks->used_tids);
    free(tracks->pids.items);
    free(tracks->tids.items);
    free(tracks);
}

int32_t perfetto_tracks_pid(const struct perfetto_tracks *tracks, uint32_t process)
{
    return process == NO_ID ? FIRST_MADE_UP : tracks->pids.items[process];
}

/* Whether a slice of the row holds this instant strictly inside, and yet not the whole slice. */
static bool straddles(const struct row *row, int64_t time_ns, struct slice slice)
{
    size_t after = row_starting_from(row, time_ns);
    if (after == 0)
        return false;
    struct slice other = row_slice(row, after - 1);
    return other.end_ns > time_ns &&
           (other.start_ns > slice.start_ns || other.end_ns < slice.end_ns);
}

static bool nests(const struct lane *lane, size_t rows, struct slice slice)
{
    for (size_t r = 0; r < rows; r++)
        if (straddles(lane->rows.items[r], slice.start_ns, slice) ||
            straddles(lane->rows.items[r], slice.end_ns, slice))
            return false;
    return true;
}

static void name_track(const struct trace *trace, const struct lane *lane, bool shared, bool spilt,
                       char *name, size_t size)
{
    const char *more = spilt ? " (overlapping)" : "";
    if (lane->kind == LANE_STREAM) {
        const struct stream *stream = &trace->streams.items[lane->owner];
        snprintf(name, size, "GPU %d stream %u%s%s%s", trace->gpus.items[stream->gpu].id,
                 stream->number, stream->name ? " " : "", trace_text(trace, stream->name), more);
        return;
    }
    if (lane_descriptors[lane->kind].owner == OWNER_METER) {
        snprintf(name, size, "%s%s%s", trace_text(trace, trace->meters.items[lane->owner].key),
                 lane->kind == LANE_METER ? " lost" : "", more);
        return;
    }
    const struct thread *thread = &trace->threads.items[lane->owner];
    const char *own = thread->name ? trace_text(trace, thread->name) : "thread";
    if (shared)
        snprintf(name, size, "%s", own);
    else
        snprintf(name, size, "%s %d %s%s", own, thread->tid, lane_descriptors[lane->kind].track,
                 more);
}

bool perfetto_tracks_find(struct perfetto_tracks *tracks, struct placed placed,
                          struct perfetto_track *track, char *name, size_t size)
{
    const struct trace *trace = tracks->trace;
    const struct lane *lane = &trace->lanes.items[placed.lane];
    /* Jobs that overlap are not parts of one another. */
    bool spilt =
        lane->kind == LANE_ENGINE ? placed.row > 0 : !nests(lane, placed.row, placed.slice);
    bool shared =
        !spilt && (lane->kind == LANE_RANGES || lane->kind == LANE_CALLS ||
                   (lane->kind == LANE_MARKS && placed.slice.start_ns == placed.slice.end_ns));
    uint32_t ranges = shared ? trace->threads.items[lane->owner].lanes[LANE_RANGES] : NO_ID;
    if (lane->kind == LANE_CALLS && ranges != NO_ID)
        shared =
            nests(&trace->lanes.items[ranges], trace->lanes.items[ranges].rows.count, placed.slice);
    const uint32_t key[] = {shared ? NO_ID : placed.lane,
                            shared ? lane->owner : (spilt ? placed.row : 0)};
    uint32_t id = intern_add(tracks->keys, key, sizeof key);
    name[0] = '\0';
    if (id == tracks->tids.count) {
        int32_t wanted = shared ? trace->threads.items[lane->owner].tid : 0;
        if (!ARRAY_PUSH(tracks->tids, claim(tracks, tracks->used_tids, wanted)))
            return false;
        name_track(trace, lane, shared, spilt, name, size);
    }
    if (id == NO_ID)
        return false;
    *track =
        (struct perfetto_track){perfetto_tracks_pid(tracks, lane->process), tracks->tids.items[id]};
    return true;
}
