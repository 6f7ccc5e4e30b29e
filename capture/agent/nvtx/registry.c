/* An arena of texts and two fixed hash tables. Nothing is ever removed, so a handle stays good when
 * its domain is destroyed, as GXF does again and again. Untouched pages cost nothing. */
#include "capture/agent/nvtx/registry.h"

#include <pthread.h>
#include <string.h>

#include "capture/agent/core/writer.h"

enum {
    ARENA_BYTES = 1 << 21,
    TEXT_SLOTS = 1 << 15,
    NAME_SLOTS = 1 << 13,
    PROBES = 64,
    MAX_TEXT_BYTES = 1000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char arena[ARENA_BYTES];
static _Atomic uint32_t arena_used = 1;
static uint32_t text_slots[TEXT_SLOTS];

static struct name {
    _Atomic uint64_t key; /* kind, domain and id; stored after `handle` */
    _Atomic uint32_t handle;
} names[NAME_SLOTS];

static uint32_t add_locked(const char *text)
{
    size_t length = strnlen(text, MAX_TEXT_BYTES);
    uint32_t hash = 2166136261U, used = arena_used;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 16777619U;
    for (uint32_t probe = 0; probe < PROBES; probe++) {
        uint32_t *slot = &text_slots[(hash + probe) % TEXT_SLOTS];
        if (*slot && strncmp(arena + *slot, text, MAX_TEXT_BYTES) == 0)
            return *slot;
        if (*slot)
            continue;
        if (used + length + 1 > ARENA_BYTES)
            break;
        memcpy(arena + used, text, length);
        arena_used = used + (uint32_t)length + 1;
        return *slot = used;
    }
    return 0;
}

uint32_t registry_add(const char *text)
{
    if (!text)
        return 0;
    pthread_mutex_lock(&lock);
    uint32_t handle = add_locked(text);
    pthread_mutex_unlock(&lock);
    return handle;
}

const char *registry_text(uintptr_t handle)
{
    return handle && handle < arena_used ? arena + handle : NULL;
}

static uint64_t make_key(enum registry_kind kind, uint32_t domain, uint32_t id)
{
    return (uint64_t)kind << 60 | (uint64_t)(domain % ARENA_BYTES) << 32 | id;
}

/* The entry with this key, or the empty one where it would go, or NULL. */
static struct name *find_name(uint64_t key)
{
    uint64_t hash = key * 0x9e3779b97f4a7c15U >> 40;
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        struct name *name = &names[(hash + probe) % NAME_SLOTS];
        uint64_t found = name->key;
        if (found == key || found == 0)
            return name;
    }
    return NULL;
}

static void announce(uint64_t key, const char *text)
{
    enum registry_kind kind = (enum registry_kind)(key >> 60);
    if (text && kind != REGISTRY_CATEGORY && writer_on(~WRITER_DORMANT))
        writer_text(writer_own(), kind == REGISTRY_THREAD ? WIRE_THREAD_NAME : WIRE_STREAM_NAME,
                    (uint32_t)key, text);
}

void registry_name(enum registry_kind kind, uint32_t domain, uint32_t id, const char *text)
{
    if (!text)
        return;
    uint64_t key = make_key(kind, domain, id);
    pthread_mutex_lock(&lock);
    struct name *name = find_name(key);
    bool ignored = name && kind == REGISTRY_STREAM && name->handle;
    if (name && !ignored) {
        name->handle = add_locked(text);
        name->key = key;
    }
    pthread_mutex_unlock(&lock);
    if (!ignored)
        announce(key, text);
}

const char *registry_category(uint32_t domain, uint32_t id)
{
    uint64_t key = make_key(REGISTRY_CATEGORY, domain, id);
    const struct name *name = find_name(key);
    return name && name->key == key ? registry_text(name->handle) : NULL;
}

void registry_announce(void)
{
    for (size_t i = 0; i < NAME_SLOTS; i++)
        if (names[i].key)
            announce(names[i].key, registry_text(names[i].handle));
}

void registry_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void registry_after_fork(int in_child)
{
    /* The parent's threads and streams are not the child's. */
    for (size_t i = 0; in_child && arena_used > 1 && i < NAME_SLOTS; i++)
        if (names[i].key >> 60 > REGISTRY_CATEGORY)
            names[i].handle = 0;
    pthread_mutex_unlock(&lock);
}
