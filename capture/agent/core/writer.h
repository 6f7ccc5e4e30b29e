/* Appends records to the pool. Any thread; it never waits and leaves errno alone. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_WRITER_H
#define DSTOP_CAPTURE_AGENT_CORE_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#include "capture/agent/wire.h"

#define WRITER_HIDDEN __attribute__((visibility("hidden")))

/* Beside the wire_source bits: the agent has no thread yet, and an NVTX call should start it. */
#define WRITER_DORMANT 0x80000000U

struct writer {
    struct wire_block *block;
    uint32_t used, epoch;
    int32_t tid;
    bool for_gpu, gap;
    volatile bool busy; /* keeps a signal handler out of a half-written record */
};

extern WRITER_HIDDEN _Atomic uint32_t writer_sources;
extern WRITER_HIDDEN _Atomic uint32_t writer_epochs;

/* Whether a window that wants this source is open: the whole cost of a hook outside one. */
static inline bool writer_on(uint32_t source)
{
    return atomic_load_explicit(&writer_sources, memory_order_acquire) & source;
}

/* Changes with each window and across a fork. State kept under another epoch is stale. */
static inline uint32_t writer_epoch(void)
{
    return atomic_load_explicit(&writer_epochs, memory_order_relaxed);
}

static inline int64_t writer_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

bool writer_init(void);
/* Empties the pool and starts a new epoch in it. No source may be on. */
void writer_reset(struct wire_memory *memory);
/* The calling thread's writer, or NULL. */
struct writer *writer_own(void);
/* Gives the block up, when a writer is not going to be used again. */
void writer_seal(struct writer *writer);
/* Room for a record, with its type and size set; NULL if it was dropped. `writer` may be NULL. */
void *writer_begin(struct writer *writer, enum wire_type type, size_t size_bytes);
void writer_end(struct writer *writer);
/* A whole wire_text record; false if it was dropped. */
bool writer_text(struct writer *writer, enum wire_type type, uint32_t id, const char *text);

#endif
