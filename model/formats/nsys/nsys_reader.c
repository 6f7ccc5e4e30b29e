/* Reads an Nsight Systems SQLite export. Tables exist only when they have rows, and columns come
 * and go between versions, so each is probed and selected by name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/formats/capture/vfs.h"
#include "model/formats/import/reader.h"
#include "model/formats/nsys/nsys.h"

#define NVPROF_TABLE "StringTable"

enum {
    ROWS_A_STEP = 2048
};

/* Facts come before the events that need them, and names after the events that create their
 * owners, so that bystanders get no lane. What has no end comes after all that has one, and
 * metrics after all that gives the window. */
static const struct nsys_table *const tables[] = {
    &nsys_strings,        &nsys_session,
    &nsys_session_length, &nsys_devices,
    &nsys_streams,        &nsys_null_streams,
    &nsys_contexts,       &nsys_stream_names,
    &nsys_nvtx_names,     &nsys_calls,
    &nsys_kernels,        &nsys_copies,
    &nsys_memsets,        &nsys_graphs,
    &nsys_syncs,          &nsys_event_records,
    &nsys_nvtx,           &nsys_os_calls,
    &nsys_scheduling,     &nsys_nvtx_unended,
    &nsys_gpu_numbers,    &nsys_gpu_metric_names,
    &nsys_gpu_metrics,    &nsys_soc_metric_names,
    &nsys_soc_metrics,    &nsys_generic_events,
    &nsys_diagnostics,    &nsys_thread_names,
    &nsys_processes,      &nsys_gpus,
};

struct nsys_pass {
    struct nsys nsys;
    struct vfs *vfs;
    sqlite3_stmt *queries[COUNT_OF(tables)]; /* NULL for a table that is absent */
    size_t table;
    double rows, rows_read;
    uint32_t missing; /* bits of sources */
};

static sqlite3_stmt *prepare(const struct nsys_pass *reading, const char *what, const char *table,
                             const char *where)
{
    char sql[1024];
    snprintf(sql, sizeof sql, "SELECT %s FROM %s WHERE %s", what, table, where ? where : "1");
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(vfs_database(reading->vfs), sql, -1, &query, NULL);
    return query;
}

/* The first value that the query gives, or -1 if it cannot be made. */
static double probe(const struct nsys_pass *reading, const char *what, const char *table)
{
    sqlite3_stmt *query = prepare(reading, what, table, NULL);
    if (!query)
        return -1;
    double value = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_double(query, 0) : 0;
    sqlite3_finalize(query);
    return value > 0 ? value : 0;
}

static void give_up_on(struct nsys_pass *reading, const struct nsys_table *table, const char *why)
{
    struct trace *trace = reading->nsys.trace;
    char id[80];
    snprintf(id, sizeof id, "unread-%s", table->name);
    reading->missing |= table->sources;
    trace_add_note(trace, table->sources ? NOTE_INCOMPLETE : NOTE_WARNING, id, NO_ID,
                   "the export's table %s could not be read in full: %s. Export it again with: "
                   "nsys export -t sqlite",
                   table->name, why);
}

static sqlite3_stmt *prepare_table(struct nsys_pass *reading, const struct nsys_table *table)
{
    if (probe(reading, "1", table->name) < 0)
        return NULL;
    char list[768], *end = list;
    int index = 0;
    for (const char *at = table->columns; *at; index++) {
        char column[48];
        int length = (int)strcspn(at, " ");
        snprintf(column, sizeof column, "[%.*s]", length, at);
        at += length + (at[length] == ' ');
        bool present = probe(reading, column, table->name) >= 0;
        if (!present && index < table->required) {
            give_up_on(reading, table, vfs_failure(reading->vfs));
            return NULL;
        }
        end = stpcpy(stpcpy(end, index ? "," : ""), present ? column : "NULL");
    }
    if (!table->where)
        reading->rows += probe(reading, "max(rowid)", table->name);
    return prepare(reading, list, table->name, table->where);
}

static void close_export(void *state)
{
    struct nsys_pass *reading = state;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        sqlite3_finalize(reading->queries[i]);
    vfs_close(reading->vfs);
    process_table_close(reading->nsys.table);
    free(reading->nsys.threads.items);
    free(reading->nsys.series.items);
    free(reading);
}

static bool prepare_tables(struct nsys_pass *reading, struct error *error)
{
    const char *path = reading->nsys.ingest->path;
    if (probe(reading, "1", "sqlite_master") < 0)
        return error_set(error, "%s is damaged: %s. Copy or export it again", path,
                         vfs_failure(reading->vfs));
    if (probe(reading, "1", NVPROF_TABLE) >= 0)
        return error_set(error,
                         "%s is an nvprof or Visual Profiler database, which dstop does not read. "
                         "Record the program with dstop record, or with nsys profile",
                         path);
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        reading->queries[i] = prepare_table(reading, tables[i]);
        known |= reading->queries[i] != NULL;
    }
    if (!known)
        return error_set(error,
                         "%s is an SQLite database, but not a dstop capture or an Nsight Systems "
                         "export. Make a capture with: dstop record",
                         path);
    if (!reading->queries[0])
        give_up_on(reading, tables[0], "it is absent, so names are missing");
    return true;
}

static void *open_export(struct ingest *ingest, struct reader_file file, struct error *error)
{
    struct nsys_pass *reading = calloc(1, sizeof *reading);
    error_set(error, "out of memory");
    if (!reading)
        return NULL;
    reading->nsys = (struct nsys){.ingest = ingest,
                                  .trace = ingest->trace,
                                  .table = process_table_open(ingest, false),
                                  .call_hint = NO_ID};
    reading->vfs = vfs_open(file.fd, file.log_fd, false);
    ingest->trace->origin = ORIGIN_NSYS;
    if (reading->vfs && reading->nsys.table && prepare_tables(reading, error)) {
        error->text[0] = '\0';
        return reading;
    }
    close_export(reading);
    return NULL;
}

static bool begin_pass(void *state, struct error *error)
{
    (void)error;
    struct nsys_pass *reading = state;
    reading->table = 0;
    reading->rows_read = 0;
    return true;
}

static enum reader_state step(void *state, struct error *error)
{
    (void)error;
    struct nsys_pass *reading = state;
    if (reading->table == COUNT_OF(tables))
        return READER_END;
    const struct nsys_table *table = tables[reading->table];
    sqlite3_stmt *query = reading->queries[reading->table];
    int result = query ? SQLITE_ROW : SQLITE_DONE;
    for (int i = 0; i < ROWS_A_STEP && query && (result = sqlite3_step(query)) == SQLITE_ROW; i++) {
        table->take(&reading->nsys, query);
        reading->rows_read++;
    }
    reading->nsys.ingest->progress =
        reading->rows_read < reading->rows ? reading->rows_read / reading->rows : 1;
    if (result == SQLITE_ROW)
        return READER_MORE;
    if (result != SQLITE_DONE)
        give_up_on(reading, table, vfs_failure(reading->vfs));
    if (query && table->end)
        table->end(&reading->nsys);
    sqlite3_reset(query);
    reading->table++;
    return READER_MORE;
}

static void finish(void *state)
{
    struct nsys_pass *reading = state;
    struct nsys *nsys = &reading->nsys;
    struct trace *trace = nsys->trace;
    process_table_finish(nsys->table, reading->missing,
                         nsys->tracing_failed
                             ? "the file has no CUDA kernels, because nsys failed to trace CUDA"
                             : PROCESS_TABLE_NO_KERNELS "Record with: nsys profile -t cuda,nvtx");
    for (size_t i = 0; nsys->mps && i < trace->streams.count; i++)
        trace->processes.items[trace->streams.items[i].process].flags |= PROCESS_MPS;
    if (nsys->epoch_ns > 0 && nsys->epoch_ns < TIME_MAX)
        trace->zero_unix_ns = nsys->epoch_ns + trace->zero_ns;
}

static bool accepts(const struct file_head *head)
{
    return head->database;
}

static bool confirms(struct reader_file file)
{
    struct nsys_pass reading = {.vfs = vfs_open(file.fd, file.log_fd, false)};
    bool found = !reading.vfs || probe(&reading, "1", nsys_strings.name) >= 0;
    vfs_close(reading.vfs);
    return found;
}

const struct reader nsys_reader = {
    .accepts = accepts,
    .confirms = confirms,
    .open = open_export,
    .begin_pass = begin_pass,
    .step = step,
    .finish = finish,
    .close = close_export,
};
