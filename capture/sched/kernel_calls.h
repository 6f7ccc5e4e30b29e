/* Tells from a kernel call chain which system call a thread is in. x86-64 needs this, because the
 * registers that perf gives there no longer hold the call's number. */
#ifndef DSTOP_CAPTURE_SCHED_KERNEL_CALLS_H
#define DSTOP_CAPTURE_SCHED_KERNEL_CALLS_H

#include <stdatomic.h>
#include <stdint.h>

#include "model/base/array.h"

struct kernel_function {
    uint64_t from, to;
    uint16_t call;
};

/* Starts as all zeros; free(functions.items) ends it. */
struct kernel_calls {
    ARRAY(struct kernel_function) functions; /* in order */
    atomic_bool loaded;
};

/* Reads the kernel's symbols, which takes some tens of milliseconds. Another thread may use the
 * two below meanwhile. */
void kernel_calls_load(struct kernel_calls *calls);
bool kernel_calls_known(const struct kernel_calls *calls);
/* The `call` of blocking.h, or 0. The chain starts with its innermost address. */
uint16_t kernel_calls_find(const struct kernel_calls *calls, const uint64_t *chain, size_t count);

#endif
