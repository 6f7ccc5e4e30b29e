/* A thread's status file in /proc. Needs no allocator. */
#ifndef DSTOP_CAPTURE_ATTACH_STATUS_H
#define DSTOP_CAPTURE_ATTACH_STATUS_H

#include <stdbool.h>
#include <stdint.h>

struct thread_status {
    char state;
    int32_t tracer, user, descriptor_slots, seccomp_mode, seccomp_filters;
    uint64_t pending, caught, blocked; /* signals: bit 0 is signal 1 */
    uint64_t capabilities;
    uint64_t sleeps; /* how often it has given up the CPU */
    bool shadow_stack;
};

bool status_read(int32_t tid, struct thread_status *status);
bool status_read_own(struct thread_status *status);

#endif
