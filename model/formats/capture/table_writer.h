/* Writes the rows of a capture. After the first failure, everything else does nothing. */
#ifndef DSTOP_MODEL_FORMATS_CAPTURE_TABLE_WRITER_H
#define DSTOP_MODEL_FORMATS_CAPTURE_TABLE_WRITER_H

#include "model/formats/capture/schema.h"

struct table_writer;

/* Makes the schema in an empty database, and leaves a transaction open. */
struct table_writer *table_writer_open(sqlite3 *database);
void table_writer_close(struct table_writer *writer);

/* Writes the trace's texts, labels and entities that are new or have changed. */
void table_writer_update(struct table_writer *writer, const struct trace *trace);
/* A label that the trace does not have. Returns its id. No table_writer_update may follow. */
uint32_t table_writer_add_label(struct table_writer *writer, const struct label *label);
void table_writer_add_slice(struct table_writer *writer, uint32_t lane, struct slice slice);
/* Slices that are added between two calls are loaded together, so they should be close in time. */
void table_writer_end_batch(struct table_writer *writer);
/* Writes the capture's own row, commits, and opens the next transaction. False if anything has
 * failed. */
bool table_writer_commit(struct table_writer *writer, struct schema_capture capture);

#endif
