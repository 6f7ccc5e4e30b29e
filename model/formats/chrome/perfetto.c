/* Categories and arguments follow PyTorch's profiler, so that scripts written for its traces work.
 * What Chrome's format cannot say goes under the key "dstop", which other readers ignore: the
 * capture's tables at the top, and in each event its lane, label and arg. */
#include "model/formats/chrome/perfetto.h"

#include "model/formats/capture/schema.h"
#include "model/formats/chrome/perfetto_meters.h"
#include "model/formats/chrome/perfetto_threads.h"
#include "model/naming/names.h"

static void write_numbers(struct json *json, const char *key, const uint32_t numbers[3])
{
    json_begin(json, key, '[');
    for (int i = 0; i < 3; i++)
        json_integer(json, NULL, numbers[i]);
    json_end(json, ']');
}

static void begin_row(struct json *json, const char *table)
{
    json_begin_flat(json, NULL, '[');
    json_text(json, NULL, table);
}

static void write_row(struct json *json, enum schema_table_id id, const void *item)
{
    const struct schema_table *table = &schema_tables[id];
    begin_row(json, table->name);
    for (size_t i = 0; i < table->field_count; i++)
        json_integer(json, NULL, schema_get(&table->fields[i], item));
    json_end(json, ']');
}

static void write_tables(const struct perfetto_writer *writer)
{
    const struct trace *trace = writer->trace;
    struct json *json = writer->json;
    union schema_item item = {.capture = schema_capture_of(trace, trace->window)};
    item.capture.base_ns = writer->base_ns;
    begin_row(json, "format");
    json_integer(json, NULL, SCHEMA_FORMAT);
    json_end(json, ']');
    write_row(json, TABLE_CAPTURE, &item);
    for (uint32_t id = 0; id < trace_text_count(trace); id++) {
        begin_row(json, "raw_text");
        json_text(json, NULL, trace_text(trace, id));
        json_end(json, ']');
    }
    for (enum schema_table_id id = 0; id < TABLE_COUNT; id++)
        for (uint32_t row = 0; row < schema_count(trace, id); row++)
            write_row(json, id, schema_row(trace, id, row, &item));
}

static bool write_tabled(struct perfetto_writer *writer, struct placed placed)
{
    const int64_t values[SCHEMA_SLICE_FIELDS] = {
        placed.lane, placed.slice.start_ns - writer->base_ns,
        placed.slice.end_ns - placed.slice.start_ns, placed.slice.label, placed.slice.arg};
    begin_row(writer->json, "raw_slice");
    for (size_t i = 0; i < COUNT_OF(values); i++)
        json_integer(writer->json, NULL, values[i]);
    json_end(writer->json, ']');
    return true;
}

static void write_work_arguments(const struct perfetto_writer *writer, const struct stream *stream,
                                 const struct label *label)
{
    struct json *json = writer->json;
    json_integer(json, "device", writer->trace->gpus.items[stream->gpu].id);
    json_integer(json, "context", stream->context);
    json_integer(json, "stream", stream->number);
    if (label->size_bytes)
        json_integer(json, "bytes", (int64_t)label->size_bytes);
    if (label->grid[0]) {
        write_numbers(json, "grid", label->grid);
        write_numbers(json, "block", label->block);
        json_integer(json, "registers per thread", label->registers);
        json_integer(json, "shared memory", label->shared_bytes);
    }
}

static void write_arguments(const struct perfetto_writer *writer, const struct lane *lane,
                            struct slice slice)
{
    const struct trace *trace = writer->trace;
    const struct label *label = trace_label(trace, slice.label);
    struct json *json = writer->json;
    bool correlated = kinds_slice_is(label->kind, SLICE_HAS_CORRELATION),
         binned = label->kind == SLICE_CPU_SAMPLED, state = lane->kind == LANE_STATE;
    bool cut = label->flags & (LABEL_CUT_START | LABEL_CUT_END),
         sampled = (label->flags & LABEL_SAMPLED) || lane->kind == LANE_GIL;
    if (!correlated && !binned && !state && !cut && !sampled && !label->domain &&
        !label->category && !label->arguments && !label->stack)
        return;
    json_begin(json, "args", '{');
    if (correlated || binned)
        json_integer(json, correlated ? "correlation" : "cpu us", slice.arg);
    else if (state)
        perfetto_threads_state_arguments(writer, lane->owner, slice);
    else if (!sampled)
        json_text(json, "domain", trace_text(trace, label->domain));
    if (lane->kind == LANE_STREAM)
        write_work_arguments(writer, &trace->streams.items[lane->owner], label);
    if (label->category)
        json_text(json, "category", trace_text(trace, label->category));
    if (cut)
        json_bool(json, "cut", true);
    if (sampled)
        json_bool(json, "sampled", true);
    if (label->stack)
        perfetto_threads_stack_arguments(writer, label->stack);
    for (const struct argument *argument = trace_argument(trace, label->arguments); argument;
         argument = trace_argument(trace, argument->next)) {
        if (argument->text)
            json_text(json, trace_text(trace, argument->key), trace_text(trace, argument->text));
        else
            json_integer(json, trace_text(trace, argument->key), argument->number);
    }
    json_end(json, '}');
}

static bool write_arrow(struct perfetto_writer *writer, uint32_t process, struct slice work,
                        struct perfetto_track to)
{
    struct placed call = correlation_launch(writer->trace, process, work, writer->hint);
    struct perfetto_track from;
    if (call.lane == NO_ID)
        return true;
    if (!perfetto_events_track(writer, call, &from))
        return false;
    writer->hint = call.lane;
    perfetto_events_arrow(writer, "ac2g", "launch",
                          (struct perfetto_point){from, call.slice.start_ns},
                          (struct perfetto_point){to, work.start_ns});
    return true;
}

static struct perfetto_track process_track(const struct perfetto_writer *writer, uint32_t process)
{
    return (struct perfetto_track){perfetto_tracks_pid(writer->tracks, process), 0};
}

static bool write_drawn(struct perfetto_writer *writer, struct placed placed)
{
    const struct trace *trace = writer->trace;
    const struct lane *lane = &trace->lanes.items[placed.lane];
    struct slice slice = placed.slice;
    uint16_t kind = trace_label(trace, slice.label)->kind;
    struct perfetto_track track;
    if (lane_descriptors[lane->kind].owner == OWNER_METER)
        return perfetto_meters_slice(writer, placed);
    if (!perfetto_events_track(writer, placed, &track))
        return false;
    char buffer[4200];
    const char *name = names_whole(trace, slice, buffer, sizeof buffer),
               *category = slice_descriptors[kind].category;
    if (lane->kind == LANE_STATE || lane->kind == LANE_GIL)
        name = slice_descriptors[kind].caption;
    bool instant = kind == SLICE_MARK && slice.start_ns == slice.end_ns;
    perfetto_events_begin(writer, instant ? "i" : "X", category, *name ? name : category, track,
                          slice.start_ns);
    if (instant)
        json_text(writer->json, "s", "t");
    else
        perfetto_events_duration(writer, slice.end_ns - slice.start_ns);
    write_arguments(writer, lane, slice);
    perfetto_events_end_slice(writer, placed);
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
    struct json *json = writer->json;
    struct span span = span_clip(loss->span, writer->trace->window);
    writer->ids++;
    for (int end = 0; end < 2 && span.from_ns <= span.to_ns; end++) {
        perfetto_events_begin(writer, end ? "e" : "b", "lost", "records lost",
                              process_track(writer, loss->process),
                              end ? span.to_ns : span.from_ns);
        json_begin(json, "id2", '{');
        json_integer(json, "local", writer->ids);
        json_end(json, '}');
        json_begin(json, "args", '{');
        json_integer(json, "count", (int64_t)loss->count);
        json_end(json, '}');
        json_end(json, '}');
    }
}

/* Such a lane's slices are rows of the export's tables, and no events. */
static bool is_tabled(enum lane_kind kind)
{
    return kinds_lane_is(kind, LANE_IS_HIDDEN) || kind == LANE_STACKS;
}

static bool write_events(struct perfetto_writer *writer)
{
    const struct trace *trace = writer->trace;
    perfetto_events_name(writer, "process_name", process_track(writer, NO_ID), "board");
    for (uint32_t id = 0; id < trace->processes.count; id++)
        if (trace->processes.items[id].name)
            perfetto_events_name(writer, "process_name", process_track(writer, id),
                                 trace_text(trace, trace->processes.items[id].name));
    for (size_t i = 0; i < LANE_KINDS; i++)
        if (!is_tabled(lane_order[i]) && !write_lanes(writer, lane_order[i], write_drawn))
            return false;
    if (!perfetto_threads_stacks(writer) ||
        !write_lanes(writer, LANE_STATE, perfetto_threads_wakeup))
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

static bool write_trace(struct perfetto_writer *writer)
{
    struct json *json = writer->json;
    json_begin(json, NULL, '{');
    json_text(json, "displayTimeUnit", "ns");
    json_begin(json, "dstop", '[');
    write_tables(writer);
    for (size_t i = 0; i < LANE_KINDS; i++)
        if (is_tabled(lane_order[i]))
            write_lanes(writer, lane_order[i], write_tabled);
    json_end(json, ']');
    json_begin(json, "traceEvents", '[');
    bool ok = write_events(writer);
    json_end(json, ']');
    json_end(json, '}');
    return ok;
}

bool perfetto_write(const struct trace *trace, struct sink *sink)
{
    struct perfetto_writer writer = {.trace = trace,
                                     .sink = sink,
                                     .json = json_open(sink, JSON_COMPACT),
                                     .tracks = perfetto_tracks_open(trace),
                                     .base_ns = earliest_ns(trace),
                                     .hint = NO_ID};
    bool ok = writer.json && writer.tracks && write_trace(&writer);
    json_close(writer.json);
    perfetto_tracks_close(writer.tracks);
    return ok;
}
