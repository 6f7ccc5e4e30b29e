/* The system calls in which a thread may be borrowed, and what a stop does to each. */
#ifndef DSTOP_CAPTURE_ATTACH_WAIT_CALLS_H
#define DSTOP_CAPTURE_ATTACH_WAIT_CALLS_H

#include <stdbool.h>
#include <stdint.h>

struct wait_call {
    int64_t number; /* -1 when the thread is in none */
    uint64_t arguments[6];
    uint64_t sp; /* from wait_calls_peek */
};

/* From the best to the worst. */
enum wait_kind {
    WAIT_IDLE,    /* an event loop or a sleep; the kernel keeps its deadline, if it has one */
    WAIT_WORK,    /* as safe, but the thread is more likely to be needed soon */
    WAIT_REPEATS, /* has no deadline, but fails with EINTR and must be issued again */
    WAIT_REWINDS, /* must be issued again, and its timeout then starts over */
    WAIT_UNSAFE,  /* may hold a lock of libc's, or be half done */
};

/* What a thread is blocked in, read without stopping it. False if that cannot be read. */
bool wait_calls_peek(int32_t pid, int32_t tid, struct wait_call *call);
enum wait_kind wait_calls_classify(int32_t pid, int32_t tid, const struct wait_call *call);
/* Whether EINTR from this call means that nothing was done, so that it can be issued again. */
bool wait_calls_can_repeat(int64_t number);
/* Whether the kernel may resume this call through restart_syscall. */
bool wait_calls_may_resume(int64_t number);

#endif
