/* One thread, borrowed under ptrace. Between any two steps the thread is able to find its own way
 * back, should the tracer die. */
#ifndef DSTOP_CAPTURE_ATTACH_TRACEE_H
#define DSTOP_CAPTURE_ATTACH_TRACEE_H

#include "capture/attach/machine.h"

enum {
    TRACEE_TEXT_BYTES = 256
};

struct tracee {
    const struct layout *layout;
    int32_t tid;
    bool gone, borrowed;
    int signal; /* one that it had just taken when it stopped; it gets it on release */
    int fault;  /* one that a borrowed call raised; it never gets it */
    uint64_t mask;
    uint64_t frame, text; /* on its stack; `text` has room for one string argument */
    struct machine_state state;
};

enum tracee_stop {
    TRACEE_REFUSED, /* see errno; there is nothing to release */
    TRACEE_UNFIT,   /* to be released as it is */
    TRACEE_HELD,
    TRACEE_UNSTOPPED, /* it was not safe to stop, and only the tracer's exit lets it go */
};

enum tracee_stop tracee_stop(struct tracee *tracee, const struct layout *layout, int32_t tid);
/* Where a first stop is slow to come by: lets one that was held outside any wait run for a moment,
 * and stops it again. False if it stays as it is. */
bool tracee_stop_later(struct tracee *tracee, int64_t pause_ns, enum tracee_stop *stop);
/* For one that is held: learns how the kernel means to go on with its wait. False if it is no
 * longer fit. */
bool tracee_reveal(struct tracee *tracee);
/* Before its release: has a timed wait made anew, where restart_syscall would be fatal. */
void tracee_start_wait_over(struct tracee *tracee);
/* Saves all its state, here and in a signal frame on its stack. */
bool tracee_prepare(struct tracee *tracee);
/* Runs a function to its end, however long that takes. False if it faulted or the thread ended. */
bool tracee_call(struct tracee *tracee, uint64_t function,
                 const uint64_t arguments[MACHINE_ARGUMENTS], uint64_t *result);
/* Whether it has been killed, by a signal or by another thread's exit or exec. */
bool tracee_ended(struct tracee *tracee);
/* Puts everything back, and lets it go. */
void tracee_release(struct tracee *tracee);

#endif
