/* Open addressing over keys kept in an arena. The table is never more than half full. */
#include "model/base/intern.h"

#include <stdlib.h>
#include <string.h>

#include "model/base/array.h"

enum {
    ARENA_BYTES = 16384
};

struct intern_slot {
    const char *key;
    uint32_t size_bytes;
    uint32_t hash;
};

struct intern {
    ARRAY(struct intern_slot) entries;
    ARRAY(char *) arenas;
    char *spare;
    size_t spare_bytes, arena_bytes;
    uint32_t *slots; /* id + 1, or 0 */
    size_t slot_count;
};

static uint32_t hash_bytes(const char *key, size_t size_bytes)
{
    uint64_t hash = size_bytes, word;
    for (; size_bytes >= 8; size_bytes -= 8, key += 8) {
        memcpy(&word, key, 8);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    for (word = 0; size_bytes > 0; size_bytes--)
        word = word << 8 | (unsigned char)key[size_bytes - 1];
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint32_t)(((hash ^ hash >> 32) * 0x9e3779b97f4a7c15U) >> 32);
}

struct intern *intern_open(void)
{
    return calloc(1, sizeof(struct intern));
}

void intern_close(struct intern *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->arenas.count; i++)
        free(table->arenas.items[i]);
    free(table->arenas.items);
    free(table->entries.items);
    free(table->slots);
    free(table);
}

static uint32_t find(const struct intern *table, const void *key, size_t size_bytes, uint32_t hash)
{
    if (table->slot_count == 0)
        return NO_ID;
    size_t mask = table->slot_count - 1;
    for (size_t at = hash & mask; table->slots[at]; at = (at + 1) & mask) {
        const struct intern_slot *entry = &table->entries.items[table->slots[at] - 1];
        if (entry->hash == hash && entry->size_bytes == size_bytes &&
            memcmp(entry->key, key, size_bytes) == 0)
            return table->slots[at] - 1;
    }
    return NO_ID;
}

static void link_entry(struct intern *table, size_t id)
{
    size_t mask = table->slot_count - 1, at = table->entries.items[id].hash & mask;
    while (table->slots[at])
        at = (at + 1) & mask;
    table->slots[at] = (uint32_t)id + 1;
}

static bool make_slot(struct intern *table)
{
    if (table->entries.count * 2 < table->slot_count)
        return true;
    size_t count = table->slot_count ? table->slot_count * 2 : 64;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    for (size_t id = 0; id < table->entries.count; id++)
        link_entry(table, id);
    return true;
}

static const char *keep(struct intern *table, const void *key, size_t size_bytes)
{
    size_t needed = (size_bytes + 8) & ~(size_t)7;
    if (needed > table->spare_bytes) {
        size_t arena_bytes = needed > ARENA_BYTES ? needed : ARENA_BYTES;
        char *arena = malloc(arena_bytes);
        if (!arena || !ARRAY_PUSH(table->arenas, arena)) {
            free(arena);
            return NULL;
        }
        table->spare = arena;
        table->spare_bytes = arena_bytes;
        table->arena_bytes += arena_bytes;
    }
    char *copy = table->spare;
    memcpy(copy, key, size_bytes);
    copy[size_bytes] = '\0';
    table->spare += needed;
    table->spare_bytes -= needed;
    return copy;
}

uint32_t intern_add(struct intern *table, const void *key, size_t size_bytes)
{
    uint32_t hash = hash_bytes(key, size_bytes), id = find(table, key, size_bytes, hash);
    if (id != NO_ID)
        return id;
    if (size_bytes >= UINT32_MAX || table->entries.count >= NO_ID - 1 || !make_slot(table))
        return NO_ID;
    const char *copy = keep(table, key, size_bytes);
    if (!copy ||
        !ARRAY_PUSH(table->entries, (struct intern_slot){copy, (uint32_t)size_bytes, hash}))
        return NO_ID;
    link_entry(table, table->entries.count - 1);
    return (uint32_t)table->entries.count - 1;
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size_bytes)
{
    return find(table, key, size_bytes, hash_bytes(key, size_bytes));
}

const void *intern_key(const struct intern *table, uint32_t id)
{
    return table->entries.items[id].key;
}

uint32_t intern_count(const struct intern *table)
{
    return (uint32_t)table->entries.count;
}

size_t intern_memory_bytes(const struct intern *table)
{
    return table->arena_bytes + table->entries.count * sizeof(struct intern_slot) +
           table->slot_count * sizeof *table->slots;
}
