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

struct tables {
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
static sqlite3_stmt *prepare(struct tables *tables, char *sql)
{
    sqlite3_stmt *statement = NULL;
    tables->failed |=
        !sql || sqlite3_prepare_v2(tables->database, sql, -1, &statement, NULL) != SQLITE_OK;
    sqlite3_free(sql);
    return statement;
}

static sqlite3_stmt *prepare_slices(struct tables *tables, size_t count)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "INSERT INTO raw_slice (lane, start, length, label, arg) VALUES ");
    for (size_t i = 0; i < count; i++)
        sqlite3_str_appendf(sql, "%s(?,?,?,?,?)", i ? "," : "");
    return prepare(tables, sqlite3_str_finish(sql));
}

static void run(struct tables *tables, sqlite3_stmt *statement)
{
    tables->failed = tables->failed || sqlite3_step(statement) != SQLITE_DONE;
    sqlite3_reset(statement);
}

static void execute(struct tables *tables, const char *sql)
{
    tables->failed =
        tables->failed || sqlite3_exec(tables->database, sql, NULL, NULL, NULL) != SQLITE_OK;
}

static struct schema_batch batch_after(int64_t last)
{
    return (struct schema_batch){last + 1, last, {TIME_MAX, TIME_MIN}};
}

struct tables *tables_open(sqlite3 *database)
{
    struct tables *tables = calloc(1, sizeof *tables);
    if (!tables)
        return NULL;
    tables->database = database;
    tables->batch = batch_after(0);
    execute(tables, "PRAGMA page_size = 4096; PRAGMA auto_vacuum = NONE; PRAGMA journal_mode = OFF;"
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = OFF; BEGIN");
    tables->failed |= !schema_create(database);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        tables->of[i].put =
            prepare(tables, sqlite3_mprintf("REPLACE INTO %s VALUES (?, %s)", schema_tables[i].name,
                                            schema_columns(&schema_tables[i], true).text));
    tables->put_text = prepare(tables, sqlite3_mprintf("INSERT INTO raw_text VALUES (?, ?)"));
    tables->put_slice = prepare_slices(tables, 1);
    tables->put_slices = prepare_slices(tables, SLICES_AN_INSERT);
    if (!tables->failed)
        return tables;
    tables_close(tables);
    return NULL;
}

void tables_close(struct tables *tables)
{
    if (!tables)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        sqlite3_finalize(tables->of[i].put);
        free(tables->of[i].written.items);
    }
    sqlite3_finalize(tables->put_text);
    sqlite3_finalize(tables->put_slice);
    sqlite3_finalize(tables->put_slices);
    free(tables);
}

static void put(struct tables *tables, enum schema_table_id id, size_t row, const void *item)
{
    struct table *table = &tables->of[id];
    sqlite3_bind_int64(table->put, 1, (int64_t)row);
    schema_bind(&schema_tables[id], item, table->put);
    run(tables, table->put);
    if (row == table->count)
        table->count++;
}

static void put_changed(struct tables *tables, enum schema_table_id id, const void *items,
                        size_t count)
{
    struct table *table = &tables->of[id];
    size_t item_bytes = schema_tables[id].item_bytes;
    tables->failed |= !ARRAY_RESERVE(table->written, count * item_bytes);
    if (count < table->count) {
        char sql[80];
        execute(tables, sqlite3_snprintf(sizeof sql, sql, "DELETE FROM %s WHERE id >= %lld",
                                         schema_tables[id].name, (long long)count));
        table->count = count;
    }
    for (size_t row = 0; row < count && !tables->failed; row++) {
        const char *item = (const char *)items + row * item_bytes;
        char *written = table->written.items + row * item_bytes;
        if (row < table->count && memcmp(item, written, item_bytes) == 0)
            continue;
        put(tables, id, row, item);
        memcpy(written, item, item_bytes);
    }
}

void tables_update(struct tables *tables, const struct trace *trace)
{
    for (; tables->texts < trace_text_count(trace); tables->texts++) {
        sqlite3_bind_int64(tables->put_text, 1, tables->texts);
        sqlite3_bind_text(tables->put_text, 2, trace_text(trace, tables->texts), -1, SQLITE_STATIC);
        run(tables, tables->put_text);
    }
    for (size_t id = tables->of[TABLE_LABEL].count; id < trace_label_count(trace); id++)
        put(tables, TABLE_LABEL, id, trace_label(trace, (uint32_t)id));
    for (size_t id = tables->of[TABLE_LANE].count; id < trace->lanes.count; id++)
        put(tables, TABLE_LANE, id, &trace->lanes.items[id]);
    put_changed(tables, TABLE_PROCESS, trace->processes.items, trace->processes.count);
    put_changed(tables, TABLE_THREAD, trace->threads.items, trace->threads.count);
    put_changed(tables, TABLE_GPU, trace->gpus.items, trace->gpus.count);
    put_changed(tables, TABLE_STREAM, trace->streams.items, trace->streams.count);
    put_changed(tables, TABLE_METER, trace->meters.items, trace->meters.count);
    put_changed(tables, TABLE_LOSS, trace->losses.items, trace->losses.count);
    put_changed(tables, TABLE_NOTE, trace->notes.items, trace->notes.count);
}

uint32_t tables_add_label(struct tables *tables, const struct label *label)
{
    size_t id = tables->of[TABLE_LABEL].count;
    put(tables, TABLE_LABEL, id, label);
    return (uint32_t)id;
}

static void insert_staged(struct tables *tables)
{
    bool full = tables->staged_count == COUNT_OF(tables->staged);
    sqlite3_stmt *statement = full ? tables->put_slices : tables->put_slice;
    int parameters = sqlite3_bind_parameter_count(statement);
    for (size_t at = 0; at < tables->staged_count;) {
        for (int parameter = 1; parameter <= parameters; parameter++)
            sqlite3_bind_int64(statement, parameter, tables->staged[at++]);
        run(tables, statement);
    }
    tables->staged_count = 0;
}

void tables_add_slice(struct tables *tables, uint32_t lane, struct slice slice)
{
    struct schema_batch *batch = &tables->batch;
    if (batch->last++ == 0)
        tables->base_ns = slice.start_ns;
    batch->times.from_ns = min_ns(batch->times.from_ns, slice.start_ns);
    batch->times.to_ns = max_ns(batch->times.to_ns, slice.end_ns);
    const int64_t row[SCHEMA_SLICE_FIELDS] = {lane, slice.start_ns - tables->base_ns,
                                              slice.end_ns - slice.start_ns, slice.label,
                                              slice.arg};
    memcpy(tables->staged + tables->staged_count, row, sizeof row);
    tables->staged_count += SCHEMA_SLICE_FIELDS;
    if (tables->staged_count == COUNT_OF(tables->staged))
        insert_staged(tables);
    if (batch->last - batch->first + 1 == SLICES_A_BATCH)
        tables_end_batch(tables);
}

void tables_end_batch(struct tables *tables)
{
    if (tables->batch.last < tables->batch.first)
        return;
    insert_staged(tables);
    put(tables, TABLE_BATCH, tables->of[TABLE_BATCH].count, &tables->batch);
    tables->batch = batch_after(tables->batch.last);
}

bool tables_commit(struct tables *tables, struct schema_capture capture)
{
    tables_end_batch(tables);
    capture.base_ns = tables->base_ns;
    put(tables, TABLE_CAPTURE, 0, &capture);
    execute(tables, "COMMIT; BEGIN");
    return !tables->failed;
}
