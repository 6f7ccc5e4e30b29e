/* What the hooks look at before they do anything. The kernel clears it in a forked child, so that
 * a hook that runs before the agent's own fork handler does nothing. Any thread. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_GATE_H
#define DSTOP_CAPTURE_AGENT_CORE_GATE_H

#include <stdbool.h>

#include "capture/protocol/mailbox.h"

/* Beside the wire_source bits of the open window. */
enum gate_flag {
    GATE_UNUSED = 1 << 24,  /* the process has made no range or mark since it was born */
    GATE_MAILBOX = 1 << 25, /* `mailbox` is set */
};

#ifdef __x86_64__
#define GATE_PAGE_BYTES 4096
#else
#define GATE_PAGE_BYTES 65536
#endif

struct gate {
    _Alignas(GATE_PAGE_BYTES) _Atomic uint32_t bits;
    struct wire_memory *_Atomic pool;
    struct mailbox *_Atomic mailbox;
    _Atomic int32_t pid; /* 0 until the agent knows that it is in this process */
};

extern __attribute__((visibility("hidden"))) struct gate gate;

static inline uint32_t gate_bits(void)
{
    return atomic_load_explicit(&gate.bits, memory_order_acquire);
}

/* Whether a window that wants this source is open: the whole cost of a hook outside one. */
static inline bool gate_on(uint32_t source)
{
    return gate_bits() & source;
}

/* For hooks. It is not NULL once the bits have shown GATE_MAILBOX. */
static inline struct mailbox *gate_mailbox(void)
{
    return atomic_load_explicit(&gate.mailbox, memory_order_relaxed);
}

/* Keeps the flags. */
void gate_set_sources(uint32_t sources);
/* Before anything that a child must not inherit is put here. It makes a system call. */
void gate_protect(void);
/* In a child, where the kernel may not have cleared it. */
void gate_reset(int32_t pid);

#endif
