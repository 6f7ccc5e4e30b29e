/* Only blocks numbered before the read began are taken. A thread seals one block before it numbers
 * the next, so every earlier block of that thread is then whole and among them. */
#include "capture/decode/pool.h"

#include <stdlib.h>
#include <string.h>

static int compare_entries(const void *left, const void *right)
{
    const struct pool_entry *a = left, *b = right;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static size_t list_blocks(struct pool *pool, struct wire_memory *memory)
{
    uint64_t limit = memory->control.next_sequence;
    size_t count = 0;
    for (uint32_t word = 0; word < pool->block_count / 64; word++) {
        for (uint64_t bits = memory->control.taken[word]; bits; bits &= bits - 1) {
            uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(bits);
            if (memory->blocks[index].state == WIRE_BLOCK_FREE)
                continue;
            uint64_t sequence = memory->blocks[index].sequence;
            if (sequence < limit)
                pool->order[count++] = (struct pool_entry){sequence, index};
        }
    }
    qsort(pool->order, count, sizeof *pool->order, compare_entries);
    return count;
}

void pool_read(struct pool *pool, struct wire_memory *memory, pool_bytes *copy)
{
    size_t count = list_blocks(pool, memory);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = pool->order[i].block, from = pool->read_bytes[index];
        struct wire_block *block = &memory->blocks[index];
        bool sealed = block->state == WIRE_BLOCK_SEALED;
        uint32_t used = block->used & ~7U;
        if (used > from && used <= sizeof block->records) {
            struct pool_run run = {block->tid, used - from};
            if (!ARRAY_RESERVE(*copy, copy->count + sizeof run + run.size_bytes))
                return;
            memcpy(copy->items + copy->count, &run, sizeof run);
            memcpy(copy->items + copy->count + sizeof run, block->records + from, run.size_bytes);
            copy->count += sizeof run + run.size_bytes;
            pool->read_bytes[index] = used;
        }
        if (sealed) {
            pool->read_bytes[index] = 0;
            block->state = WIRE_BLOCK_FREE;
            memory->control.taken[index / 64] &= ~(UINT64_C(1) << index % 64);
        }
    }
}
