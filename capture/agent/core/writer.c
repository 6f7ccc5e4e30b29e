/* The writing half of the pool. A writer's place is kept in its own memory, so nothing that dstop
 * stores in the pool can make it write elsewhere. Each window has a pool of its own, which stays
 * mapped while a writer holds it; so one that was preempted finishes its record in the old pool. */
#include "capture/agent/core/writer.h"

enum {
    MAX_TEXT_BYTES = 12000
};

_Atomic uint32_t writer_epochs = 1;
static _Atomic size_t word_count;
static _Atomic uint64_t dropped;

void writer_open(struct wire_memory *memory, size_t block_count)
{
    word_count = block_count / 64;
    dropped = 0;
    writer_epochs++;
    gate.pool = memory;
}

void writer_close(void)
{
    gate.pool = NULL;
}

uint64_t writer_take_dropped(void)
{
    return atomic_exchange(&dropped, 0);
}

void writer_drop(void)
{
    dropped++;
}

static void seal_block(struct writer *writer, uint32_t epoch)
{
    if (writer->block && writer->epoch == epoch)
        atomic_store_explicit(&writer->block->state, WIRE_BLOCK_SEALED, memory_order_release);
    writer->block = NULL;
}

void writer_seal(struct writer *writer)
{
    if (writer_hold(writer))
        seal_block(writer, writer_epoch());
    writer_release(writer);
}

/* The lowest free block is always taken, so the middle of the pool tells. */
bool writer_has_room(struct writer *writer)
{
    const struct wire_memory *pool = writer_hold(writer);
    bool room = pool && __builtin_popcountll(pool->control.taken[word_count / 2]) < 32;
    writer_release(writer);
    return room;
}

static struct wire_block *take_block(struct wire_memory *pool, size_t words)
{
    for (size_t word = 0; word < words; word++) {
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

static void start_block(struct writer *writer, struct wire_memory *pool, struct wire_block *block)
{
    writer->block = block;
    writer->used = 0;
    if (writer->gap) {
        struct wire_head gap = {WIRE_GAP, sizeof gap, 0, timing_now_ns()};
        memcpy(block->records, &gap, sizeof gap);
        writer->used = sizeof gap;
        writer->gap = false;
    }
    block->tid = writer->tid;
    block->sequence = atomic_fetch_add(&pool->control.next_sequence, 1);
    atomic_store_explicit(&block->used, 0, memory_order_relaxed);
    atomic_store_explicit(&block->state, WIRE_BLOCK_OPEN, memory_order_release);
}

bool writer_next_block(struct writer *writer, struct wire_memory *pool)
{
    /* These two are this pool's if it is still the open one: its address cannot be used again. */
    uint32_t epoch = writer_epochs;
    size_t words = word_count;
    struct wire_block *block = NULL;
    if (gate.pool == pool) {
        seal_block(writer, epoch);
        writer->gap = writer->gap && writer->epoch == epoch;
        writer->epoch = epoch;
        block = take_block(pool, words);
    }
    if (block) {
        start_block(writer, pool, block);
        return true;
    }
    writer->gap = true;
    atomic_fetch_add(
        writer->tid ? &pool->control.status.dropped : &pool->control.status.gpu_dropped, 1);
    writer_release(writer);
    return false;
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

void writer_copy(const struct wire_head *record)
{
    struct writer *writer = writer_own();
    void *room = writer_begin(writer, record->type, record->size_bytes);
    if (!room)
        return;
    memcpy(room, record, record->size_bytes);
    writer_end(writer);
}
