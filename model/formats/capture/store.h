/* Writes capture.db. Whenever the writer is killed, the file alone opens with every append that had
 * returned, marked as cut short. */
#ifndef DSTOP_MODEL_FORMATS_CAPTURE_STORE_H
#define DSTOP_MODEL_FORMATS_CAPTURE_STORE_H

#include "model/base/error.h"
#include "model/trace/trace.h"

struct store;

/* Creates the file with mode 0600, for the user who called sudo. Refuses one that exists unless
 * `replace`; a replaced file is lost only at the first append. "-" is standard output, which is
 * written at store_finish. */
struct store *store_open(const char *path, bool replace, struct error *error);
/* Writes what has changed in the trace, and takes all its pending slices. */
bool store_append(struct store *store, struct trace *trace, struct error *error);
/* Appends once more, and marks the capture as whole. */
bool store_finish(struct store *store, struct trace *trace, struct error *error);
/* Removes a file to which nothing was ever appended. An unfinished one stays, or goes to standard
 * output, as cut short. */
void store_close(struct store *store);

/* Writes the committed and open slices that touch the span as a whole capture, whose time counts
 * from the span's start. */
bool store_save(const struct trace *trace, struct span span, const char *path, bool replace,
                struct error *error);

#endif
