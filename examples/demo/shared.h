/* What the demo's processes have in common, in memory that outlives fork. */
#ifndef DSTOP_EXAMPLES_DEMO_SHARED_H
#define DSTOP_EXAMPLES_DEMO_SHARED_H

#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>

#include "examples/demo/network.h"

extern struct shared {
    atomic_bool stop;
    atomic_uint camera_frame;
    sem_t frame_ready[NETWORKS];
    atomic_ulong frames_done[NETWORKS];
} * shared;

int64_t shared_now_ns(void);
/* Keeps a CPU busy inside a named range. */
void shared_compute(const char *range, unsigned length_us);
/* Names the calling thread for the system and for NVTX. */
void shared_name_thread(const char *name);

#endif
