/* The loader's lock is held only in short turns, so that the target's dlopen hardly waits. The list
 * can change between two turns, so what has been done is remembered by module, not by position, and
 * a program that loads libraries without end cannot make the work start over. */
#include "capture/agent/core/hooks.h"

#include <string.h>

#include "capture/agent/core/loader.h"
#include "capture/agent/core/timing.h"

enum {
    SLOTS = 2048,
    LOCK_WAIT_MS = 2,
    TURN_MS = 2,
};

struct known {
    uint64_t key; /* 0 when free */
    void *const *witness;
    uint16_t looked, hooked; /* a bit for each row of the table */
};

static struct known modules[SLOTS];
static size_t module_count;
static struct hooks_report found;
static uint64_t done_adds, new_count; /* `done_adds` is 0 until the window's first pass is over */
static uint16_t done_rows;

static uint64_t key_of(const struct link_map *map)
{
    uint64_t hash = map->l_addr ^ (uintptr_t)map->l_ld << 20;
    for (const char *at = map->l_name; at && *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return hash * UINT64_C(0x9e3779b97f4a7c15) | 1;
}

/* Finds, or else adds. NULL when the table is full. */
static struct known *know(const struct link_map *map)
{
    uint64_t key = key_of(map);
    size_t at = (key >> 32) % SLOTS;
    while (modules[at].key && modules[at].key != key)
        at = (at + 1) % SLOTS;
    struct known *known = &modules[at];
    if (known->key && !known->witness)
        return known;
    if (known->key) {
        struct module module;
        loader_describe(&module, map);
        if (module_holds(&module, (uintptr_t)known->witness, sizeof(void *), PF_W) &&
            module_is_agent(*known->witness))
            return known;
    } else if (module_count == SLOTS - 1) {
        return NULL;
    } else {
        module_count++;
    }
    *known = (struct known){.key = key};
    new_count++;
    return known;
}

/* False if it has to be visited again. */
static bool visit(source_list table, const struct link_map *map, struct known *known, uint16_t rows,
                  bool hooking)
{
    struct module module;
    loader_describe(&module, map);
    if (module_holds(&module, (uintptr_t)visit, 1, PF_X))
        return true;
    bool again = false;
    for (size_t row = 0; table[row]; row++) {
        const struct agent_source *source = table[row];
        if (rows >> row & 1 && !hooking && source->look)
            source->look(&module);
        unsigned findings = rows >> row & 1 && hooking && source->hook ? source->hook(&module) : 0;
        found.in_use |= findings & SOURCE_IN_USE ? source->gives : 0;
        found.in_use_count += (findings & SOURCE_IN_USE) != 0;
        found.findings |= findings;
        again |= (findings & SOURCE_AGAIN) != 0;
    }
    known->witness = module.witness ? module.witness : known->witness;
    return !again;
}

static bool pass(source_list table, uint16_t rows, bool hooking, int64_t end_ns)
{
    for (const struct link_map *map = loader_first(); map; map = map->l_next) {
        struct known *known = know(map);
        if (!known) { /* as a rule it is full of modules that have gone */
            memset(modules, 0, sizeof modules);
            module_count = 0;
            return false;
        }
        uint16_t *done = hooking ? &known->hooked : &known->looked;
        if (!(rows & ~*done))
            continue;
        if (!visit(table, map, known, rows & (uint16_t) ~*done, hooking))
            return false;
        *done |= rows;
        if (timing_now_ns() > end_ns && map->l_next)
            return false;
    }
    return true;
}

void hooks_begin(void)
{
    done_adds = 0;
}

bool hooks_update(source_list table, uint32_t sources, struct hooks_report *report)
{
    uint16_t rows = 0;
    for (size_t row = 0; table[row]; row++)
        if (!table[row]->gives || table[row]->gives & sources)
            rows |= (uint16_t)(1U << row);
    *report = (struct hooks_report){.findings = found.findings};
    if (loader_adds() == done_adds && !(rows & ~done_rows))
        return true;
    if (!loader_lock(LOCK_WAIT_MS))
        return false;
    int64_t end_ns = timing_now_ns() + TURN_MS * TIMING_MS_NS;
    uint64_t adds = loader_adds();
    bool done = pass(table, rows, false, end_ns) && pass(table, rows, true, end_ns);
    loader_unlock();
    if (!done)
        return false;
    *report = found;
    if (done_adds && adds - done_adds > new_count)
        report->unseen_count = (uint32_t)(adds - done_adds - new_count);
    found = (struct hooks_report){.findings = found.findings};
    new_count = 0;
    done_adds = adds;
    done_rows = rows;
    return true;
}

void hooks_after_fork(void)
{
    found = (struct hooks_report){.findings = found.findings};
}
