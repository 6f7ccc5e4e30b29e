/* Asks perf for samples of one running thread: its registers and the top of its stack. The thread
 * is neither stopped nor signalled. One thread only. */
#ifndef DSTOP_CAPTURE_NATIVE_NATIVE_RING_H
#define DSTOP_CAPTURE_NATIVE_NATIVE_RING_H

#include "capture/symbols/stack_copy.h"

enum {
    NATIVE_RING_STACK_BYTES = 31 << 10,
    NATIVE_RING_SAMPLES = 2 /* that a steady ring holds */
};

struct native_ring;

/* With a period, the ring is steady: it samples by itself, each time the thread has run that long.
 * With 0 it samples on request, and the thread pays nothing between requests.
 * NULL with errno set; ENOMEM where it would leave too little locked memory for the CPU lanes. */
struct native_ring *native_ring_open(int32_t tid, int64_t period_ns);
/* Takes NULL. */
void native_ring_close(struct native_ring *ring);
/* Whether the rings of all processes together are as many as there should be. */
bool native_ring_are_plenty(void);
/* Whether the CPU lanes could still have rings for some new threads. */
bool native_ring_leave_room(void);
/* Takes NULL. */
bool native_ring_is_steady(const struct native_ring *ring);

/* Not for a steady ring. The sample is taken once the thread has run for up to a millisecond more.
 */
void native_ring_request(struct native_ring *ring);
bool native_ring_is_waiting(const struct native_ring *ring);
/* False until there is a sample. `bytes` has room for NATIVE_RING_STACK_BYTES. */
bool native_ring_take(struct native_ring *ring, void *bytes, struct stack_copy *copy);

#endif
