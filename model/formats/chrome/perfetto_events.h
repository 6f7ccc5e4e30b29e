/* What the parts of the Perfetto export share: the writer, and the pieces of a Chrome event. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_PERFETTO_EVENTS_H
#define DSTOP_MODEL_FORMATS_CHROME_PERFETTO_EVENTS_H

#include "model/formats/chrome/perfetto_tracks.h"
#include "model/io/json.h"

struct perfetto_writer {
    const struct trace *trace;
    struct sink *sink;
    struct json *json;
    struct perfetto_tracks *tracks;
    int64_t base_ns; /* written as time 0; Perfetto drops what is earlier */
    int64_t ids;     /* of arrows and losses */
    uint32_t hint;
};

/* A time on a track. */
struct perfetto_point {
    struct perfetto_track track;
    int64_t time_ns;
};

/* Leaves the event's object open. */
void perfetto_events_begin(const struct perfetto_writer *writer, const char *phase,
                           const char *category, const char *name, struct perfetto_track track,
                           int64_t time_ns);
void perfetto_events_duration(const struct perfetto_writer *writer, int64_t duration_ns);
/* Closes an event, with what dstop needs to read the slice back. */
void perfetto_events_end_slice(const struct perfetto_writer *writer, struct placed placed);
void perfetto_events_name(const struct perfetto_writer *writer, const char *what,
                          struct perfetto_track track, const char *name);
/* Names the track at its first use. False when memory runs out. */
bool perfetto_events_track(const struct perfetto_writer *writer, struct placed placed,
                           struct perfetto_track *track);
/* Joins the slices that hold the two points, which must have been written. */
void perfetto_events_arrow(struct perfetto_writer *writer, const char *category, const char *name,
                           struct perfetto_point from, struct perfetto_point to);

#endif
