/* Asks perf for single samples of one running thread: its registers and the top of its stack. The
 * thread is neither stopped nor signalled, and pays nothing between requests. One thread only. */
#ifndef DSTOP_CAPTURE_NATIVE_NATIVE_RING_H
#define DSTOP_CAPTURE_NATIVE_NATIVE_RING_H

#include "capture/symbols/stack_copy.h"

enum {
    NATIVE_RING_STACK_BYTES = 31 << 10
};

struct native_ring;

/* NULL with errno set; ENOMEM where it would leave too little locked memory for the CPU lanes. */
struct native_ring *native_ring_open(int32_t tid);
/* Takes NULL. */
void native_ring_close(struct native_ring *ring);
/* Whether the rings of all processes together are as many as there should be. */
bool native_ring_are_plenty(void);
/* Whether the CPU lanes could still have rings for some new threads. */
bool native_ring_leave_room(void);

/* The sample is taken once the thread has run for up to a millisecond more. */
void native_ring_request(struct native_ring *ring);
bool native_ring_is_waiting(const struct native_ring *ring);
/* False until there is a sample. `bytes` has room for NATIVE_RING_STACK_BYTES. */
bool native_ring_take(struct native_ring *ring, void *bytes, struct stack_copy *copy);

#endif
