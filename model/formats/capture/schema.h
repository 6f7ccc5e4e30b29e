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
    TABLE_COVERAGE,
    TABLE_THREAD,
    TABLE_GPU,
    TABLE_STREAM,
    TABLE_METER,
    TABLE_LANE,
    TABLE_FRAME,
    TABLE_ARGUMENT,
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

struct schema_coverage {
    uint32_t process, source;
    struct span span;
};

/* A run of slices, by id, with their earliest start and latest end. */
struct schema_batch {
    int64_t first, last;
    struct span times;
};

/* A row of any table. */
union schema_item {
    struct schema_capture capture;
    struct process process;
    struct schema_coverage coverage;
    struct thread thread;
    struct gpu gpu;
    struct stream stream;
    struct meter meter;
    struct lane lane;
    struct stack_frame frame;
    struct argument argument;
    struct label label;
    struct loss loss;
    struct note note;
    struct schema_batch batch;
};

enum field_type {
    FIELD_SIGNED,
    FIELD_UNSIGNED,
    FIELD_TIME,
    FIELD_TEXT,
    FIELD_ENUM,      /* below `bound`; a later value reads as 0 */
    FIELD_ROW,       /* of the table `bound` */
    FIELD_ROW_MAYBE, /* the same, with NULL for NO_ID */
    FIELD_LINK       /* a row of the table `bound`, plus one; 0 for none */
};

struct schema_field {
    const char *name;
    size_t offset, size_bytes;
    enum field_type type;
    uint32_t bound;
    bool optional; /* an earlier writer left it out, and it then reads as 0 */
};

enum table_trait {
    TABLE_IS_OPTIONAL = 1, /* an earlier writer left it out, and it then reads as empty */
    TABLE_ONLY_GROWS = 2,  /* a row never changes */
};

/* Each has an `id` that counts from 0, and then its fields. */
struct schema_table {
    const char *name;
    size_t item_bytes;
    const struct schema_field *fields;
    size_t field_count;
    unsigned traits;
};

extern const struct schema_table schema_tables[TABLE_COUNT];

/* The row of a whole capture of this part of a trace. Its time counts from its own start. */
struct schema_capture schema_capture_of(const struct trace *trace, struct span span);
/* Makes every table and view in an empty database. */
bool schema_create(sqlite3 *database);
/* How many rows the trace gives a table. Those of TABLE_CAPTURE and TABLE_BATCH are the writer's.
 */
size_t schema_count(const struct trace *trace, enum schema_table_id id);
/* Returns `scratch`, or a row that the trace lends. */
const void *schema_row(const struct trace *trace, enum schema_table_id id, uint32_t row,
                       union schema_item *scratch);
/* Binds the fields to the parameters from 2 on. */
void schema_bind(const struct schema_table *table, const void *item, sqlite3_stmt *statement);
int64_t schema_get(const struct schema_field *field, const void *item);
void schema_set(const struct schema_field *field, void *item, int64_t value);

#endif
