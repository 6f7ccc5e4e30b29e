/* Categories and arguments follow PyTorch's profiler, so that scripts written for its traces work.
 * What Chrome's format cannot say goes under the key "dstop", which other readers ignore: the
 * capture's tables at the top, and in each event its lane, label and arg. */
#include "model/formats/chrome/perfetto.h"

#include <stdio.h>

#include "model/base/text.h"
#include "model/formats/capture/schema.h"
#include "model/formats/chrome/perfetto_tracks.h"
#include "model/naming/names.h"

struct perfetto_writer {
    const struct trace *trace;
    struct sink *sink;
    struct perfetto_tracks *tracks;
    int64_t base_ns; /* written as time 0; Perfetto drops what is earlier */
    int64_t ids;     /* of arrows and losses */
    uint32_t hint;
};

/* A byte that is not UTF-8 becomes one question mark, so that offsets into the text still hold. */
static void write_text(struct sink *sink, const char *before, const char *text)
{
    sink_text(sink, before);
    sink_text(sink, "\"");
    const char *plain = text;
    while (*text) {
        if (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\') {
            text++;
            continue;
        }
        const char *at = text, *again = text;
        uint32_t character = text_decode(&text);
        char escape[16] = "?";
        if (character != '"' && character != '\\' && text_next(&again) != TEXT_REPLACEMENT)
            continue;
        if (character > 0xFFFF)
            snprintf(escape, sizeof escape, "\\u%04x\\u%04x", 0xD7C0 + (character >> 10),
                     0xDC00 + (character & 0x3FF));
        else if (character != TEXT_REPLACEMENT || text - at > 1)
            snprintf(escape, sizeof escape, "\\u%04x", character);
        sink_bytes(sink, plain, (size_t)(at - plain));
        sink_text(sink, escape);
        plain = text;
    }
    sink_text(sink, plain);
    sink_text(sink, "\"");
}

static void write_microseconds(struct sink *sink, const char *before, int64_t time_ns)
{
    char fraction[] = {'.', (char)('0' + time_ns / 100 % 10), (char)('0' + time_ns / 10 % 10),
                       (char)('0' + time_ns % 10), '\0'};
    sink_number(sink, before, time_ns / US_NS);
    sink_text(sink, fraction);
}

static void write_rows(struct sink *sink, enum schema_table_id id, const void *items, size_t count)
{
    const struct schema_table *table = &schema_tables[id];
    for (size_t row = 0; row < count; row++) {
        write_text(sink, ",\n[", table->name);
        for (size_t i = 0; i < table->field_count; i++)
            sink_number(
                sink, ",",
                schema_get(&table->fields[i], (const char *)items + row * table->item_bytes));
        sink_text(sink, "]");
    }
}

static void write_tables(const struct perfetto_writer *writer)
{
    const struct trace *trace = writer->trace;
    struct sink *sink = writer->sink;
    struct schema_capture capture = schema_capture_of(trace, trace->window);
    capture.base_ns = writer->base_ns;
    sink_number(sink, "[\"format\",", SCHEMA_FORMAT);
    sink_text(sink, "]");
    write_rows(sink, TABLE_CAPTURE, &capture, 1);
    for (uint32_t id = 0; id < trace_text_count(trace); id++) {
        write_text(sink, ",\n[\"raw_text\",", trace_text(trace, id));
        sink_text(sink, "]");
    }
    write_rows(sink, TABLE_PROCESS, trace->processes.items, trace->processes.count);
    write_rows(sink, TABLE_THREAD, trace->threads.items, trace->threads.count);
    write_rows(sink, TABLE_GPU, trace->gpus.items, trace->gpus.count);
    write_rows(sink, TABLE_STREAM, trace->streams.items, trace->streams.count);
    write_rows(sink, TABLE_METER, trace->meters.items, trace->meters.count);
    write_rows(sink, TABLE_LANE, trace->lanes.items, trace->lanes.count);
    for (uint32_t id = 0; id < trace_label_count(trace); id++)
        write_rows(sink, TABLE_LABEL, trace_label(trace, id), 1);
    write_rows(sink, TABLE_LOSS, trace->losses.items, trace->losses.count);
    write_rows(sink, TABLE_NOTE, trace->notes.items, trace->notes.count);
}

static bool write_undrawn(struct perfetto_writer *writer, struct placed placed)
{
    sink_number(writer->sink, ",\n[\"raw_slice\",", placed.lane);
    sink_number(writer->sink, ",", placed.slice.start_ns - writer->base_ns);
    sink_number(writer->sink, ",", placed.slice.end_ns - placed.slice.start_ns);
    sink_number(writer->sink, ",", placed.slice.label);
    sink_number(writer->sink, ",", placed.slice.arg);
    sink_text(writer->sink, "]");
    return true;
}

/* Leaves the event's object open. */
static void begin_event(const struct perfetto_writer *writer, const char *phase,
                        const char *category, const char *name, struct perfetto_track track,
                        int64_t time_ns)
{
    write_text(writer->sink, ",\n{\"ph\":", phase);
    write_text(writer->sink, ",\"cat\":", category);
    write_text(writer->sink, ",\"name\":", name);
    sink_number(writer->sink, ",\"pid\":", track.pid);
    sink_number(writer->sink, ",\"tid\":", track.tid);
    write_microseconds(writer->sink, ",\"ts\":", max_ns(0, time_ns - writer->base_ns));
}

static void write_name(const struct perfetto_writer *writer, const char *what,
                       struct perfetto_track track, const char *name)
{
    begin_event(writer, "M", "__metadata", what, track, writer->base_ns);
    write_text(writer->sink, ",\"args\":{\"name\":", name);
    sink_text(writer->sink, "}}");
}

static bool find_track(const struct perfetto_writer *writer, struct placed placed,
                       struct perfetto_track *track)
{
    char name[256];
    if (!perfetto_tracks_find(writer->tracks, placed, track, name, sizeof name))
        return false;
    if (name[0])
        write_name(writer, "thread_name", *track, name);
    return true;
}

static void write_triple(struct sink *sink, const char *before, const uint32_t *numbers)
{
    for (int i = 0; i < 3; i++)
        sink_number(sink, i ? "," : before, numbers[i]);
    sink_text(sink, "]");
}

static void write_work_arguments(const struct perfetto_writer *writer, const struct stream *stream,
                                 const struct label *label)
{
    struct sink *sink = writer->sink;
    sink_number(sink, ",\"device\":", writer->trace->gpus.items[stream->gpu].id);
    sink_number(sink, ",\"context\":", stream->context);
    sink_number(sink, ",\"stream\":", stream->number);
    if (label->size_bytes)
        sink_number(sink, ",\"bytes\":", (int64_t)label->size_bytes);
    if (label->grid[0]) {
        write_triple(sink, ",\"grid\":[", label->grid);
        write_triple(sink, ",\"block\":[", label->block);
        sink_number(sink, ",\"registers per thread\":", label->registers);
        sink_number(sink, ",\"shared memory\":", label->shared_bytes);
    }
}

static void write_arguments(const struct perfetto_writer *writer, const struct lane *lane,
                            struct slice slice)
{
    const struct trace *trace = writer->trace;
    const struct label *label = trace_label(trace, slice.label);
    struct sink *sink = writer->sink;
    if (kinds_slice_is(label->kind, SLICE_HAS_CORRELATION))
        sink_number(sink, ",\"args\":{\"correlation\":", slice.arg);
    else if (label->kind == SLICE_CPU_SAMPLED)
        sink_number(sink, ",\"args\":{\"cpu us\":", slice.arg);
    else if (label->domain || label->category || (label->flags & (LABEL_CUT_START | LABEL_CUT_END)))
        write_text(sink, ",\"args\":{\"domain\":", trace_text(trace, label->domain));
    else
        return;
    if (lane->kind == LANE_STREAM)
        write_work_arguments(writer, &trace->streams.items[lane->owner], label);
    if (label->category)
        write_text(sink, ",\"category\":", trace_text(trace, label->category));
    sink_text(sink, label->flags & (LABEL_CUT_START | LABEL_CUT_END) ? ",\"cut\":true}" : "}");
}

static void end_slice(const struct perfetto_writer *writer, struct placed placed)
{
    sink_number(writer->sink, ",\"dstop\":[", placed.lane);
    sink_number(writer->sink, ",", placed.slice.label);
    sink_number(writer->sink, ",", placed.slice.arg);
    sink_text(writer->sink, "]}");
}

static bool write_arrow(struct perfetto_writer *writer, uint32_t process, struct slice work,
                        struct perfetto_track to)
{
    struct placed call = correlation_launch(writer->trace, process, work, writer->hint);
    struct perfetto_track from;
    if (call.lane == NO_ID)
        return true;
    if (!find_track(writer, call, &from))
        return false;
    writer->hint = call.lane;
    begin_event(writer, "s", "ac2g", "launch", from, call.slice.start_ns);
    sink_number(writer->sink, ",\"id\":", ++writer->ids);
    sink_text(writer->sink, "}");
    begin_event(writer, "f", "ac2g", "launch", to, work.start_ns);
    sink_number(writer->sink, ",\"bp\":\"e\",\"id\":", writer->ids);
    sink_text(writer->sink, "}");
    return true;
}

static void write_sample(const struct perfetto_writer *writer, const struct meter *meter,
                         struct placed placed)
{
    const struct trace *trace = writer->trace;
    begin_event(writer, "C", slice_descriptors[SLICE_SAMPLE].category,
                trace_text(trace, meter->key),
                (struct perfetto_track){perfetto_tracks_pid(writer->tracks, NO_ID), 0},
                placed.slice.start_ns);
    if (placed.slice.end_ns > placed.slice.start_ns)
        write_microseconds(writer->sink, ",\"dur\":", placed.slice.end_ns - placed.slice.start_ns);
    write_text(writer->sink, ",\"args\":{", meter->unit ? trace_text(trace, meter->unit) : "value");
    sink_text(writer->sink, ":");
    sink_ratio(writer->sink, (int32_t)placed.slice.arg, meter->divisor);
    sink_text(writer->sink, "}");
    end_slice(writer, placed);
}

static bool write_drawn(struct perfetto_writer *writer, struct placed placed)
{
    const struct trace *trace = writer->trace;
    const struct lane *lane = &trace->lanes.items[placed.lane];
    struct slice slice = placed.slice;
    uint16_t kind = trace_label(trace, slice.label)->kind;
    struct perfetto_track track;
    if (lane->kind == LANE_METER) {
        write_sample(writer, &trace->meters.items[lane->owner], placed);
        return true;
    }
    if (!find_track(writer, placed, &track))
        return false;
    char buffer[4200];
    const char *name = names_whole(trace, slice, buffer, sizeof buffer);
    bool instant = kind == SLICE_MARK && slice.start_ns == slice.end_ns;
    begin_event(writer, instant ? "i" : "X", slice_descriptors[kind].category,
                *name ? name : slice_descriptors[kind].category, track, slice.start_ns);
    if (instant)
        sink_text(writer->sink, ",\"s\":\"t\"");
    else
        write_microseconds(writer->sink, ",\"dur\":", slice.end_ns - slice.start_ns);
    write_arguments(writer, lane, slice);
    end_slice(writer, placed);
    return lane->kind != LANE_STREAM || write_arrow(writer, lane->process, slice, track);
}

/* Outer rows come first, which settles the nesting of slices that start together. */
static bool write_lanes(struct perfetto_writer *writer, enum lane_kind kind,
                        bool (*write)(struct perfetto_writer *writer, struct placed placed))
{
    for (uint32_t id = 0; id < writer->trace->lanes.count; id++) {
        const struct lane *lane = &writer->trace->lanes.items[id];
        for (uint32_t r = 0; lane->kind == kind && r < lane->rows.count; r++) {
            const struct row *row = lane->rows.items[r];
            for (size_t i = 0; i < row_count(row) && !sink_failed(writer->sink); i++)
                if (!write(writer, (struct placed){id, r, row_slice(row, i)}))
                    return false;
        }
    }
    return true;
}

static void write_loss(struct perfetto_writer *writer, const struct loss *loss)
{
    struct perfetto_track track = {perfetto_tracks_pid(writer->tracks, loss->process), 0};
    struct span span = span_clip(loss->span, writer->trace->window);
    writer->ids++;
    for (int end = 0; end < 2 && span.from_ns <= span.to_ns; end++) {
        begin_event(writer, end ? "e" : "b", "lost", "records lost", track,
                    end ? span.to_ns : span.from_ns);
        sink_number(writer->sink, ",\"id2\":{\"local\":", writer->ids);
        sink_number(writer->sink, "},\"args\":{\"count\":", (int64_t)loss->count);
        sink_text(writer->sink, "}}");
    }
}

static bool write_events(struct perfetto_writer *writer)
{
    const struct trace *trace = writer->trace;
    sink_number(writer->sink,
                "{\"ph\":\"M\",\"name\":\"process_name\",\"args\":{\"name\":\"board\"},\"tid\":0,"
                "\"ts\":0,\"pid\":",
                perfetto_tracks_pid(writer->tracks, NO_ID));
    sink_text(writer->sink, "}");
    for (uint32_t id = 0; id < trace->processes.count; id++)
        if (trace->processes.items[id].name)
            write_name(writer, "process_name",
                       (struct perfetto_track){perfetto_tracks_pid(writer->tracks, id), 0},
                       trace_text(trace, trace->processes.items[id].name));
    for (size_t i = 0; i < LANE_KINDS; i++)
        if (!kinds_lane_is(lane_order[i], LANE_IS_HIDDEN) &&
            !write_lanes(writer, lane_order[i], write_drawn))
            return false;
    for (size_t i = 0; i < trace->losses.count; i++)
        write_loss(writer, &trace->losses.items[i]);
    return true;
}

static int64_t earliest_ns(const struct trace *trace)
{
    int64_t time_ns = trace->window.from_ns;
    for (size_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        if (lane->rows.count && row_count(lane->rows.items[0]))
            time_ns = min_ns(time_ns, row_slice(lane->rows.items[0], 0).start_ns);
    }
    return time_ns;
}

bool perfetto_write(const struct trace *trace, struct sink *sink)
{
    struct perfetto_writer writer = {trace, sink, perfetto_tracks_open(trace), earliest_ns(trace),
                                     0,     NO_ID};
    if (!writer.tracks)
        return false;
    sink_text(sink, "{\"displayTimeUnit\":\"ns\",\n\"dstop\":[\n");
    write_tables(&writer);
    write_lanes(&writer, LANE_SYNCS, write_undrawn);
    sink_text(sink, "\n],\n\"traceEvents\":[\n");
    bool ok = write_events(&writer);
    sink_text(sink, "\n]}\n");
    perfetto_tracks_close(writer.tracks);
    return ok;
}
