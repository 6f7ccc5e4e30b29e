/* Builds a trace from the rows of a capture's tables, and checks every reference on the way. Each
 * addition gives false for a row that cannot be right. */
#ifndef DSTOP_MODEL_LOAD_CATALOG_H
#define DSTOP_MODEL_LOAD_CATALOG_H

#include "model/load/intake.h"
#include "model/store/schema.h"

/* Starts as zeros, but for the intake. */
struct catalog {
    struct intake *intake;
    struct schema_capture capture;
    ARRAY(struct schema_batch) batches;
    /* The trace's ids by the file's; NO_ID for a kind that a later dstop added. */
    ARRAY(uint32_t) texts, lanes, labels;
    uint32_t counts[TABLE_COUNT];
    uint64_t newer; /* slices of such kinds */
};

bool catalog_add_text(struct catalog *catalog, const char *text);
/* The next row of a table: its fields in order, with SCHEMA_NONE for NULL. */
bool catalog_add_row(struct catalog *catalog, enum schema_table_id id, const int64_t *values);
/* Lane, start, length, label and arg. */
bool catalog_add_slice(struct catalog *catalog, const int64_t *values);
/* Adds a note about what was left out. */
void catalog_finish(struct catalog *catalog);
void catalog_release(struct catalog *catalog);

#endif
