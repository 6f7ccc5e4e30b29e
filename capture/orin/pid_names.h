/* Names the processes that the Orin's sources speak of, and finds a host's pid in dstop's own pid
 * namespace. It remembers the last few. One thread at a time. */
#ifndef DSTOP_CAPTURE_ORIN_PID_NAMES_H
#define DSTOP_CAPTURE_ORIN_PID_NAMES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PID_NAMES_KEPT = 64
};

struct pid_name {
    int32_t given_pid;
    int32_t pid; /* as the user sees it; 0 for one that dstop cannot see */
    char name[16];
    bool has_lived;
    int64_t looked_ns;
    int64_t missed_ns; /* since when it has not been found; 0 while it is */
};

/* All zeros takes pids of dstop's own namespace. */
struct pid_names {
    unsigned depth; /* of dstop's namespace below that of the pids */
    struct pid_name kept[PID_NAMES_KEPT];
};

/* Makes it take the host's pids. False in a pid namespace with no view of the host's /proc. */
bool pid_names_of_host(struct pid_names *names);
const struct pid_name *pid_names_find(struct pid_names *names, int32_t given_pid, int64_t now_ns);

#endif
