/* A Chrome counter keeps its value until the next, and has no way to say "unknown". So where a
 * hardware counter's samples end, it goes to a value that no share can have. */
#include "model/formats/chrome/perfetto_meters.h"

#include "model/base/units.h"
#include "model/naming/caption.h"
#include "model/trace/hardware.h"
#include "model/trace/submission.h"

#define NO_READING "-1"

/* Leaves the event's object open. */
static void write_value(const struct perfetto_writer *writer, const struct meter *meter,
                        struct span span, const char *value)
{
    const struct trace *trace = writer->trace;
    struct json *json = writer->json;
    struct perfetto_track track = {perfetto_tracks_pid(writer->tracks, meter->process - 1), 0};
    perfetto_events_begin(writer, "C", slice_descriptors[SLICE_SAMPLE].category,
                          trace_text(trace, meter->key), track, span.from_ns);
    if (span_length_ns(span) > 0)
        perfetto_events_duration(writer, span_length_ns(span));
    json_begin(json, "args", '{');
    json_number(json, meter->unit ? trace_text(trace, meter->unit) : "value", value);
    json_end(json, '}');
}

static bool is_read_at(const struct trace *trace, const struct lane *lane, int64_t time_ns)
{
    for (size_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        size_t at = row_open_from(row, time_ns);
        if (at < row_count(row) && row_slice(row, at).start_ns <= time_ns &&
            trace_label(trace, row_slice(row, at).label)->kind == SLICE_SAMPLE)
            return true;
    }
    return false;
}

static void write_sample(const struct perfetto_writer *writer, struct placed placed)
{
    const struct trace *trace = writer->trace;
    const struct lane *lane = &trace->lanes.items[placed.lane];
    const struct meter *meter = &trace->meters.items[lane->owner];
    struct slice slice = placed.slice;
    int32_t gpu_id;
    enum counter counter;
    write_value(writer, meter, slice_span(slice),
                units_ratio((int32_t)slice.arg, meter->divisor).text);
    perfetto_events_end_slice(writer, placed);
    if (is_read_at(trace, lane, slice.end_ns) ||
        !hardware_is_counter(trace, lane->owner, &gpu_id, &counter))
        return;
    write_value(writer, meter, (struct span){slice.end_ns, slice.end_ns}, NO_READING);
    json_end(writer->json, '}');
}

static void write_known(struct json *json, const char *key, int64_t number)
{
    if (number != 0)
        json_integer(json, key, number);
}

static void write_facts(const struct perfetto_writer *writer, struct slice slice)
{
    const struct label *label = trace_label(writer->trace, slice.label);
    struct json *json = writer->json;
    json_begin(json, "args", '{');
    if (label->kind == SLICE_JOB) {
        struct job_submitter submitter = hardware_submitter(writer->trace, slice);
        write_known(json, "pid", submitter.pid);
        write_known(json, "tid", submitter.tid);
        if (submitter.tid)
            json_integer(json, "queued us", slice.arg);
    } else if (label->kind == SLICE_RESIDENT) {
        write_known(json, "pid", slice.arg);
        json_integer(json, "context", label->event);
    } else {
        write_known(json, "count", slice.arg);
    }
    json_end(json, '}');
}

bool perfetto_meters_slice(struct perfetto_writer *writer, struct placed placed)
{
    const struct trace *trace = writer->trace;
    struct slice slice = placed.slice;
    uint16_t kind = trace_label(trace, slice.label)->kind;
    struct perfetto_track track, from;
    char buffer[CAPTION_BYTES];
    if (kind == SLICE_SAMPLE) {
        write_sample(writer, placed);
        return true;
    }
    if (!perfetto_events_track(writer, placed, &track))
        return false;
    perfetto_events_begin(writer, "X", slice_descriptors[kind].category,
                          caption_slice(trace, slice, buffer), track, slice.start_ns);
    perfetto_events_duration(writer, slice.end_ns - slice.start_ns);
    write_facts(writer, slice);
    perfetto_events_end_slice(writer, placed);
    struct placed origin =
        kind == SLICE_JOB ? submission_origin(trace, slice) : (struct placed){.lane = NO_ID};
    if (origin.lane == NO_ID)
        return true;
    if (!perfetto_events_track(writer, origin, &from))
        return false;
    perfetto_events_arrow(writer, "job", "submit",
                          (struct perfetto_point){from, hardware_submitter(trace, slice).time_ns},
                          (struct perfetto_point){track, slice.start_ns});
    return true;
}
