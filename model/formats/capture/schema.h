/* Capture format 1, as one description that both the writer and the reader follow. A later dstop
 * may add tables, columns, views and enum values under this number; anything else needs a new one.
 */
#ifndef DSTOP_MODEL_FORMATS_CAPTURE_SCHEMA_H
#define DSTOP_MODEL_FORMATS_CAPTURE_SCHEMA_H

#include <sqlite3.h>

#include "model/trace/trace.h"

enum {
    SCHEMA_APPLICATION = 0x64737470, /* "dstp" */
    SCHEMA_FORMAT = 1,
    SCHEMA_MAX_FIELDS = 24,
    SCHEMA_SLICE_FIELDS = 5,
    SCHEMA_NONE = -1 /* stands for NULL */
};

#define SCHEMA_SLICE_TABLE                                                                         \
    "CREATE TABLE raw_slice (id INTEGER PRIMARY KEY, lane INTEGER, start INTEGER, "                \
    "length INTEGER, label INTEGER, arg INTEGER)"

/* In the order in which they are read: each refers only to earlier ones, and all to raw_text. */
enum schema_table_id {
    TABLE_CAPTURE,
    TABLE_PROCESS,
    TABLE_THREAD,
    TABLE_GPU,
    TABLE_STREAM,
    TABLE_METER,
    TABLE_LANE,
    TABLE_LABEL,
    TABLE_LOSS,
    TABLE_NOTE,
    TABLE_BATCH,
    TABLE_COUNT
};

struct schema_capture {
    struct span window;
    int64_t zero_ns, zero_unix_ns;
    int64_t base_ns; /* slices' starts are stored counted from this, to keep them short */
    enum trace_origin origin;
    uint32_t finished;
};

/* A run of slices, by id, with their earliest start and latest end. */
struct schema_batch {
    int64_t first, last;
    struct span times;
};

enum field_type {
    FIELD_SIGNED,
    FIELD_UNSIGNED,
    FIELD_TIME,
    FIELD_TEXT,
    FIELD_ENUM,     /* below `bound`; a later value reads as 0 */
    FIELD_ROW,      /* of the table `bound` */
    FIELD_ROW_MAYBE /* the same, with NULL for NO_ID */
};

struct schema_field {
    const char *name;
    size_t offset, size_bytes;
    enum field_type type;
    uint32_t bound;
};

/* Each has an `id` that counts from 0, and then its fields. */
struct schema_table {
    const char *name;
    size_t item_bytes;
    const struct schema_field *fields;
    size_t field_count;
};

struct schema_sql {
    char text[1024];
};

extern const struct schema_table schema_tables[TABLE_COUNT];

/* The row of a whole capture of this part of a trace. Its time counts from its own start. */
struct schema_capture schema_capture_of(const struct trace *trace, struct span span);
/* Makes every table and view in an empty database. */
bool schema_create(sqlite3 *database);
/* The fields' names, or else a `?` for each, separated by commas. */
struct schema_sql schema_columns(const struct schema_table *table, bool placeholders);
/* Binds the fields to the parameters from 2 on. */
void schema_bind(const struct schema_table *table, const void *item, sqlite3_stmt *statement);
int64_t schema_get(const struct schema_field *field, const void *item);
void schema_set(const struct schema_field *field, void *item, int64_t value);

#endif
