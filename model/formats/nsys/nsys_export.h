/* Has nsys, if it is on the PATH, export a report to SQLite. Nothing else can read a report. */
#ifndef DSTOP_MODEL_FORMATS_NSYS_NSYS_EXPORT_H
#define DSTOP_MODEL_FORMATS_NSYS_NSYS_EXPORT_H

#include "model/base/progress.h"
#include "model/formats/import/reader.h"

/* What reads the result. */
extern const struct reader nsys_reader;

/* Borrows `fd`. Gives a temporary file with no name, or -1. `name` is only for messages. A signal
 * that would end the program takes effect once nsys and its files are gone. One thread only. */
int nsys_export(int fd, const char *name, struct progress progress, struct error *error);

#endif
