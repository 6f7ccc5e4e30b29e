/* Holds a capture of the self-test's pipeline against what that pipeline is known to do. */
#ifndef DSTOP_CAPTURE_DOCTOR_SELFTEST_VERIFY_H
#define DSTOP_CAPTURE_DOCTOR_SELFTEST_VERIFY_H

#include "capture/doctor/findings.h"
#include "model/trace/trace.h"

/* A window that was recorded, saved and loaded again. */
struct selftest_window {
    struct findings *findings;
    const char *topic;
    const struct trace *trace;
    bool gpu;
    int32_t program_pid;      /* these two: of a program that ran in it, and exited 0 */
    struct span program_life; /* in the trace */
};

void selftest_verify(const struct selftest_window *window);
/* For a pipeline that replays graphs which it made before the attach. */
void selftest_verify_graphs(const struct selftest_window *window);
/* The text of the warning that such graphs cannot be seen, or NULL. */
const char *selftest_verify_graph_warning(const struct trace *trace);

#endif
