/* Takes the stack of a CUDA call: Python's where the thread has Python frames, else the native one.
 */
#ifndef DSTOP_CAPTURE_AGENT_SITES_CALL_SITES_H
#define DSTOP_CAPTURE_AGENT_SITES_CALL_SITES_H

#include "capture/agent/core/source.h"
#include "capture/agent/sites/own_native.h"
#include "capture/agent/sites/own_python.h"

/* A thread's own; zeroed for each window. */
struct site_taker {
    struct own_native native;
    struct own_python python;
};

extern const struct agent_source call_sites_source;

/* A wire_sited_call's `site`, or 0. Any thread; it never waits, and leaves errno alone. */
uint64_t call_sites_take(struct site_taker *taker, struct writer *writer);

#endif
