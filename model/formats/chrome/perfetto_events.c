/* Writes the fields that every Chrome event has. Its times are microseconds, as exact decimals. */
#include "model/formats/chrome/perfetto_events.h"

#include "model/base/units.h"

void perfetto_events_begin(const struct perfetto_writer *writer, const char *phase,
                           const char *category, const char *name, struct perfetto_track track,
                           int64_t time_ns)
{
    struct json *json = writer->json;
    json_begin_flat(json, NULL, '{');
    json_text(json, "ph", phase);
    json_text(json, "cat", category);
    json_text(json, "name", name);
    json_integer(json, "pid", track.pid);
    json_integer(json, "tid", track.tid);
    json_number(json, "ts", units_decimal(max_ns(0, time_ns - writer->base_ns), 3).text);
}

void perfetto_events_duration(const struct perfetto_writer *writer, int64_t duration_ns)
{
    json_number(writer->json, "dur", units_decimal(duration_ns, 3).text);
}

void perfetto_events_end_slice(const struct perfetto_writer *writer, struct placed placed)
{
    json_begin(writer->json, "dstop", '[');
    json_integer(writer->json, NULL, placed.lane);
    json_integer(writer->json, NULL, placed.slice.label);
    json_integer(writer->json, NULL, placed.slice.arg);
    json_end(writer->json, ']');
    json_end(writer->json, '}');
}

void perfetto_events_name(const struct perfetto_writer *writer, const char *what,
                          struct perfetto_track track, const char *name)
{
    perfetto_events_begin(writer, "M", "__metadata", what, track, writer->base_ns);
    json_begin(writer->json, "args", '{');
    json_text(writer->json, "name", name);
    json_end(writer->json, '}');
    json_end(writer->json, '}');
}

bool perfetto_events_track(const struct perfetto_writer *writer, struct placed placed,
                           struct perfetto_track *track)
{
    char name[256];
    if (!perfetto_tracks_find(writer->tracks, placed, track, name, sizeof name))
        return false;
    if (name[0])
        perfetto_events_name(writer, "thread_name", *track, name);
    return true;
}

void perfetto_events_arrow(struct perfetto_writer *writer, const char *category, const char *name,
                           struct perfetto_point from, struct perfetto_point to)
{
    perfetto_events_begin(writer, "s", category, name, from.track, from.time_ns);
    json_integer(writer->json, "id", ++writer->ids);
    json_end(writer->json, '}');
    perfetto_events_begin(writer, "f", category, name, to.track, to.time_ns);
    json_text(writer->json, "bp", "e");
    json_integer(writer->json, "id", writer->ids);
    json_end(writer->json, '}');
}
