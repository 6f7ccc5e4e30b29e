/* Keeps aligned blocks, which never span two pages, in a bounded table. Of each it fetches only the
 * part that is used: a cache line that was read costs the target a miss when it next writes there.
 * For one thread at a time. */
#include "capture/python/python_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "model/base/array.h"

enum {
    BLOCK_BYTES = 1024,
    LINE_BYTES = 64,
    MOST_BLOCKS = 4096, /* past these, each read is a system call */
    KEPT_ROUNDS = 3,
    VECTOR_BLOCKS = 512,
    TWICE_BLOCKS = 16,
    LINGERING_BLOCKS = 6,
    LOWEST_ADDRESS = 4096
};

struct remote_block {
    uint64_t address;
    uint32_t used_round, used_mark, fetched_mark;
    uint16_t from, to; /* the part that is fetched */
    bool readable;
    unsigned char bytes[BLOCK_BYTES];
};

typedef ARRAY(uint16_t) block_list;

struct python_memory {
    int32_t pid;
    uint32_t round, mark;
    bool marking, mixed;
    ARRAY(struct remote_block) blocks;
    block_list marked;
    ARRAY(struct remote_block) earlier; /* the first copies of python_memory_twice */
    block_list slots; /* a hash table of indexes plus one; a power of two, and at most half full */
};

bool python_memory_peek(int32_t pid, uint64_t address, void *bytes, size_t size_bytes)
{
    struct iovec local = {bytes, size_bytes}, remote = {(void *)(uintptr_t)address, size_bytes};
    errno = EFAULT;
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size_bytes;
}

struct python_memory *python_memory_open(int32_t pid)
{
    struct python_memory *memory = calloc(1, sizeof *memory);
    if (memory)
        memory->pid = pid;
    return memory;
}

void python_memory_close(struct python_memory *memory)
{
    if (!memory)
        return;
    free(memory->blocks.items);
    free(memory->marked.items);
    free(memory->earlier.items);
    free(memory->slots.items);
    free(memory);
}

static uint16_t *find_slot(const struct python_memory *memory, uint64_t address)
{
    size_t mask = memory->slots.count - 1, at = address * 0x9e3779b97f4a7c15U >> 40 & mask;
    while (memory->slots.items[at] &&
           memory->blocks.items[memory->slots.items[at] - 1].address != address)
        at = (at + 1) & mask;
    return &memory->slots.items[at];
}

static void index_blocks(struct python_memory *memory)
{
    memset(memory->slots.items, 0, memory->slots.count * sizeof *memory->slots.items);
    for (size_t i = 0; i < memory->blocks.count; i++)
        *find_slot(memory, memory->blocks.items[i].address) = (uint16_t)(i + 1);
}

static size_t aim(struct remote_block *block, struct iovec *local, struct iovec *remote)
{
    size_t size_bytes = (size_t)(block->to - block->from);
    *local = (struct iovec){block->bytes + block->from, size_bytes};
    *remote = (struct iovec){(void *)(uintptr_t)(block->address + block->from), size_bytes};
    return size_bytes;
}

/* The kernel stops at the first block that it cannot read, so the rest take another call. */
static void fetch(struct python_memory *memory, const uint16_t *indexes, size_t count)
{
    struct iovec local[VECTOR_BLOCKS], remote[VECTOR_BLOCKS];
    for (size_t done = 0; done < count;) {
        size_t asked = count - done < VECTOR_BLOCKS ? count - done : VECTOR_BLOCKS;
        for (size_t i = 0; i < asked; i++) {
            aim(&memory->blocks.items[indexes[done + i]], &local[i], &remote[i]);
        }
        ssize_t got_bytes = process_vm_readv(memory->pid, local, asked, remote, asked, 0);
        size_t got = 0;
        for (ssize_t left = got_bytes; got < asked && (left -= (ssize_t)local[got].iov_len) >= 0;)
            got++;
        size_t settled = got == asked || (got_bytes < 0 && errno != EFAULT) ? asked : got + 1;
        for (size_t i = 0; i < settled; i++)
            memory->blocks.items[indexes[done + i]].readable = i < got;
        done += settled;
    }
}

void python_memory_mark(struct python_memory *memory)
{
    memory->mark++;
    memory->marked.count = memory->earlier.count = 0;
    memory->marking = true;
    memory->mixed = false;
}

void python_memory_end_mark(struct python_memory *memory)
{
    memory->marking = false;
}

void python_memory_again(struct python_memory *memory)
{
    fetch(memory, memory->marked.items, memory->marked.count);
    python_memory_mark(memory);
}

/* A thread that has left some frames is likely to come back to them. They are inner ones. */
static void add_lingering(struct python_memory *memory)
{
    for (size_t i = 0, added = 0; i < memory->earlier.count && added < LINGERING_BLOCKS; i++) {
        uint16_t index = (uint16_t)(*find_slot(memory, memory->earlier.items[i].address) - 1);
        uint16_t *marked = memory->marked.items;
        if (memory->blocks.items[index].used_mark == memory->mark)
            continue;
        memmove(marked + added + 1, marked + added,
                (memory->marked.count++ - added) * sizeof index);
        marked[added++] = index;
    }
}

void python_memory_twice(struct python_memory *memory)
{
    struct iovec local[2 * TWICE_BLOCKS], remote[2 * TWICE_BLOCKS];
    add_lingering(memory);
    size_t count = memory->marked.count < TWICE_BLOCKS ? memory->marked.count : TWICE_BLOCKS;
    size_t size_bytes = 0;
    if (!ARRAY_RESERVE(memory->earlier, count))
        count = 0;
    for (size_t i = 0; i < count; i++) {
        struct remote_block *block = &memory->blocks.items[memory->marked.items[i]];
        struct remote_block *copy = &memory->earlier.items[i];
        memcpy(copy, block, offsetof(struct remote_block, bytes));
        size_bytes += aim(copy, &local[count - 1 - i], &remote[count - 1 - i]);
        size_bytes += aim(block, &local[count + i], &remote[count + i]);
        block->readable = true;
    }
    if (process_vm_readv(memory->pid, local, 2 * count, remote, 2 * count, 0) !=
        (ssize_t)size_bytes)
        count = 0;
    if (count < memory->marked.count)
        fetch(memory, memory->marked.items + count, memory->marked.count - count);
    for (size_t i = 0; i < memory->marked.count; i++)
        memory->blocks.items[memory->marked.items[i]].fetched_mark = memory->mark + 1;
    python_memory_mark(memory);
    memory->earlier.count = count;
}

bool python_memory_is_mixed(const struct python_memory *memory)
{
    return memory->mixed;
}

bool python_memory_changed(const struct python_memory *memory, uint64_t address, uint64_t word)
{
    for (size_t i = 0; i < memory->earlier.count; i++) {
        const struct remote_block *copy = &memory->earlier.items[i];
        uint64_t within = address - copy->address;
        if (within >= copy->from && within <= copy->to - sizeof word)
            return memcmp(copy->bytes + within, &word, sizeof word) != 0;
    }
    return false;
}

void python_memory_begin(struct python_memory *memory)
{
    size_t before = memory->blocks.count;
    memory->round++;
    for (size_t i = 0; i < memory->blocks.count;) {
        struct remote_block *block = &memory->blocks.items[i];
        if (block->readable && memory->round - block->used_round <= KEPT_ROUNDS)
            i++;
        else if (i < --memory->blocks.count)
            *block = memory->blocks.items[memory->blocks.count];
    }
    if (memory->blocks.count < before)
        index_blocks(memory);
    for (memory->marked.count = 0; memory->marked.count < memory->blocks.count;
         memory->marked.count++)
        memory->marked.items[memory->marked.count] = (uint16_t)memory->marked.count;
    python_memory_again(memory);
}

static bool make_room(struct python_memory *memory)
{
    size_t count = memory->blocks.count + 1;
    if (count > MOST_BLOCKS || !ARRAY_RESERVE(memory->blocks, count) ||
        !ARRAY_RESERVE(memory->marked, count))
        return false;
    if (count * 2 <= memory->slots.count)
        return true;
    size_t slots = memory->slots.count ? memory->slots.count * 2 : 64;
    if (!ARRAY_RESERVE(memory->slots, slots))
        return false;
    memory->slots.count = slots;
    index_blocks(memory);
    return true;
}

/* NULL when there is no room for it. */
static const struct remote_block *use_block(struct python_memory *memory, uint64_t address,
                                            size_t from, size_t to)
{
    uint16_t slot = memory->slots.count ? *find_slot(memory, address) : 0;
    if (!slot) {
        if (!make_room(memory))
            return NULL;
        struct remote_block *added = &memory->blocks.items[memory->blocks.count];
        added->address = address;
        added->used_mark = added->fetched_mark = memory->mark - 1;
        added->from = BLOCK_BYTES;
        added->to = 0;
        slot = *find_slot(memory, address) = (uint16_t)++memory->blocks.count;
    }
    uint16_t index = (uint16_t)(slot - 1);
    struct remote_block *block = &memory->blocks.items[index];
    if (from < block->from || to > block->to) {
        if (from < block->from)
            block->from = (uint16_t)(from / LINE_BYTES * LINE_BYTES);
        if (to > block->to)
            block->to = (uint16_t)((to + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES);
        fetch(memory, &index, 1);
        block->fetched_mark = memory->mark - 1;
    }
    memory->mixed |= memory->marking && block->fetched_mark != memory->mark;
    if (memory->marking && block->used_mark != memory->mark &&
        memory->marked.count < memory->blocks.count) {
        memory->marked.items[memory->marked.count++] = index;
        block->used_mark = memory->mark;
    }
    block->used_round = memory->round;
    return block;
}

bool python_memory_read(struct python_memory *memory, uint64_t address, void *bytes,
                        size_t size_bytes)
{
    if (address < LOWEST_ADDRESS)
        return false;
    for (unsigned char *to = bytes; size_bytes > 0;) {
        size_t within = address % BLOCK_BYTES;
        size_t part = size_bytes < BLOCK_BYTES - within ? size_bytes : BLOCK_BYTES - within;
        const struct remote_block *block =
            use_block(memory, address - within, within, within + part);
        if (!block)
            return python_memory_peek(memory->pid, address, to, size_bytes);
        if (!block->readable)
            return false;
        memcpy(to, block->bytes + within, part);
        to += part;
        address += part;
        size_bytes -= part;
    }
    return true;
}

uint64_t python_memory_word(struct python_memory *memory, uint64_t address)
{
    uint64_t word;
    return python_memory_read(memory, address, &word, sizeof word) ? word : 0;
}

int32_t python_memory_int(struct python_memory *memory, uint64_t address)
{
    int32_t number;
    return python_memory_read(memory, address, &number, sizeof number) ? number : 0;
}
