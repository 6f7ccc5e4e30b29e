/* The calling thread's Python frames, read with or without the GIL: only the thread itself changes
 * them, and they keep their code alive. */
#ifndef DSTOP_CAPTURE_AGENT_SITES_OWN_PYTHON_H
#define DSTOP_CAPTURE_AGENT_SITES_OWN_PYTHON_H

#include "capture/agent/core/writer.h"

enum {
    OWN_PYTHON_KEYS = 2048
};

/* A thread's own; zeroed at first. It tells dstop of code and stacks for itself, since nothing
 * orders its records with another thread's. */
struct own_python {
    uint32_t generation;
    uint64_t sent[OWN_PYTHON_KEYS];
    struct wire_python_frame frames[WIRE_PYTHON_FRAMES];
    const char *codes[WIRE_PYTHON_FRAMES];
};

/* False where the thread has no frames. Otherwise sets a wire_sited_call's `site`, or 0. `state` is
 * interpreter_enter's, and `generation` is wire_sites's. */
bool own_python_site(struct own_python *own, struct writer *writer,
                     const struct python_layout *layout, const void *state, uint32_t generation,
                     uint64_t *site);

#endif
