/* Reads one thread's frames while it may be running, and tells a real stack from a torn one. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_STACK_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_STACK_H

#include "capture/python/python_codes.h"

enum {
    PYTHON_MOST_FRAMES = 256
};

struct python_frame {
    struct python_code *code; /* good until the next stack is read */
    uint64_t serial;
    int32_t offset_bytes;
    uint32_t line;
};

struct python_stack {
    ARRAY(struct python_frame) frames; /* innermost first */
    bool cut;                          /* its outer frames are left out */
};

/* `known` is the thread's last real stack, and `spare` is worked in. False if it stayed torn. A
 * thread that runs no Python code has no frames. */
bool python_stack_read(struct python_view view, struct python_codes *codes, uint64_t thread_state,
                       const struct python_stack *known, struct python_stack *stack,
                       struct python_stack *spare);
/* How many of the outermost frames have the same code and line. */
size_t python_stack_shared(const struct python_stack *a, const struct python_stack *b);
/* Down to the innermost frame's instruction. */
bool python_stack_is_same(const struct python_stack *a, const struct python_stack *b);

#endif
