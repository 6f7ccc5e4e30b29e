/* The calling thread's native stack. It does not unwind: it knows a stack again by the return
 * addresses that dstop found in a copy of it, and sends a copy of any other. */
#ifndef DSTOP_CAPTURE_AGENT_SITES_OWN_NATIVE_H
#define DSTOP_CAPTURE_AGENT_SITES_OWN_NATIVE_H

#include "capture/agent/core/writer.h"

/* A thread's own; zeroed at first. */
struct own_native {
    uintptr_t bottom, top; /* of its stack */
    bool asked;
};

/* A wire_sited_call's `site`, or 0. */
uint64_t own_native_site(struct own_native *own, struct writer *writer);

#endif
