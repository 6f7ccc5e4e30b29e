/* Reads everything in a capture but its slices, and checks every reference on the way. */
#ifndef DSTOP_MODEL_LOAD_CATALOG_H
#define DSTOP_MODEL_LOAD_CATALOG_H

#include "model/load/intake.h"
#include "model/store/pages.h"
#include "model/store/schema.h"

struct catalog {
    struct schema_capture capture;
    ARRAY(struct schema_batch) batches;
    /* The trace's ids by the file's; NO_ID for a kind that a later dstop added. */
    ARRAY(uint32_t) lanes, labels;
    const char *unread; /* a table that was read only in part, or NULL */
};

/* Adds to the intake's trace. The catalog starts as zeros, and is released whatever the result. */
bool catalog_read(struct catalog *catalog, struct pages *pages, struct intake *intake,
                  struct error *error);
void catalog_release(struct catalog *catalog);

#endif
