/* Reads the files in a file: those of a zip or tar archive, or else the file itself. Each comes out
 * unpacked, whether it was gzip, xz, zstd, bzip2 or plain. Nothing is written. */
#ifndef DSTOP_MODEL_IO_UNPACK_H
#define DSTOP_MODEL_IO_UNPACK_H

#include <stddef.h>
#include <stdint.h>

#include "model/base/error.h"
#include "model/base/progress.h"

/* A file may unpack to this much, or to so many times its size if that is more. */
#define UNPACK_LIMIT_BYTES (UINT64_C(3) << 30)
enum {
    UNPACK_LIMIT_RATIO = 50,
    UNPACK_MOST_FILES = 100000
};

/* In rising order of harm. From UNPACK_NO_MEMORY on, nothing more is read. */
enum unpack_state {
    UNPACK_FINE,
    UNPACK_CUT,
    UNPACK_DAMAGED,
    UNPACK_NO_MEMORY,
    UNPACK_TOO_LARGE,
    UNPACK_TOO_MANY,
};

struct unpack_file {
    uint32_t number;     /* from 1, in the order in which they come */
    const char *name;    /* in the innermost archive; NULL outside one. Never use it as a path */
    const char *archive; /* "zip" or "tar" for a file that is right in the outermost; else NULL */
    bool compressed;
};

struct unpack;

/* Borrows `fd`, a regular file, and does not move its offset. NULL when memory runs out. */
struct unpack *unpack_open(int fd, struct progress progress);
void unpack_close(struct unpack *unpack);
/* Goes to the next file that is not empty, which is lent until the next call. NULL at the end. */
const struct unpack_file *unpack_next(struct unpack *unpack);
/* Goes on to the file of this number. If that fails, it reads as empty. */
void unpack_seek(struct unpack *unpack, uint32_t number);
/* Gives fewer bytes than were asked for only at the file's end, or where it failed. */
size_t unpack_read(struct unpack *unpack, void *bytes, size_t size_bytes);
/* After the end of a file that was sought: reads on to the checksums, and says how it fared. */
enum unpack_state unpack_finish(struct unpack *unpack);
/* Reads on for as long as the file looks as if it would pass the limit. */
void unpack_weigh(struct unpack *unpack);
/* How much of the file as it is stored has been read, from 0 to 1. */
double unpack_share(const struct unpack *unpack);

/* The worst that has happened so far. */
enum unpack_state unpack_state(const struct unpack *unpack);
/* Says what that was, for the file at `path`. Returns false. */
bool unpack_refuse(const struct unpack *unpack, const char *path, struct error *error);

#endif
