/* Finds the traces in a file: itself, or those among the files of an archive. */
#ifndef DSTOP_MODEL_FORMATS_CONTENTS_H
#define DSTOP_MODEL_FORMATS_CONTENTS_H

#include "model/base/progress.h"
#include "model/formats/import/reader.h"

struct content {
    char *name;                  /* in its archive; NULL outside one */
    const char *archive;         /* as struct unpack_file has it */
    uint32_t number;             /* for unpack_seek */
    const struct reader *reader; /* NULL for an Nsight Systems report, and for a log */
    bool database;
    bool plain; /* it is the file itself, as it is stored */
};

struct contents {
    ARRAY(struct content) traces, logs;
};

/* True if there is a trace. If not, the error says what the file is. Release it either way. */
bool contents_find(struct contents *contents, int fd, const char *name, struct progress progress,
                   struct error *error);
void contents_release(struct contents *contents);
/* The write-ahead log that lies beside a database in its archive, or NULL. */
const struct content *contents_log(const struct contents *contents, const struct content *database);
/* Lists the traces in the error, with the command that opens one. Returns false. */
bool contents_refuse(const struct contents *contents, const char *name, const char *path,
                     struct error *error);

#endif
