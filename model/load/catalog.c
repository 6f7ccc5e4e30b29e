/* Ids in a capture count from 0, as a trace's do, so rows are added in order and keep their ids. */
#include "model/load/catalog.h"

#include <stdlib.h>
#include <string.h>

struct reading {
    struct catalog *catalog;
    struct trace *trace;
    sqlite3 *database;
    uint64_t size_bytes;
    uint32_t counts[TABLE_COUNT];
};

union item {
    struct schema_capture capture;
    struct process process;
    struct thread thread;
    struct gpu gpu;
    struct stream stream;
    struct meter meter;
    struct lane lane;
    struct label label;
    struct loss loss;
    struct note note;
    struct schema_batch batch;
};

/* Each of these gives false for a row that cannot be right. */

static bool add_capture(struct reading *reading, union item *item)
{
    reading->catalog->capture = item->capture;
    return true;
}

static bool add_process(struct reading *reading, union item *item)
{
    uint32_t id = trace_add_process(reading->trace, item->process.pid);
    item->process.sync_lane = NO_ID;
    if (id != NO_ID)
        reading->trace->processes.items[id] = item->process;
    return id != NO_ID;
}

static bool add_thread(struct reading *reading, union item *item)
{
    uint32_t id = trace_thread(reading->trace, item->thread.process, item->thread.tid);
    if (id != reading->counts[TABLE_THREAD])
        return false;
    reading->trace->threads.items[id].name = item->thread.name;
    return true;
}

static bool add_gpu(struct reading *reading, union item *item)
{
    uint32_t id = trace_add_gpu(reading->trace, item->gpu.id);
    if (id != NO_ID)
        reading->trace->gpus.items[id] = item->gpu;
    return id != NO_ID;
}

static bool add_stream(struct reading *reading, union item *item)
{
    struct stream *stream = &item->stream;
    uint32_t id = trace_stream(reading->trace, stream->process, stream->context, stream->number);
    if (id != reading->counts[TABLE_STREAM])
        return false;
    stream->lane = NO_ID;
    reading->trace->streams.items[id] = *stream;
    return true;
}

static bool add_meter(struct reading *reading, union item *item)
{
    uint32_t id = trace_add_meter(reading->trace, "");
    item->meter.lane = NO_ID;
    if (id != NO_ID)
        reading->trace->meters.items[id] = item->meter;
    return id != NO_ID && item->meter.divisor > 0;
}

static bool map(struct reading *reading, bool pushed)
{
    reading->trace->failed |= !pushed;
    return pushed;
}

static bool add_lane(struct reading *reading, union item *item)
{
    uint32_t kind = item->lane.kind, owner = item->lane.owner;
    enum schema_table_id owners = kind == LANE_METER    ? TABLE_METER
                                  : kind == LANE_SYNCS  ? TABLE_PROCESS
                                  : kind == LANE_STREAM ? TABLE_STREAM
                                                        : TABLE_THREAD;
    if (kind < LANE_KINDS && owner >= reading->counts[owners])
        return false;
    bool usable = kind < LANE_KINDS &&
                  (kind != LANE_STREAM || reading->trace->streams.items[owner].gpu != NO_ID);
    uint32_t id = usable ? trace_lane(reading->trace, kind, owner) : NO_ID;
    return map(reading, ARRAY_PUSH(reading->catalog->lanes, id));
}

static bool add_label(struct reading *reading, union item *item)
{
    if (item->label.stream > reading->counts[TABLE_STREAM])
        return false;
    uint32_t id =
        item->label.kind < SLICE_KINDS ? trace_add_label(reading->trace, &item->label) : NO_ID;
    return map(reading, ARRAY_PUSH(reading->catalog->labels, id));
}

static bool add_loss(struct reading *reading, union item *item)
{
    return item->loss.count > 0 && map(reading, ARRAY_PUSH(reading->trace->losses, item->loss));
}

static bool add_note(struct reading *reading, union item *item)
{
    if ((uint32_t)item->note.level > NOTE_INCOMPLETE)
        item->note.level = NOTE_INCOMPLETE;
    return map(reading, ARRAY_PUSH(reading->trace->notes, item->note));
}

static bool add_batch(struct reading *reading, union item *item)
{
    struct catalog *catalog = reading->catalog;
    size_t count = catalog->batches.count;
    int64_t previous = count ? catalog->batches.items[count - 1].last : 0;
    return previous < item->batch.first && item->batch.first <= item->batch.last &&
           (uint64_t)item->batch.last < reading->size_bytes &&
           map(reading, ARRAY_PUSH(catalog->batches, item->batch));
}

static const struct {
    bool (*add)(struct reading *reading, union item *item);
    bool dispensable; /* nothing refers to it, so what can be read of it is enough */
} adders[TABLE_COUNT] = {
    [TABLE_CAPTURE] = {add_capture, false}, [TABLE_PROCESS] = {add_process, false},
    [TABLE_THREAD] = {add_thread, false},   [TABLE_GPU] = {add_gpu, false},
    [TABLE_STREAM] = {add_stream, false},   [TABLE_METER] = {add_meter, false},
    [TABLE_LANE] = {add_lane, false},       [TABLE_LABEL] = {add_label, false},
    [TABLE_LOSS] = {add_loss, true},        [TABLE_NOTE] = {add_note, true},
    [TABLE_BATCH] = {add_batch, false},
};

static bool read_field(const struct reading *reading, const struct schema_field *field,
                       sqlite3_stmt *row, int column, union item *item)
{
    bool none = field->type == FIELD_ROW_MAYBE && sqlite3_column_type(row, column) == SQLITE_NULL;
    int64_t value = none ? NO_ID : sqlite3_column_int64(row, column);
    if (field->type == FIELD_ENUM && (uint64_t)value >= field->bound)
        value = 0;
    if (field->type == FIELD_TIME)
        value = max_ns(TIME_MIN, min_ns(value, TIME_MAX));
    schema_set(field, item, value);
    if (field->type == FIELD_TEXT)
        return (uint64_t)value < trace_text_count(reading->trace);
    if (field->type == FIELD_ROW || field->type == FIELD_ROW_MAYBE)
        return none || (uint64_t)value < reading->counts[field->bound];
    return true;
}

static bool read_row(struct reading *reading, enum schema_table_id id, sqlite3_stmt *row)
{
    const struct schema_table *table = &schema_tables[id];
    union item item;
    memset(&item, 0, sizeof item);
    if (sqlite3_column_int64(row, 0) != reading->counts[id])
        return false;
    for (size_t i = 0; i < table->field_count; i++)
        if (!read_field(reading, &table->fields[i], row, (int)i + 1, &item))
            return false;
    return adders[id].add(reading, &item);
}

static sqlite3_stmt *select_all(const struct reading *reading, const char *columns,
                                const char *table)
{
    char sql[sizeof(struct schema_sql) + 64];
    sqlite3_snprintf(sizeof sql, sql, "SELECT id, %s FROM %s", columns, table);
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(reading->database, sql, -1, &query, NULL);
    return query;
}

static bool read_table(struct reading *reading, enum schema_table_id id)
{
    const struct schema_table *table = &schema_tables[id];
    sqlite3_stmt *query = select_all(reading, schema_columns(table, false).text, table->name);
    int result = SQLITE_ERROR;
    while (query && (result = sqlite3_step(query)) == SQLITE_ROW && read_row(reading, id, query))
        reading->counts[id]++;
    sqlite3_finalize(query);
    return result == SQLITE_DONE && (id != TABLE_CAPTURE || reading->counts[id] == 1);
}

static bool read_texts(struct reading *reading)
{
    sqlite3_stmt *query = select_all(reading, "value", "raw_text");
    int result = SQLITE_ERROR;
    while (query && (result = sqlite3_step(query)) == SQLITE_ROW &&
           trace_add_text(reading->trace, (const char *)sqlite3_column_text(query, 1)) ==
               sqlite3_column_int64(query, 0))
        continue;
    sqlite3_finalize(query);
    return result == SQLITE_DONE;
}

static int64_t read_format(sqlite3 *database)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(database, "PRAGMA user_version", -1, &query, NULL);
    int64_t format = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return format;
}

static bool damaged(const struct intake *intake, const char *part, struct error *error)
{
    return intake_fits(intake, 0, error) &&
           error_set(error, "%s is damaged: its %s cannot be read. Copy or record it again",
                     intake->path, part);
}

bool catalog_read(struct catalog *catalog, struct pages *pages, struct intake *intake,
                  struct error *error)
{
    struct reading reading = {
        catalog, intake->trace, pages_database(pages), intake->size_bytes, {0}};
    int64_t format = read_format(reading.database);
    if (format > SCHEMA_FORMAT)
        return error_set(error,
                         "%s is in capture format %lld, and dstop " DSTOP_VERSION
                         " reads up to format %d. Open it with a newer dstop",
                         intake->path, (long long)format, SCHEMA_FORMAT);
    if (format != SCHEMA_FORMAT)
        return damaged(intake, "header", error);
    if (!read_texts(&reading))
        return damaged(intake, "raw_text", error);
    for (enum schema_table_id id = 0; id < TABLE_COUNT; id++) {
        if (read_table(&reading, id))
            continue;
        if (!adders[id].dispensable)
            return damaged(intake, schema_tables[id].name, error);
        catalog->unread = schema_tables[id].name;
    }
    return true;
}

void catalog_release(struct catalog *catalog)
{
    free(catalog->batches.items);
    free(catalog->lanes.items);
    free(catalog->labels.items);
}
