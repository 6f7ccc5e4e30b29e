/* The system calls that dstop can cause in a target. tests/system/test_seccomp.py watches real
 * attaches and windows, and fails if this list and what it sees differ. */
#ifndef DSTOP_CAPTURE_ATTACH_SYSCALLS_H
#define DSTOP_CAPTURE_ATTACH_SYSCALLS_H

#include <stddef.h>
#include <stdint.h>

enum needed_by {
    NEEDED_BY_AGENT, /* or by the attach */
    NEEDED_BY_LIBC,  /* in some of its versions, or only now and then */
    NEEDED_BY_CUPTI, /* which tests/gpu checks */
};

struct needed_call {
    uint32_t number;
    enum needed_by by;
    const char *name;
};

extern const struct needed_call needed_calls[];
extern const size_t needed_count;

/* Makes each call in a child of its own. Returns the first that killed the child, or NULL. */
const struct needed_call *needed_try(void);

#endif
