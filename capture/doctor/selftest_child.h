/* The processes that the self-test starts. Each leads a process group of its own. */
#ifndef DSTOP_CAPTURE_DOCTOR_SELFTEST_CHILD_H
#define DSTOP_CAPTURE_DOCTOR_SELFTEST_CHILD_H

#include <stdint.h>

#include "capture/doctor/selftest_target.h"

struct selftest_child {
    int32_t pid;             /* 0 once it has been waited for */
    int input_fd, output_fd; /* our ends of a pipeline's */
    int status;              /* as wait gives it */
    char line[256];          /* the last that a pipeline said */
};

/* Waits for the pipeline's first line, and gives what that starts with. */
enum selftest_gpu selftest_child_start_pipeline(struct selftest_child *child,
                                                enum selftest_work work);
/* False unless it ran on to exit 0. `line` then tells what happened, after one character. */
bool selftest_child_end_pipeline(struct selftest_child *child);

/* A program on the PATH, with no input or output. 0, or an errno. */
int selftest_child_start_program(struct selftest_child *child, const char *const *arguments);
/* Whether the program has ended. With `now`, it is killed first. */
bool selftest_child_end_program(struct selftest_child *child, bool now);

#endif
