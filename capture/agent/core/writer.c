/* The writing half of the pool. A writer's place is kept in its own memory, so nothing that dstop
 * stores in the pool can make it write elsewhere. */
#include "capture/agent/core/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_TEXT_BYTES = 12000
};

_Atomic uint32_t writer_sources = WRITER_DORMANT;
_Atomic uint32_t writer_epochs = 1;

static struct wire_memory *pool;
static pthread_key_t own_key;

void writer_seal(struct writer *writer)
{
    if (writer->block && writer->epoch == writer_epoch())
        atomic_store_explicit(&writer->block->state, WIRE_BLOCK_SEALED, memory_order_release);
    writer->block = NULL;
}

static void end_thread(void *writer)
{
    writer_seal(writer);
    free(writer);
}

bool writer_init(void)
{
    return pthread_key_create(&own_key, end_thread) == 0;
}

void writer_reset(struct wire_memory *memory)
{
    pool = memory;
    atomic_fetch_add(&writer_epochs, 1);
    bool emptied = madvise(memory->blocks, sizeof memory->blocks, MADV_REMOVE) == 0;
    for (size_t word = 0; word < WIRE_BLOCKS / 64; word++) {
        uint64_t taken = atomic_exchange(&memory->control.taken[word], 0);
        for (size_t bit = 0; !emptied && bit < 64; bit++)
            if (taken >> bit & 1)
                atomic_store(&memory->blocks[word * 64 + bit].state, WIRE_BLOCK_FREE);
    }
}

struct writer *writer_own(void)
{
    struct writer *writer = pthread_getspecific(own_key);
    if (writer)
        return writer;
    int saved = errno;
    writer = calloc(1, sizeof *writer);
    if (writer && pthread_setspecific(own_key, writer) != 0) {
        free(writer);
        writer = NULL;
    }
    errno = saved;
    return writer;
}

static struct wire_block *take_block(void)
{
    for (size_t word = 0; word < WIRE_BLOCKS / 64; word++) {
        _Atomic uint64_t *taken = &pool->control.taken[word];
        uint64_t seen = atomic_load_explicit(taken, memory_order_relaxed);
        for (int tries = 0; seen != UINT64_MAX && tries < 64; tries++) {
            size_t bit = (size_t)__builtin_ctzll(~seen);
            seen = atomic_fetch_or_explicit(taken, UINT64_C(1) << bit, memory_order_acquire);
            if (!(seen >> bit & 1))
                return &pool->blocks[word * 64 + bit];
        }
    }
    return NULL;
}

static bool next_block(struct writer *writer)
{
    writer_seal(writer);
    uint32_t epoch = writer_epoch();
    if (writer->epoch != epoch) {
        writer->epoch = epoch;
        writer->gap = false;
        writer->tid = writer->for_gpu ? 0 : (int32_t)syscall(SYS_gettid);
    }
    struct wire_block *block = take_block();
    if (!block)
        return false;
    writer->block = block;
    writer->used = 0;
    if (writer->gap) {
        struct wire_head gap = {WIRE_GAP, sizeof gap, 0, writer_now_ns()};
        memcpy(block->records, &gap, sizeof gap);
        writer->used = sizeof gap;
        writer->gap = false;
    }
    block->tid = writer->tid;
    block->sequence = atomic_fetch_add(&pool->control.next_sequence, 1);
    atomic_store_explicit(&block->used, 0, memory_order_relaxed);
    atomic_store_explicit(&block->state, WIRE_BLOCK_OPEN, memory_order_release);
    return true;
}

static void *drop(const struct writer *writer)
{
    struct wire_status *status = &pool->control.status;
    atomic_fetch_add(writer && writer->for_gpu ? &status->gpu_dropped : &status->dropped, 1);
    return NULL;
}

void *writer_begin(struct writer *writer, enum wire_type type, size_t size_bytes)
{
    if (!writer || writer->busy)
        return drop(writer);
    writer->busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    size_bytes = (size_bytes + 7) & ~(size_t)7;
    if ((!writer->block || writer->epoch != writer_epoch() ||
         writer->used + size_bytes > sizeof writer->block->records) &&
        !next_block(writer)) {
        writer->gap = true;
        writer->busy = false;
        return drop(writer);
    }
    struct wire_head *head = (struct wire_head *)(writer->block->records + writer->used);
    head->type = (uint16_t)type;
    head->size_bytes = (uint16_t)size_bytes;
    writer->used += (uint32_t)size_bytes;
    return head;
}

void writer_end(struct writer *writer)
{
    atomic_store_explicit(&writer->block->used, writer->used, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    writer->busy = false;
}

bool writer_text(struct writer *writer, enum wire_type type, uint32_t id, const char *text)
{
    size_t length = strnlen(text, MAX_TEXT_BYTES);
    struct wire_text *record = writer_begin(writer, type, sizeof *record + length + 1);
    if (!record)
        return false;
    record->head.id = id;
    record->head.time_ns = 0;
    memcpy(record->text, text, length);
    record->text[length] = '\0';
    writer_end(writer);
    return true;
}
