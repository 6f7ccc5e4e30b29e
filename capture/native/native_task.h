/* What /proc tells of one thread without stopping it: whether it has run, and where it is blocked.
 * One thread only. */
#ifndef DSTOP_CAPTURE_NATIVE_NATIVE_TASK_H
#define DSTOP_CAPTURE_NATIVE_NATIVE_TASK_H

#include "capture/symbols/stack_copy.h"

enum native_file {
    NATIVE_SCHEDSTAT,
    NATIVE_SYSCALL,
    NATIVE_FILES
};

/* Starts with the ids, and otherwise as zeros. */
struct native_task {
    int32_t pid, tid;
    bool keeps_files;      /* open between reads, while few of all tasks' are */
    int fds[NATIVE_FILES]; /* plus one */
};

struct native_activity {
    uint64_t turns; /* a blocked thread has not run for as long as this stays the same */
    int64_t cpu_ns; /* as of the last tick or switch; 0 where the kernel does not say */
};

enum native_state {
    NATIVE_RUNNING, /* or waiting for a core */
    NATIVE_BLOCKED,
    NATIVE_HIDDEN, /* blocked, and dstop has no right to see where */
    NATIVE_ENDED,
};

/* False when it has ended. */
bool native_task_activity(struct native_task *task, struct native_activity *activity);
/* Gives a blocked thread's pc and stack pointer. */
enum native_state native_task_state(struct native_task *task, struct register_file *registers);
/* Returns how many bytes there were, up to the end of the stack; 0 with errno set. */
size_t native_task_read_stack(const struct native_task *task, uint64_t address, void *bytes,
                              size_t size_bytes);
void native_task_close_files(struct native_task *task);

#endif
