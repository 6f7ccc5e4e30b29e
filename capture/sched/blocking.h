/* What a thread has blocked in, and which kind of wait that is. */
#ifndef DSTOP_CAPTURE_SCHED_BLOCKING_H
#define DSTOP_CAPTURE_SCHED_BLOCKING_H

#include <stdbool.h>
#include <stdint.h>

#include "model/trace/kinds.h"

enum blocking_state {
    BLOCKING_UNKNOWN,
    BLOCKING_ASLEEP,
    BLOCKING_UNINTERRUPTIBLE,
    BLOCKING_STOPPED,
    BLOCKING_RUNNABLE, /* these two only from blocking_read */
    BLOCKING_GONE,
};

/* What a call's `argument` is. */
enum blocking_argument {
    BLOCKING_NOTHING,
    BLOCKING_FUTEX,
    BLOCKING_DESCRIPTOR,
    BLOCKING_COUNT, /* of descriptors */
};

struct blocking {
    uint64_t argument;
    uint16_t call; /* 0 where it is not known, or is none of those that wait */
    uint8_t state; /* enum blocking_state */
    bool has_argument;
};

/* These give a `call`: of a system call's number, and of a kernel function that serves one. */
uint16_t blocking_call_of_number(int64_t number);
uint16_t blocking_call_of_function(const char *function);
/* `arguments` are the call's first two, or NULL. */
struct blocking blocking_make(enum blocking_state state, uint16_t call, const uint64_t *arguments);
/* Looks at the thread in /proc. */
struct blocking blocking_read(int32_t pid, int32_t tid);

/* Never the GIL or the GPU: only the caller knows which futexes and descriptors are theirs. */
enum slice_kind blocking_kind(struct blocking blocking);
enum blocking_argument blocking_argument_of(struct blocking blocking);
/* "" where the call is not known. */
const char *blocking_name(struct blocking blocking);

#endif
