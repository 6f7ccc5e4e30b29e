/* Builds a trace from the rows of a capture's tables, and checks every reference on the way. Each
 * addition gives false for a row that cannot be right. */
#ifndef DSTOP_MODEL_FORMATS_CAPTURE_CATALOG_H
#define DSTOP_MODEL_FORMATS_CAPTURE_CATALOG_H

#include "model/formats/capture/schema.h"
#include "model/formats/import/ingest.h"

/* A lane or label of the file. A slice's two must be of one family. */
struct catalog_entry {
    uint32_t id; /* in the trace; NO_ID for a kind that a later dstop added */
    uint32_t family;
};

/* A frame or an argument of the file. */
struct catalog_link {
    uint32_t link;   /* in the trace; NO_ID where the chain is too long */
    uint32_t length; /* of the chain that it begins */
};

typedef ARRAY(struct catalog_link) catalog_links;

/* Starts as zeros, but for the ingest. */
struct catalog {
    struct ingest *ingest;
    uint64_t size_bytes; /* of a database, which holds fewer slices than that */
    struct schema_capture capture;
    ARRAY(struct schema_batch) batches;
    ARRAY(uint32_t) texts; /* the trace's ids by the file's */
    catalog_links frames, arguments;
    ARRAY(struct catalog_entry) lanes, labels;
    uint32_t counts[TABLE_COUNT];
    uint32_t too_long; /* chains that labels lost */
    uint64_t newer;    /* slices of kinds that a later dstop added */
};

bool catalog_add_text(struct catalog *catalog, const char *text);
/* The next row of a table: its fields in order, with SCHEMA_NONE for NULL. */
bool catalog_add_row(struct catalog *catalog, enum schema_table_id id, const int64_t *values);
/* Each has a lane, start, length, label and arg. Returns how many could be right. */
size_t catalog_add_slices(struct catalog *catalog, const int64_t *values, size_t count);
/* Adds a note about what was left out. */
void catalog_finish(struct catalog *catalog);
void catalog_release(struct catalog *catalog);

#endif
