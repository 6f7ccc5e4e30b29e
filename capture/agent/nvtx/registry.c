/* Texts lie in an arena that grows by chunks, and are found again through a trie of their hashes.
 * Nothing is ever removed, so a handle stays good when its domain is destroyed, as GXF does again
 * and again. Categories, threads and streams have a fixed table. */
#include "capture/agent/nvtx/registry.h"

#include <errno.h>
#include <sys/mman.h>

#include "capture/agent/core/ranges.h"

enum {
    CHUNK_BYTES = 1 << 16,
    CHUNKS = 512,
    NAME_SLOTS = 1 << 13,
    PROBES = 64,
    KIND_SHIFT = 60,
};

/* A handle is its offset in the arena. */
struct node {
    _Atomic uint32_t children[4];
    char text[];
};

static _Alignas(struct node) char first_chunk[CHUNK_BYTES];
static char *_Atomic chunks[CHUNKS] = {first_chunk};
static _Atomic uint32_t arena_used = sizeof(struct node), root;

static struct name {
    _Atomic uint64_t key; /* kind, domain and id */
    _Atomic uint32_t handle;
} names[NAME_SLOTS];
static atomic_bool any_name;

static struct node *node_at(uintptr_t handle)
{
    char *chunk = handle < CHUNKS * CHUNK_BYTES ? chunks[handle / CHUNK_BYTES] : NULL;
    return chunk ? (struct node *)(chunk + handle % CHUNK_BYTES) : NULL;
}

static void add_chunk(uint32_t index)
{
    int saved = errno;
    char *none = NULL, *made = mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made != MAP_FAILED && !atomic_compare_exchange_strong(&chunks[index], &none, made))
        munmap(made, CHUNK_BYTES);
    errno = saved;
}

/* 0 when there is no room. A chunk's last bytes stay zero, so any handle leads to a whole text. */
static uint32_t add_node(const char *text, size_t length)
{
    uint32_t size_bytes = (uint32_t)(sizeof(struct node) + length + 4) & ~3U;
    uint32_t used = arena_used, at;
    struct node *node;
    do {
        bool fits = used % CHUNK_BYTES + size_bytes + sizeof(struct node) < CHUNK_BYTES;
        at = fits ? used : (used / CHUNK_BYTES + 1) * CHUNK_BYTES;
        if (at / CHUNK_BYTES < CHUNKS && !node_at(at))
            add_chunk(at / CHUNK_BYTES);
        if (!(node = node_at(at)))
            return 0;
    } while (!atomic_compare_exchange_weak(&arena_used, &used, at + size_bytes));
    memcpy(node->text, text, length);
    return at;
}

uint32_t registry_add(const char *text)
{
    if (!text)
        return 0;
    size_t length = strnlen(text, RANGES_MAX_TEXT_BYTES);
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ hash >> 29 ^ (unsigned char)text[i]) * UINT64_C(0x9e3779b97f4a7c15);
    uint32_t made = 0;
    for (_Atomic uint32_t *link = &root;; hash <<= 2) {
        uint32_t handle = *link;
        if (!handle && !made && !(made = add_node(text, length)))
            return REGISTRY_FULL;
        if (!handle && atomic_compare_exchange_strong(link, &handle, made))
            return made;
        struct node *node = node_at(handle);
        if (!node)
            return REGISTRY_FULL;
        if (strncmp(node->text, text, RANGES_MAX_TEXT_BYTES) == 0)
            return handle;
        link = &node->children[hash >> 62];
    }
}

const char *registry_text(uintptr_t handle)
{
    bool given = handle >= sizeof(struct node) && handle < arena_used && handle % 4 == 0 &&
                 handle % CHUNK_BYTES + sizeof(struct node) < CHUNK_BYTES;
    return given ? node_at(handle)->text : NULL;
}

static uint64_t make_key(enum registry_kind kind, uint32_t domain, uint32_t id)
{
    return (uint64_t)kind << KIND_SHIFT | (uint64_t)(domain % (CHUNKS * CHUNK_BYTES)) << 32 | id;
}

/* The entry with this key, or NULL. With `add`, an empty one becomes that. */
static struct name *find_name(uint64_t key, bool add)
{
    uint64_t hash = key * 0x9e3779b97f4a7c15U >> 40;
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        struct name *name = &names[(hash + probe) % NAME_SLOTS];
        uint64_t found = name->key;
        if (found == 0 && !add)
            break;
        if ((found == 0 && atomic_compare_exchange_strong(&name->key, &found, key)) || found == key)
            return name;
    }
    return NULL;
}

static void announce(uint64_t key, const char *text)
{
    enum registry_kind kind = (enum registry_kind)(key >> KIND_SHIFT);
    if (text && kind != REGISTRY_CATEGORY && gate_on(WIRE_SOURCES_ALL))
        writer_text(writer_own(), kind == REGISTRY_THREAD ? WIRE_THREAD_NAME : WIRE_STREAM_NAME,
                    (uint32_t)key, text);
}

void registry_name(enum registry_kind kind, uint32_t domain, uint32_t id, const char *text)
{
    if (!text)
        return;
    uint64_t key = make_key(kind, domain, id);
    any_name = true;
    struct name *name = find_name(key, true);
    if (name && kind == REGISTRY_STREAM && name->handle)
        return;
    if (name)
        name->handle = registry_add(text);
    announce(key, text);
}

const char *registry_category(uint32_t domain, uint32_t id)
{
    const struct name *name = find_name(make_key(REGISTRY_CATEGORY, domain, id), false);
    return name ? registry_text(name->handle) : NULL;
}

void registry_announce(void)
{
    for (size_t i = 0; any_name && i < NAME_SLOTS; i++)
        if (names[i].key)
            announce(names[i].key, registry_text(names[i].handle));
}

void registry_after_fork(void)
{
    for (size_t i = 0; any_name && i < NAME_SLOTS; i++)
        if (names[i].key >> KIND_SHIFT > REGISTRY_CATEGORY)
            names[i].handle = 0;
}
