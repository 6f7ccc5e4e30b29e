/* Writes the rows of a capture. After the first failure, everything else does nothing. */
#ifndef DSTOP_MODEL_FORMATS_CAPTURE_TABLE_WRITER_H
#define DSTOP_MODEL_FORMATS_CAPTURE_TABLE_WRITER_H

#include "model/formats/capture/schema.h"

struct tables;

/* Makes the schema in an empty database, and leaves a transaction open. */
struct tables *tables_open(sqlite3 *database);
void tables_close(struct tables *tables);

/* Writes the trace's texts, labels and entities that are new or have changed. */
void tables_update(struct tables *tables, const struct trace *trace);
/* A label that the trace does not have. Returns its id. No tables_update may follow. */
uint32_t tables_add_label(struct tables *tables, const struct label *label);
void tables_add_slice(struct tables *tables, uint32_t lane, struct slice slice);
/* Slices that are added between two calls are loaded together, so they should be close in time. */
void tables_end_batch(struct tables *tables);
/* Writes the capture's own row, commits, and opens the next transaction. False if anything has
 * failed. */
bool tables_commit(struct tables *tables, struct schema_capture capture);

#endif
