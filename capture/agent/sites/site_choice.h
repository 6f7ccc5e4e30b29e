/* Chooses the CUDA calls of one thread that get a stack. The agent knows no frames, so it takes the
 * launches that may begin one, and a random few of the rest. */
#ifndef DSTOP_CAPTURE_AGENT_SITES_SITE_CHOICE_H
#define DSTOP_CAPTURE_AGENT_SITES_SITE_CHOICE_H

#include <stdbool.h>
#include <stdint.h>

enum call_role {
    ROLE_NONE,
    ROLE_KERNEL,
    ROLE_PRELUDE, /* may come before a frame's first kernel: a memset, or a stream's allocation */
    ROLE_BREAK,   /* a wait, copy, allocation or graph, after which a frame may begin */
    ROLE_QUERY,
};

/* Zeroed at first. */
struct site_choice {
    int64_t launch_ns;
    uintptr_t stream;
    uint32_t launches, countdown, random;
    bool in_frame, querying;
};

enum call_role site_choice_role(const char *name);
/* `in_new_range`: the thread has begun an outer range since its last kernel. */
bool site_choice_kernel(struct site_choice *choice, int64_t now_ns, uintptr_t stream,
                        bool in_new_range);
/* For any other role. */
bool site_choice_other(struct site_choice *choice, enum call_role role);

#endif
