/* Two of glibc's private layouts are found by comparing them with what dl_iterate_phdr reports. In
 * _rtld_global the locks are a run of recursive mutexes, dlopen's first, followed by the count of
 * loads. In a link_map the program headers are followed by the entry point and their number. */
#include "capture/agent/core/loader.h"

#include <pthread.h>

#include "capture/agent/core/timing.h"

enum {
    LEAST_LOCKS = 2,
    LINK_MAP_BYTES = 1024,
    FORK_WAIT_MS = 10
};

struct headers {
    const Elf64_Phdr *first;
    uintptr_t entry;
    uint16_t count;
};

static size_t headers_offset;
static pthread_mutex_t *lock;
static const uint64_t *adds;
static const struct r_debug *debug;
static _Atomic uint32_t forks, in_library;

static void find_lock(char *from, const char *to, uint64_t adds_now)
{
    for (char *at = from; !lock && at < to; at += sizeof(uint64_t)) {
        pthread_mutex_t *first = (pthread_mutex_t *)at, *after = first;
        while ((char *)(after + 1) + sizeof *adds <= to &&
               after->__data.__kind == PTHREAD_MUTEX_RECURSIVE)
            after++;
        if (after - first >= LEAST_LOCKS && *(const uint64_t *)after == adds_now) {
            lock = first;
            adds = (const uint64_t *)after;
        }
    }
}

static const struct headers *headers_at(const struct link_map *map, size_t offset)
{
    return (const struct headers *)((const char *)map + offset);
}

static int find_loader(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct dl_phdr_info *program = context;
    if (!program->dlpi_phdr)
        *program = *info;
    struct module module;
    module_describe(&module, info);
    const Elf64_Sym *state = module_definition(&module, "_rtld_global");
    if (!state)
        return 0;
    char *from = (char *)(module.base + state->st_value);
    find_lock(from, from + state->st_size, info->dlpi_adds);
    debug = module_symbol(&module, "_r_debug");
    return 1;
}

bool loader_init(void)
{
    struct dl_phdr_info program = {0};
    dl_iterate_phdr(find_loader, &program);
    for (size_t at = 0; debug && !headers_offset && at < LINK_MAP_BYTES; at += sizeof(void *))
        if (headers_at(debug->r_map, at)->first == program.dlpi_phdr &&
            headers_at(debug->r_map, at)->count == program.dlpi_phnum)
            headers_offset = at;
    return lock && headers_offset;
}

uint64_t loader_adds(void)
{
    return __atomic_load_n(adds, __ATOMIC_RELAXED);
}

bool loader_lock(int64_t most_ms)
{
    struct timespec deadline = timing_deadline(most_ms);
    return (most_ms ? pthread_mutex_timedlock(lock, &deadline) : pthread_mutex_trylock(lock)) == 0;
}

void loader_unlock(void)
{
    pthread_mutex_unlock(lock);
}

const struct link_map *loader_first(void)
{
    return debug->r_map;
}

void loader_describe(struct module *module, const struct link_map *map)
{
    const struct headers *headers = headers_at(map, headers_offset);
    module_describe(module, &(struct dl_phdr_info){.dlpi_addr = map->l_addr,
                                                   .dlpi_name = map->l_name,
                                                   .dlpi_phdr = headers->first,
                                                   .dlpi_phnum = headers->count});
}

bool loader_enter_library(void)
{
    in_library++;
    if (forks == 0)
        return true;
    in_library--;
    return false;
}

void loader_leave_library(void)
{
    in_library--;
}

void loader_before_fork(void)
{
    forks++;
    for (int64_t since_ns = timing_now_ns(); in_library && timing_pause(since_ns, FORK_WAIT_MS);)
        continue;
}

void loader_after_fork(bool in_child)
{
    if (in_child)
        forks = in_library = 0;
    else
        forks--;
}
