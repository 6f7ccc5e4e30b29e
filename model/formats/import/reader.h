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
    HEAD_BYTES = 4096
};

/* The start of a file, unpacked if it is gzipped. */
struct file_head {
    unsigned char bytes[HEAD_BYTES + 1]; /* zeros follow what was read */
    size_t count;
    bool database;        /* SQLite's, of its whole length, and not packed */
    uint32_t application; /* that database's application_id */
};

struct reader {
    bool (*accepts)(const struct file_head *head);
    /* `open` sets the trace's window and zero, and steps keep the ingest's whole_ns. */
    bool indexed;
    /* Borrows both arguments. */
    void *(*open)(struct ingest *ingest, int fd, struct error *error);
    bool (*begin_pass)(void *state, struct error *error);
    /* Works for a few milliseconds. */
    enum reader_state (*step)(void *state, struct error *error);
    /* After the last pass, with the trace committed: adds coverage, losses and notes. */
    void (*finish)(void *state);
    void (*close)(void *state);
};

#endif
