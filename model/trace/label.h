/* A label is everything that slices have in common: a kernel's name and shape, a copy's size, a
 * range's name. A trace interns them, so a slice holds only a number.
 * The numbers in these enums are stored in captures: add, never renumber. */
#ifndef DSTOP_MODEL_TRACE_LABEL_H
#define DSTOP_MODEL_TRACE_LABEL_H

#include <stdbool.h>
#include <stdint.h>

#include "model/trace/kinds.h"

enum label_flag {
    LABEL_CUT_START = 1, /* began before the window: the start is the window's */
    LABEL_CUT_END = 2,   /* had not ended when the window did */
    LABEL_NUMBERED = 4,  /* the slice's arg belongs in the name at `number_at` */
    LABEL_IN_GRAPH = 8,  /* a node of a CUDA graph */
    LABEL_UNNAMED = 16,  /* its name was registered before the attach; this one stands in */
    LABEL_SAMPLED = 32,  /* a state that samples suggest, where the kernel gave no record of it */
    /* Native samples of a stack: whether the thread was blocked, or ran. Python's do not tell. */
    LABEL_SEEN_BLOCKED = 64,
    LABEL_SEEN_RUNNING = 128,
    LABEL_SEEN_EITHER = LABEL_SEEN_BLOCKED | LABEL_SEEN_RUNNING,
};

enum copy_direction {
    COPY_UNKNOWN = 0,
    COPY_HOST_TO_DEVICE = 1,
    COPY_DEVICE_TO_HOST = 2,
    COPY_DEVICE_TO_DEVICE = 3,
    COPY_HOST_TO_HOST = 4,
    COPY_PEER = 5,
};

enum memory_kind {
    MEMORY_UNKNOWN = 0,
    MEMORY_PAGEABLE = 1,
    MEMORY_PINNED = 2,
    MEMORY_DEVICE = 3,
    MEMORY_MANAGED = 4,
};

/* Stacks and lists of arguments are chains whose links are interned, so a tail is kept once. A link
 * is known by its index plus one, and 0 ends a chain. */
struct stack_frame {
    uint32_t caller;
    uint32_t function, file; /* text ids */
    uint32_t line;           /* 0 when unknown */
    /* The text id of the program or library that holds native code; 0 for Python. With no line
     * table it is the `file` too, and with no symbol `function` is 0. */
    uint32_t module;
};

/* A named value beside the slice's own `arg`. Each different list makes a label of its own. */
struct argument {
    int64_t number;     /* the value, unless there is a text */
    uint32_t key, text; /* text ids */
    uint32_t next;
    uint32_t unused; /* 0: it is hashed whole */
};

/* Has no padding, because it is hashed whole. Fields that do not apply, or are unknown, are 0. */
struct label {
    uint64_t size_bytes;             /* copies and memsets */
    uint32_t name, domain, category; /* text ids; a kernel's name is whole and demangled */
    uint32_t grid[3], block[3];
    uint32_t registers, shared_bytes; /* a thread's registers; a block's shared memory */
    uint32_t stream;                  /* SLICE_SYNC_*: a stream's index plus one */
    uint32_t event;                   /* SLICE_SYNC_*: the process's id for it */
    uint32_t stack;                   /* from trace_add_frame: the innermost frame */
    uint32_t arguments;               /* from trace_add_argument: the first */
    uint16_t number_at;               /* a byte offset into the name */
    uint16_t flags;                   /* enum label_flag */
    uint16_t kind;                    /* enum slice_kind */
    uint16_t direction;               /* enum copy_direction */
    uint16_t from_memory, to_memory;  /* enum memory_kind */
};

_Static_assert(sizeof(struct label) == 80, "a label has no padding");

static inline bool label_is_range(const struct label *label)
{
    return kinds_slice_is(label->kind, SLICE_IS_RANGE);
}

#endif
