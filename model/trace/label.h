/* A label is everything that slices have in common: a kernel's name and shape, a copy's size, a
 * range's name. A trace interns them, so a slice holds only a number.
 * The numbers in these enums are stored in captures: add, never renumber. */
#ifndef DSTOP_MODEL_TRACE_LABEL_H
#define DSTOP_MODEL_TRACE_LABEL_H

#include <stdbool.h>
#include <stdint.h>

enum slice_kind {
    /* arg is the number taken out of the name, with LABEL_NUMBERED (see names.h) */
    SLICE_RANGE = 0,    /* NVTX push/pop, or a PyTorch user annotation */
    SLICE_SPAN = 1,     /* NVTX start/end */
    SLICE_MARK = 2,     /* of no length */
    SLICE_OPERATOR = 3, /* a PyTorch operator or Python function: drawn, but not a range */
    /* GStreamer. The name is the element's and the domain its factory's. arg is the thread's CPU
     * time inside the slice in microseconds, nested slices included. */
    SLICE_ELEMENT = 4,      /* a push into, or a pull from, an element */
    SLICE_ELEMENT_WAIT = 5, /* inside one: blocked on a full queue or on the clock */
    SLICE_PROBE = 6,        /* a pad probe, named element.pad */
    SLICE_TRANSIT = 7,      /* one buffer from in to out, across threads; arg is 0 */
    /* arg is the correlation id, which is per process; 0 is none */
    SLICE_CALL = 8,
    SLICE_KERNEL = 9,
    SLICE_COPY = 10,
    SLICE_MEMSET = 11,
    SLICE_GRAPH = 12, /* a whole graph run whose kernels were not recorded */
    /* What the call with this correlation id acted on. Of no length, and only near the call. */
    SLICE_SYNC_STREAM = 13,  /* the host waited for `stream` */
    SLICE_SYNC_CONTEXT = 14, /* the host waited for a whole context */
    SLICE_SYNC_EVENT = 15,   /* the host waited for `event` */
    SLICE_SYNC_WAIT = 16,    /* `stream` was told to wait for `event` */
    SLICE_SYNC_RECORD = 17,  /* `event` was recorded in `stream` */
    SLICE_OS = 18,           /* arg is 0 */
    SLICE_CPU = 19,          /* on a CPU throughout; arg is 0 */
    SLICE_CPU_SAMPLED = 20,  /* a coarse bin; arg is its CPU time in microseconds */
    SLICE_SAMPLE = 21,       /* a meter's reading; arg is an int32_t */
    SLICE_KINDS
};

enum label_flag {
    LABEL_CUT_START = 1, /* began before the window: the start is the window's */
    LABEL_CUT_END = 2,   /* had not ended when the window did */
    LABEL_NUMBERED = 4,  /* the slice's arg belongs in the name at `number_at` */
    LABEL_IN_GRAPH = 8,  /* a node of a CUDA graph */
    LABEL_UNNAMED = 16,  /* its name was registered before the attach; this one stands in */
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

/* Has no padding, because it is hashed whole. Fields that do not apply, or are unknown, are 0. */
struct label {
    uint64_t size_bytes;             /* copies and memsets */
    uint32_t name, domain, category; /* text ids; a kernel's name is whole and demangled */
    uint32_t grid[3], block[3];
    uint32_t registers, shared_bytes; /* a thread's registers; a block's shared memory */
    uint32_t stream;                  /* SLICE_SYNC_*: a stream's index plus one */
    uint32_t event;                   /* SLICE_SYNC_*: the process's id for it */
    uint16_t number_at;               /* a byte offset into the name */
    uint16_t flags;                   /* enum label_flag */
    uint16_t kind;                    /* enum slice_kind */
    uint16_t direction;               /* enum copy_direction */
    uint16_t from_memory, to_memory;  /* enum memory_kind */
};

_Static_assert(sizeof(struct label) == 72, "a label has no padding");

static inline bool label_is_range(const struct label *label)
{
    return label->kind == SLICE_RANGE || label->kind == SLICE_SPAN;
}

#endif
