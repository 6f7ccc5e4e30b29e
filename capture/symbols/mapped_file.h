/* Opens the file behind a mapping of a process, wherever it is and whether or not it has a name. */
#ifndef DSTOP_CAPTURE_SYMBOLS_MAPPED_FILE_H
#define DSTOP_CAPTURE_SYMBOLS_MAPPED_FILE_H

#include "capture/symbols/object_file.h"

struct mapped_process {
    int32_t pid;
    int root_fd; /* its root folder, which outlasts it; or -1 */
};

struct mapped_file {
    uint64_t from, to, offset, inode;
    char *path; /* as the process sees it, without " (deleted)" */
    bool deleted;
};

enum mapped_state {
    MAPPED_SAME,
    MAPPED_CHANGED,
    MAPPED_UNSURE, /* only the list of mappings can tell */
};

/* NULL where it cannot be read. */
struct object_file *mapped_file_open(struct mapped_process process, const struct mapped_file *file);
/* Whether the process still maps it there. This takes microseconds. */
enum mapped_state mapped_file_check(struct mapped_process process, const struct mapped_file *file);
/* Reads all of these bytes of a process's memory. */
bool mapped_file_peek(int32_t pid, uint64_t address, void *bytes, size_t size_bytes);

#endif
