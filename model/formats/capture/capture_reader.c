/* Reads a capture's slices batch by batch, earliest start first, so that the trace is whole up to
 * the start of the next batch. Slices that cannot be read become a loss. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "model/formats/capture/btree.h"
#include "model/formats/capture/catalog.h"
#include "model/formats/capture/vfs.h"
#include "model/formats/import/reader.h"

enum {
    /* Few enough to be laid into rows while they are still in the processor's cache. */
    SLICES_A_STEP = 1 << 11,
    COLUMNS_BYTES = 1024
};

struct capture {
    struct ingest *ingest;
    struct vfs *vfs;
    struct catalog catalog;
    sqlite3_stmt *query;
    size_t batch;
    int64_t offset;        /* into that batch */
    int64_t taken;         /* by the latest query */
    double wanted, passed; /* slices, in this pass */
    uint64_t unread;       /* slices */
    struct btree btree;
    int64_t values[SLICES_A_STEP * SCHEMA_SLICE_FIELDS];
};

/* As an aggregate function, this gets rows much faster than stepping through them does. */
static void take_slice(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct capture *capture = sqlite3_user_data(context);
    int64_t row[SCHEMA_SLICE_FIELDS];
    for (int i = 0; i < count; i++)
        row[i] = sqlite3_value_int64(values[i]);
    capture->taken += (int64_t)catalog_add_slices(&capture->catalog, row, 1);
}

static void took_slices(sqlite3_context *context)
{
    sqlite3_result_null(context);
}

static int compare_batches(const void *left, const void *right)
{
    const struct schema_batch *a = left, *b = right;
    if (a->times.from_ns != b->times.from_ns)
        return a->times.from_ns < b->times.from_ns ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static sqlite3_stmt *select_all(const struct capture *capture, const char *columns,
                                const char *table)
{
    char sql[COLUMNS_BYTES + 64];
    sqlite3_snprintf(sizeof sql, sql, "SELECT id, %s FROM %s", columns, table);
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(vfs_database(capture->vfs), sql, -1, &query, NULL);
    return query;
}

static bool exists(const struct capture *capture, const char *column, const char *table)
{
    sqlite3_stmt *query = select_all(capture, column, table);
    bool found = query != NULL;
    sqlite3_finalize(query);
    return found;
}

static bool read_texts(struct capture *capture)
{
    struct catalog *catalog = &capture->catalog;
    sqlite3_stmt *query = select_all(capture, "value", "raw_text");
    int result = SQLITE_ERROR;
    while (query && (result = sqlite3_step(query)) == SQLITE_ROW &&
           sqlite3_column_int64(query, 0) == (int64_t)catalog->texts.count &&
           catalog_add_text(catalog, (const char *)sqlite3_column_text(query, 1)))
        continue;
    sqlite3_finalize(query);
    return result == SQLITE_DONE;
}

static bool read_row(struct catalog *catalog, enum schema_table_id id, sqlite3_stmt *row)
{
    int64_t values[SCHEMA_MAX_FIELDS];
    for (int i = 1; i < sqlite3_column_count(row); i++)
        values[i - 1] =
            sqlite3_column_type(row, i) == SQLITE_NULL ? SCHEMA_NONE : sqlite3_column_int64(row, i);
    return sqlite3_column_int64(row, 0) == catalog->counts[id] &&
           catalog_add_row(catalog, id, values);
}

static bool read_table(struct capture *capture, enum schema_table_id id)
{
    const struct schema_table *table = &schema_tables[id];
    if ((table->traits & TABLE_IS_OPTIONAL) && !exists(capture, "0", table->name))
        return true;
    char columns[COLUMNS_BYTES], *end = columns;
    for (size_t i = 0; i < table->field_count; i++) {
        const struct schema_field *field = &table->fields[i];
        bool absent = field->optional && !exists(capture, field->name, table->name);
        end = stpcpy(stpcpy(end, i ? ", " : ""), absent ? "0" : field->name);
    }
    sqlite3_stmt *query = select_all(capture, columns, table->name);
    int result = SQLITE_ERROR;
    while (query && (result = sqlite3_step(query)) == SQLITE_ROW &&
           read_row(&capture->catalog, id, query))
        continue;
    sqlite3_finalize(query);
    return result == SQLITE_DONE && capture->ingest->framed;
}

static int64_t read_format(sqlite3 *database)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(database, "PRAGMA user_version", -1, &query, NULL);
    int64_t format = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return format;
}

static bool damaged(const struct ingest *ingest, const char *part, struct error *error)
{
    return ingest_fits(ingest, 0, error) &&
           error_set(error, "%s is damaged: its %s cannot be read. Copy or record it again",
                     ingest->path, part);
}

static bool read_tables(struct capture *capture, struct error *error)
{
    const struct ingest *ingest = capture->ingest;
    int64_t format = read_format(vfs_database(capture->vfs));
    if (format > SCHEMA_FORMAT)
        return error_set(error,
                         "%s is in capture format %" PRId64 ", and dstop " DSTOP_VERSION
                         " reads up to format %d. Open it with a newer dstop",
                         ingest->path, format, SCHEMA_FORMAT);
    if (format != SCHEMA_FORMAT)
        return damaged(ingest, "header", error);
    if (!read_texts(capture))
        return damaged(ingest, "raw_text", error);
    for (enum schema_table_id id = 0; id < TABLE_COUNT; id++) {
        if (read_table(capture, id))
            continue;
        /* Nothing refers to these two, so the rest is still worth having. */
        if (id != TABLE_LOSS && id != TABLE_NOTE)
            return damaged(ingest, schema_tables[id].name, error);
        trace_add_note(ingest->trace, NOTE_INCOMPLETE, "damaged", NO_ID,
                       "the file is damaged: part of its %s cannot be read. Copy it again",
                       schema_tables[id].name);
    }
    return true;
}

static void describe(struct capture *capture)
{
    struct catalog *catalog = &capture->catalog;
    if (catalog->batches.count) {
        qsort(catalog->batches.items, catalog->batches.count, sizeof *catalog->batches.items,
              compare_batches);
        capture->ingest->extent.from_ns = catalog->batches.items[0].times.from_ns;
    }
    if (!catalog->capture.finished)
        trace_add_note(capture->ingest->trace, NOTE_INCOMPLETE, "cut-short", NO_ID,
                       "the recording was cut short: dstop was still running, was killed or ran "
                       "out of disk space. Its last moments, and ranges that were open then, are "
                       "missing");
}

static void close_capture(void *state)
{
    struct capture *capture = state;
    sqlite3_finalize(capture->query);
    vfs_close(capture->vfs);
    catalog_release(&capture->catalog);
    free(capture);
}

static bool prepare(struct capture *capture, struct error *error)
{
    sqlite3 *database = vfs_database(capture->vfs);
    if (sqlite3_create_function(database, "take", SCHEMA_SLICE_FIELDS,
                                SQLITE_UTF8 | SQLITE_DIRECTONLY, capture, NULL, take_slice,
                                took_slices) == SQLITE_OK &&
        sqlite3_prepare_v2(database,
                           "SELECT take(lane, start, length, label, arg) FROM raw_slice "
                           "WHERE rowid BETWEEN ? AND ?",
                           -1, &capture->query, NULL) == SQLITE_OK)
        return true;
    return error_set(error, "%s is damaged: %s. Copy or record it again", capture->ingest->path,
                     vfs_failure(capture->vfs));
}

static void *open_capture(struct ingest *ingest, struct reader_file file, struct error *error)
{
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture || !(capture->vfs = vfs_open(file.fd, file.log_fd, false))) {
        free(capture);
        error_set(error, "out of memory");
        return NULL;
    }
    capture->ingest = capture->catalog.ingest = ingest;
    capture->catalog.size_bytes = vfs_size_bytes(capture->vfs);
    if (!read_tables(capture, error) || !prepare(capture, error)) {
        close_capture(capture);
        return NULL;
    }
    capture->btree = btree_find(capture->vfs);
    describe(capture);
    return capture;
}

static int64_t batch_count(const struct schema_batch *batch)
{
    return batch->last - batch->first + 1;
}

static bool begin_pass(void *state, struct error *error)
{
    struct capture *capture = state;
    const struct ingest *ingest = capture->ingest;
    uint64_t certain = 0;
    capture->batch = 0;
    capture->wanted = capture->passed = 0;
    for (size_t i = 0; i < capture->catalog.batches.count; i++) {
        const struct schema_batch *batch = &capture->catalog.batches.items[i];
        if (ingest_wants(ingest, batch->times))
            capture->wanted += (double)batch_count(batch);
        if (ingest->wants_span && batch->times.from_ns >= ingest->span.from_ns &&
            batch->times.to_ns <= ingest->span.to_ns)
            certain += (uint64_t)batch_count(batch);
    }
    return ingest_fits(ingest, certain, error);
}

/* Whose slices they were is unknown, so every process has lost some. */
static void lose(struct capture *capture, struct span times, uint64_t count)
{
    struct trace *trace = capture->ingest->trace;
    capture->unread += count;
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        uint64_t share = count / (trace->processes.count - process);
        count -= share;
        trace_add_loss(trace, (struct loss){process, NO_ID, ALL_SOURCES, times, share ? share : 1});
    }
}

static void take_slices(struct capture *capture, int64_t first, int64_t count)
{
    capture->taken = 0;
    if (btree_read(&capture->btree, first, (size_t)count, capture->values)) {
        capture->taken =
            (int64_t)catalog_add_slices(&capture->catalog, capture->values, (size_t)count);
        return;
    }
    sqlite3_bind_int64(capture->query, 1, first);
    sqlite3_bind_int64(capture->query, 2, first + count - 1);
    sqlite3_step(capture->query);
    sqlite3_reset(capture->query);
}

static enum reader_state step(void *state, struct error *error)
{
    (void)error;
    struct capture *capture = state;
    struct ingest *ingest = capture->ingest;
    const struct schema_batch *batches = capture->catalog.batches.items;
    size_t count = capture->catalog.batches.count;
    while (capture->batch < count && !ingest_wants(ingest, batches[capture->batch].times))
        capture->batch++;
    if (capture->batch == count)
        return READER_END;
    const struct schema_batch *batch = &batches[capture->batch];
    int64_t slices = min_ns(batch_count(batch) - capture->offset, SLICES_A_STEP);
    take_slices(capture, batch->first + capture->offset, slices);
    if (capture->taken < slices && ingest->wants_span)
        lose(capture, batch->times, (uint64_t)(slices - capture->taken));
    ingest->uncommitted += (uint64_t)slices;
    capture->offset += slices;
    if (capture->offset == batch_count(batch)) {
        capture->offset = 0;
        capture->batch++;
    }
    capture->passed += (double)slices;
    ingest->progress = capture->passed / capture->wanted;
    if (capture->batch < count)
        ingest->whole_ns = batches[capture->batch].times.from_ns;
    return READER_MORE;
}

static void finish(void *state)
{
    struct capture *capture = state;
    struct trace *trace = capture->ingest->trace;
    if (capture->unread)
        trace_add_note(trace, NOTE_INCOMPLETE, "damaged", NO_ID,
                       "the file is damaged. Events that cannot be read, counted as lost: %" PRIu64
                       ". Copy it again",
                       capture->unread);
    catalog_finish(&capture->catalog);
}

static bool accepts(const struct file_head *head)
{
    return head->database && head->application == SCHEMA_APPLICATION;
}

const struct reader capture_reader = {
    .accepts = accepts,
    .indexed = true,
    .open = open_capture,
    .begin_pass = begin_pass,
    .step = step,
    .finish = finish,
    .close = close_capture,
};
