/* Appends records to the pool. Any thread; it never waits and leaves errno alone. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_WRITER_H
#define DSTOP_CAPTURE_AGENT_CORE_WRITER_H

#include "capture/agent/core/gate.h"
#include "capture/agent/core/threads.h"
#include "capture/agent/core/timing.h"

extern __attribute__((visibility("hidden"))) _Atomic uint32_t writer_epochs;

/* Changes with each window, and is never 0. State kept under another epoch is stale. */
static inline uint32_t writer_epoch(void)
{
    return atomic_load_explicit(&writer_epochs, memory_order_relaxed);
}

/* Starts a new epoch in an empty pool. */
void writer_open(struct wire_memory *memory, size_t block_count);
/* Once every core has passed a barrier after this, threads_hold tells who may still write. */
void writer_close(void);
/* Records that were dropped where the pool could not be told, since the last call. */
uint64_t writer_take_dropped(void);

/* Gives the block up, when a writer is not going to be used again. */
void writer_seal(struct writer *writer);
/* A whole wire_text record; false if it was dropped. */
bool writer_text(struct writer *writer, enum wire_type type, uint32_t id, const char *text);
/* A whole record that is ready, on the calling thread's writer. */
void writer_copy(const struct wire_head *record);
/* Whether about half of the pool is free. */
bool writer_has_room(struct writer *writer);
/* These two are writer_begin's rare paths. */
void writer_drop(void);
bool writer_next_block(struct writer *writer, struct wire_memory *pool);

/* The calling thread's writer for ranges, or NULL. */
static inline struct writer *writer_own(void)
{
    struct thread_state *state = threads_own();
    return state ? &state->host : NULL;
}

/* The open window's pool, or NULL. It stays mapped until writer_release. */
static inline struct wire_memory *writer_hold(struct writer *writer)
{
    struct wire_memory *pool = atomic_load_explicit(&gate.pool, memory_order_relaxed);
    atomic_store_explicit(&writer->held, pool, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&gate.pool, memory_order_acquire) == pool)
        return pool;
    atomic_store_explicit(&writer->held, NULL, memory_order_relaxed);
    return NULL;
}

static inline void writer_release(struct writer *writer)
{
    atomic_store_explicit(&writer->held, NULL, memory_order_release);
}

/* Room for a record, with its type and size set; NULL if there is none. `writer` may be NULL. */
static inline void *writer_begin(struct writer *writer, enum wire_type type, size_t size_bytes)
{
    if (!writer || atomic_load_explicit(&writer->held, memory_order_relaxed)) {
        writer_drop();
        return NULL;
    }
    struct wire_memory *pool = writer_hold(writer);
    size_bytes = (size_bytes + 7) & ~(size_t)7;
    if (!pool || ((!writer->block || writer->epoch != writer_epoch() ||
                   writer->used + size_bytes > sizeof writer->block->records) &&
                  !writer_next_block(writer, pool)))
        return NULL;
    struct wire_head *head = (struct wire_head *)(writer->block->records + writer->used);
    head->type = (uint16_t)type;
    head->size_bytes = (uint16_t)size_bytes;
    writer->used += (uint32_t)size_bytes;
    return head;
}

/* dstop has read the block since its last use, so the next record's place is in another core's
 * cache. This fetches it ahead of time. It cannot fault, even where the pool has gone. */
static inline void writer_prefetch(const struct writer *writer)
{
    uintptr_t place =
        (uintptr_t)writer->block + offsetof(struct wire_block, records) + writer->used;
#ifdef __x86_64__
    __asm__ volatile("prefetchw 64(%0)" : : "r"(place));
#else
    __builtin_prefetch((const void *)(place + 64), 1);
#endif
}

static inline void writer_end(struct writer *writer)
{
    atomic_store_explicit(&writer->block->used, writer->used, memory_order_release);
    writer_release(writer);
}

#endif
