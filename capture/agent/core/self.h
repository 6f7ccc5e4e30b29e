/* What the kernel says about this process. Reading it takes only calls that the dynamic loader has
 * made too, so no seccomp filter under which the program started can object. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_SELF_H
#define DSTOP_CAPTURE_AGENT_CORE_SELF_H

#include <stdbool.h>
#include <stdint.h>

struct self_status {
    uint32_t filters; /* of seccomp, on the calling thread */
    uint32_t threads;
    uint64_t size_bytes; /* of its address space */
    uint64_t resident_bytes;
    bool main_ended;
};

/* False without /proc. */
bool self_read_thread(struct self_status *status);
bool self_read_process(struct self_status *status);
/* These are no points at which the target's thread can be cancelled, unlike open and close. */
int self_open(const char *path);
void self_close(int fd);

#endif
