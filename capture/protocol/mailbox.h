/* The contract by which dstop reaches a preloaded agent that has no thread, descriptor or pool.
 *
 * At its first use of NVTX, CUDA or GStreamer the process makes a mailbox: a System V segment that
 * is removed at once, so that it goes with the process. dstop finds it in /proc/PID/maps and asks,
 * and the next NVTX call, or the agent's thread where there is one, opens a window. The mailbox
 * also holds the ranges that are open, so that they are known in a process that hangs.
 *
 * An agent that cannot serve a mailbox maps shared anonymous memory of this size in its place.
 * That, or the mailbox of another process, tells dstop to wake it through ptrace. */
#ifndef DSTOP_CAPTURE_PROTOCOL_MAILBOX_H
#define DSTOP_CAPTURE_PROTOCOL_MAILBOX_H

#include <stdbool.h>
#include <string.h>

#include "capture/protocol/wire.h"

/* The pid that `dstop run` became. It also finds a daemon that has left its tree. */
#define MAILBOX_TREE_VARIABLE "DSTOP_TREE"
/* A file beside the agent's. For each process that it records, dstop holds a write lock there,
 * which starts at mailbox_lock_start and whose length is the wire_source bits. A process that finds
 * its own lock or its tree's at its first use records at once, without waiting to be found. */
#define MAILBOX_WINDOWS_NAME "dstop-windows"
/* How many seccomp filters `dstop run` had and found harmless. */
#define MAILBOX_FILTERS_VARIABLE "DSTOP_FILTERS"

#define MAILBOX_MAGIC UINT64_C(0x31726f6f64747364)

enum {
    MAILBOX_STACKS = 128,
    MAILBOX_STACK_BYTES = 2024,
    MAILBOX_SPANS = 128,
    MAILBOX_SPAN_BYTES = 256,
    MAILBOX_BYTES = 5 * 65536,
};

struct mailbox_range {
    _Atomic uint64_t id;        /* 0 once it has ended, and before its place is written again */
    uint32_t epoch;             /* of the window that recorded its start, or 0 */
    uint32_t stack;             /* of a push; of a start, its thread */
    uint16_t size_bytes, outer; /* `outer` is the offset of the range below it */
    uint8_t kind;
    char texts[]; /* as in struct wire_range */
};

struct mailbox_stack {
    _Atomic int32_t tid; /* 0 when free */
    _Atomic uint32_t used;
    uint64_t last_id, spare;
    unsigned char ranges[MAILBOX_STACK_BYTES];
};

struct mailbox_span {
    _Atomic uint64_t taken;
    unsigned char range[MAILBOX_SPAN_BYTES - 8];
};

struct mailbox {
    _Atomic uint64_t magic; /* stored last */
    int32_t pid;
    uint32_t filters; /* as in MAILBOX_FILTERS_VARIABLE */
    _Atomic uint32_t
        request;           /* dstop's: the wire_source bits that it wants, until a window opens */
    _Atomic uint32_t bell; /* a futex, which dstop rings after a request */
    _Atomic uint32_t attended; /* a thread waits on the bell */
    _Atomic uint32_t used;     /* there have been ranges or marks */
    _Atomic uint32_t epoch;    /* of the open window, or 0 */
    _Atomic uint32_t missed;   /* rises when a request or a lock led to records that were lost */
    _Atomic int32_t failure;   /* the errno for which the last request opened no window */
    _Alignas(64) _Atomic uint32_t unkept; /* open ranges that had no room here */
    _Alignas(4096) struct mailbox_stack ranges[MAILBOX_STACKS];
    struct mailbox_span spans[MAILBOX_SPANS];
};

_Static_assert(sizeof(struct mailbox) <= MAILBOX_BYTES,
               "the size is what dstop knows a mailbox by");

static inline int64_t mailbox_lock_start(int32_t pid)
{
    return (int64_t)pid * (WIRE_SOURCES_ALL + 1);
}

/* The record lives until the visitor returns. Its texts need not be well formed. */
typedef void mailbox_visitor(const struct wire_range *record, void *context);

/* Returns the range's size, or 0 if that cannot be right. Its owner may be writing there. */
static inline size_t mailbox_visit_range(const struct mailbox *mailbox, const unsigned char *place,
                                         size_t room_bytes, int32_t tid, mailbox_visitor *visit,
                                         void *context)
{
    const size_t head_bytes = offsetof(struct mailbox_range, texts);
    const struct mailbox_range *range = (const struct mailbox_range *)place;
    if (room_bytes <= head_bytes)
        return 0;
    uint64_t id = range->id;
    size_t size_bytes = __atomic_load_n(&range->size_bytes, __ATOMIC_RELAXED);
    if (size_bytes <= head_bytes || size_bytes > room_bytes || size_bytes % 8 != 0)
        return 0;
    _Alignas(8) unsigned char bytes[sizeof(struct wire_range) + MAILBOX_STACK_BYTES] = {0};
    struct wire_range *record = (struct wire_range *)bytes;
    size_t record_bytes = offsetof(struct wire_range, texts) + size_bytes - head_bytes;
    record->head = (struct wire_head){tid ? WIRE_EARLIER_PUSH : WIRE_EARLIER_START,
                                      (uint16_t)((record_bytes + 7) & ~(size_t)7),
                                      tid ? (uint32_t)tid : range->stack, 0};
    record->value = id;
    record->kind = range->kind;
    memcpy(record->texts, range->texts, size_bytes - head_bytes);
    bool recorded = range->epoch != 0 && range->epoch == mailbox->epoch;
    atomic_thread_fence(memory_order_acquire);
    if (id != 0 && id == range->id && !recorded)
        visit(record, context);
    return size_bytes;
}

/* Visits the open ranges that no open window has recorded, each thread's outermost first. */
static inline void mailbox_visit_open(const struct mailbox *mailbox, mailbox_visitor *visit,
                                      void *context)
{
    for (const struct mailbox_stack *stack = mailbox->ranges;
         stack < mailbox->ranges + MAILBOX_STACKS; stack++) {
        int32_t tid = stack->tid;
        size_t used = stack->used, size_bytes = 1;
        for (size_t at = 0; tid && used <= MAILBOX_STACK_BYTES && size_bytes; at += size_bytes)
            size_bytes =
                mailbox_visit_range(mailbox, stack->ranges + at, used - at, tid, visit, context);
    }
    for (const struct mailbox_span *span = mailbox->spans; span < mailbox->spans + MAILBOX_SPANS;
         span++)
        if (span->taken)
            mailbox_visit_range(mailbox, span->range, sizeof span->range, 0, visit, context);
}

#endif
