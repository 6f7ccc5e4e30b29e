/* Turns what the user named into a file that a reader takes: it saves a pipe, finds the trace in an
 * archive, unpacks a database, and has nsys export a report. */
#ifndef DSTOP_MODEL_FORMATS_STAGING_H
#define DSTOP_MODEL_FORMATS_STAGING_H

#include "model/base/progress.h"
#include "model/formats/import/reader.h"

struct staging {
    const struct reader *reader;
    struct reader_file file;
};

/* What messages call the file. "-" is standard input. */
const char *staging_name(const char *path);
/* May block for long. Close it either way. */
bool staging_open(struct staging *staging, const char *path, struct progress progress,
                  struct error *error);
void staging_close(struct staging *staging);

#endif
