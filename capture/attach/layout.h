/* Where things are in the target: its threads, its mappings and the functions that attach calls.
 * It is a snapshot. Nothing here uses the allocator. */
#ifndef DSTOP_CAPTURE_ATTACH_LAYOUT_H
#define DSTOP_CAPTURE_ATTACH_LAYOUT_H

#include "capture/process/proc.h"

struct layout_mapping {
    uint64_t from, to;
    uint64_t module; /* where its file starts, or 0 */
    bool code, main_stack;
};

struct layout {
    int32_t pid;
    int memory_fd; /* belongs to one program: after an exec, every access fails */
    proc_ids threads;
    ARRAY(struct layout_mapping) mappings;
    uint64_t main_stack_bytes;   /* how far it may grow */
    uint64_t loader, libc, vdso; /* modules */
    uint64_t loader_debug, loader_state, loader_state_bytes;
    uint64_t syscall, errno_location, dlopen, dlerror; /* dlerror may be 0 */
    uint64_t dlopen_mode;
    uint64_t sigreturn, spill; /* see machine.h */
    int64_t filters;           /* of seccomp, on the thread that has most */
    bool filters_presumed;     /* harmless, should they be unreadable */
};

bool layout_read(const struct layout *layout, uint64_t address, void *bytes, size_t size);
bool layout_write(const struct layout *layout, uint64_t address, const void *bytes, size_t size);
/* False once the program has exited or called exec. */
bool layout_is_current(const struct layout *layout);
const struct layout_mapping *layout_mapping_at(const struct layout *layout, uint64_t address);
/* The address of these bytes in a module's code, or 0. */
uint64_t layout_find_code(const struct layout *layout, uint64_t module, const void *code,
                          size_t size);

#endif
