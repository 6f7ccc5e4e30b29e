/* One kind of file. The loader may go over a file several times, so a reader adds each process,
 * thread and stream only once, and offers the same slices to the ingest on every pass. */
#ifndef DSTOP_MODEL_FORMATS_IMPORT_READER_H
#define DSTOP_MODEL_FORMATS_IMPORT_READER_H

#include "model/formats/import/ingest.h"

enum reader_state {
    READER_FAILED,
    READER_MORE,
    READER_END
};

enum {
    HEAD_BYTES = 1 << 16
};

/* The start of a file, unpacked. */
struct file_head {
    char bytes[HEAD_BYTES + 1]; /* zeros follow what was read */
    size_t count;
    bool database;        /* SQLite's */
    uint32_t application; /* that database's application_id */
};

struct reader_file {
    int fd;
    int log_fd;      /* a database's write-ahead log, or -1 */
    uint32_t number; /* for a reader that unpacks: which of the files in `fd` */
};

struct reader {
    bool (*accepts)(const struct file_head *head);
    /* Among the files of an archive, one that it accepts is taken for a trace only if these agree.
     * Either may be NULL. The second is asked only where there is a choice. */
    bool (*suspects)(const struct file_head *head);
    bool (*confirms)(struct reader_file file);
    /* It reads through model/io/unpack.h. Any other is given an unpacked copy. */
    bool unpacks;
    /* `open` sets the trace's window and zero, and steps keep the ingest's whole_ns. */
    bool indexed;
    /* Borrows both arguments. */
    void *(*open)(struct ingest *ingest, struct reader_file file, struct error *error);
    bool (*begin_pass)(void *state, struct error *error);
    /* Works for a few milliseconds. */
    enum reader_state (*step)(void *state, struct error *error);
    /* After the last pass, with the trace committed: adds coverage, losses and notes. */
    void (*finish)(void *state);
    void (*close)(void *state);
};

#endif
