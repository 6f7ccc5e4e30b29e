/* Keeps a copy of each entity as it was last written, so that an append writes only the changes. */
#include "model/formats/capture/table_writer.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLICES_AN_INSERT = 128, /* SQLite 3.31 takes at most 999 parameters */
    SLICES_A_BATCH = 1 << 16
};

struct table {
    sqlite3_stmt *put;
    size_t count;
    ARRAY(char) written;
};

struct table_writer {
    sqlite3 *database;
    bool failed;
    struct table of[TABLE_COUNT];
    sqlite3_stmt *put_text, *put_slice, *put_slices;
    uint32_t texts;
    int64_t base_ns;
    struct schema_batch batch; /* the one being filled */
    int64_t staged[SLICES_AN_INSERT * SCHEMA_SLICE_FIELDS];
    size_t staged_count;
};

/* Takes the text, which may be NULL. */
static sqlite3_stmt *prepare(struct table_writer *writer, char *sql)
{
    sqlite3_stmt *statement = NULL;
    writer->failed |=
        !sql || sqlite3_prepare_v2(writer->database, sql, -1, &statement, NULL) != SQLITE_OK;
    sqlite3_free(sql);
    return statement;
}

static sqlite3_stmt *prepare_put(struct table_writer *writer, const struct schema_table *table)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "REPLACE INTO %s VALUES (?", table->name);
    for (size_t i = 0; i < table->field_count; i++)
        sqlite3_str_appendall(sql, ",?");
    sqlite3_str_appendall(sql, ")");
    return prepare(writer, sqlite3_str_finish(sql));
}

static sqlite3_stmt *prepare_slices(struct table_writer *writer, size_t count)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "INSERT INTO raw_slice (lane, start, length, label, arg) VALUES ");
    for (size_t i = 0; i < count; i++)
        sqlite3_str_appendf(sql, "%s(?,?,?,?,?)", i ? "," : "");
    return prepare(writer, sqlite3_str_finish(sql));
}

static void run(struct table_writer *writer, sqlite3_stmt *statement)
{
    writer->failed = writer->failed || sqlite3_step(statement) != SQLITE_DONE;
    sqlite3_reset(statement);
}

static void execute(struct table_writer *writer, const char *sql)
{
    writer->failed =
        writer->failed || sqlite3_exec(writer->database, sql, NULL, NULL, NULL) != SQLITE_OK;
}

static struct schema_batch batch_after(int64_t last)
{
    return (struct schema_batch){last + 1, last, SPAN_NONE};
}

struct table_writer *table_writer_open(sqlite3 *database)
{
    struct table_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->database = database;
    writer->batch = batch_after(0);
    execute(writer, "PRAGMA page_size = 4096; PRAGMA auto_vacuum = NONE; PRAGMA journal_mode = OFF;"
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = OFF; BEGIN");
    writer->failed |= !schema_create(database);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        writer->of[i].put = prepare_put(writer, &schema_tables[i]);
    writer->put_text = prepare(writer, sqlite3_mprintf("INSERT INTO raw_text VALUES (?, ?)"));
    writer->put_slice = prepare_slices(writer, 1);
    writer->put_slices = prepare_slices(writer, SLICES_AN_INSERT);
    if (!writer->failed)
        return writer;
    table_writer_close(writer);
    return NULL;
}

void table_writer_close(struct table_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        sqlite3_finalize(writer->of[i].put);
        free(writer->of[i].written.items);
    }
    sqlite3_finalize(writer->put_text);
    sqlite3_finalize(writer->put_slice);
    sqlite3_finalize(writer->put_slices);
    free(writer);
}

static void put(struct table_writer *writer, enum schema_table_id id, size_t row, const void *item)
{
    struct table *table = &writer->of[id];
    sqlite3_bind_int64(table->put, 1, (int64_t)row);
    schema_bind(&schema_tables[id], item, table->put);
    run(writer, table->put);
    if (row == table->count)
        table->count++;
}

static void put_changed(struct table_writer *writer, const struct trace *trace,
                        enum schema_table_id id)
{
    union schema_item scratch;
    size_t count = schema_count(trace, id);
    struct table *table = &writer->of[id];
    size_t item_bytes = schema_tables[id].item_bytes;
    writer->failed |= !ARRAY_RESERVE(table->written, count * item_bytes);
    if (count < table->count) {
        char sql[80];
        execute(writer, sqlite3_snprintf(sizeof sql, sql, "DELETE FROM %s WHERE id >= %lld",
                                         schema_tables[id].name, (long long)count));
        table->count = count;
    }
    for (size_t row = 0; row < count && !writer->failed; row++) {
        const void *item = schema_row(trace, id, (uint32_t)row, &scratch);
        char *written = table->written.items + row * item_bytes;
        if (row < table->count && memcmp(item, written, item_bytes) == 0)
            continue;
        put(writer, id, row, item);
        memcpy(written, item, item_bytes);
    }
}

static void put_added(struct table_writer *writer, const struct trace *trace,
                      enum schema_table_id id)
{
    union schema_item scratch;
    for (size_t row = writer->of[id].count, count = schema_count(trace, id); row < count; row++)
        put(writer, id, row, schema_row(trace, id, (uint32_t)row, &scratch));
}

void table_writer_update(struct table_writer *writer, const struct trace *trace)
{
    for (; writer->texts < trace_text_count(trace); writer->texts++) {
        sqlite3_bind_int64(writer->put_text, 1, writer->texts);
        sqlite3_bind_text(writer->put_text, 2, trace_text(trace, writer->texts), -1, SQLITE_STATIC);
        run(writer, writer->put_text);
    }
    for (enum schema_table_id id = 0; id < TABLE_COUNT; id++) {
        if (id == TABLE_CAPTURE || id == TABLE_BATCH)
            continue;
        if (schema_tables[id].traits & TABLE_ONLY_GROWS)
            put_added(writer, trace, id);
        else
            put_changed(writer, trace, id);
    }
}

uint32_t table_writer_add_label(struct table_writer *writer, const struct label *label)
{
    size_t id = writer->of[TABLE_LABEL].count;
    put(writer, TABLE_LABEL, id, label);
    return (uint32_t)id;
}

static void insert_staged(struct table_writer *writer)
{
    bool full = writer->staged_count == COUNT_OF(writer->staged);
    sqlite3_stmt *statement = full ? writer->put_slices : writer->put_slice;
    int parameters = sqlite3_bind_parameter_count(statement);
    for (size_t at = 0; at < writer->staged_count;) {
        for (int parameter = 1; parameter <= parameters; parameter++)
            sqlite3_bind_int64(statement, parameter, writer->staged[at++]);
        run(writer, statement);
    }
    writer->staged_count = 0;
}

void table_writer_add_slice(struct table_writer *writer, uint32_t lane, struct slice slice)
{
    struct schema_batch *batch = &writer->batch;
    if (batch->last++ == 0)
        writer->base_ns = slice.start_ns;
    batch->times.from_ns = min_ns(batch->times.from_ns, slice.start_ns);
    batch->times.to_ns = max_ns(batch->times.to_ns, slice.end_ns);
    const int64_t row[SCHEMA_SLICE_FIELDS] = {lane, slice.start_ns - writer->base_ns,
                                              slice.end_ns - slice.start_ns, slice.label,
                                              slice.arg};
    memcpy(writer->staged + writer->staged_count, row, sizeof row);
    writer->staged_count += SCHEMA_SLICE_FIELDS;
    if (writer->staged_count == COUNT_OF(writer->staged))
        insert_staged(writer);
    if (batch->last - batch->first + 1 == SLICES_A_BATCH)
        table_writer_end_batch(writer);
}

void table_writer_end_batch(struct table_writer *writer)
{
    if (writer->batch.last < writer->batch.first)
        return;
    insert_staged(writer);
    put(writer, TABLE_BATCH, writer->of[TABLE_BATCH].count, &writer->batch);
    writer->batch = batch_after(writer->batch.last);
}

bool table_writer_commit(struct table_writer *writer, struct schema_capture capture)
{
    table_writer_end_batch(writer);
    capture.base_ns = writer->base_ns;
    put(writer, TABLE_CAPTURE, 0, &capture);
    execute(writer, "COMMIT; BEGIN");
    return !writer->failed;
}
