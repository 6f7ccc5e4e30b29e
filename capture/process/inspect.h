/* One look at a process from outside: whether it has anything to give, and which agent it holds.
 * For one thread only. */
#ifndef DSTOP_CAPTURE_PROCESS_INSPECT_H
#define DSTOP_CAPTURE_PROCESS_INSPECT_H

#include <limits.h>

#include "capture/process/features.h"

struct inspection {
    unsigned features; /* enum feature, with NVTX found in any of its files */
    /* The folder of a preloaded agent, as the process names it; otherwise empty. */
    char agent_folder[PATH_MAX];
    struct mailbox_place {
        uint64_t address; /* of what has a mailbox's size; 0 if nothing has */
        int segment;      /* its System V id, or -1 */
    } mailbox;
    bool deaf_python; /* has a version of Python's nvtx package that a late attach cannot hear */
};

/* False, with errno set, if its mappings may not be read, or it has none because it is ending. */
bool inspect_process(int32_t pid, struct inspection *inspection);
/* The features of a file that the process has mapped under this name. It may have gone since. */
unsigned inspect_file(int32_t pid, const char *path);

#endif
