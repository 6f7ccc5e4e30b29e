/* Reading all mappings takes a millisecond in a large process, and holds up its own calls of mmap.
 * So they are read only when an address is in none, or the check of a single one fails. */
#include "capture/symbols/address_space.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "capture/symbols/mapped_file.h"
#include "model/base/clock.h"

#define CHECK_NS (2 * MS_NS)
#define UNSURE_NS (250 * MS_NS)
#define BURST_NS (5 * SECOND_NS) /* the reads that this much time pays for may come at once */

enum {
    READ_COST_FACTOR = 200,
    MOST_MAPPINGS = 1 << 14,
    MOST_RETIRED = 32,
    KEY_OFFSET_BITS = 36
};

struct code_mapping {
    struct mapped_file mapped;
    uint64_t number, shift;
    int64_t seen_ns; /* when it was last known to be there */
    int64_t gone_ns; /* when it was first known not to be, once it has retired */
    struct object_file *file;
    bool opened, lasting;
};

typedef ARRAY(struct code_mapping) code_mappings;

struct address_space {
    struct mapped_process process;
    uint64_t start_ticks, numbered;
    int64_t read_ns, paid_ns;
    bool ended;
    code_mappings live, retired; /* by address, and oldest first */
};

static void release(struct code_mapping *mapping)
{
    object_file_close(mapping->file);
    free(mapping->mapped.path);
}

static void release_all(code_mappings *mappings)
{
    for (size_t i = 0; i < mappings->count; i++)
        release(&mappings->items[i]);
    free(mappings->items);
}

/* Whether it is of code that is never unloaded. */
static bool is_lasting(const char *path)
{
    static const char *const names[] = {"/libc.so",      "/libc-2.",  "/libpthread",
                                        "/libstdc++.so", "/ld-linux", "[vdso]"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strstr(path, names[i]))
            return true;
    return false;
}

static bool take_mapping(const struct proc_mapping *mapping, void *context)
{
    static const char suffix[] = " (deleted)";
    code_mappings *found = context;
    if (!strchr(mapping->permissions, 'x'))
        return true;
    size_t length = strlen(mapping->path), kept = length - strlen(suffix);
    bool deleted = length > strlen(suffix) && strcmp(mapping->path + kept, suffix) == 0;
    struct code_mapping code = {
        .mapped = {mapping->from, mapping->to, mapping->offset, mapping->inode,
                   strndup(mapping->path, deleted ? kept : length), deleted},
        .lasting = is_lasting(mapping->path)};
    if (code.mapped.path && ARRAY_PUSH(*found, code))
        return found->count < MOST_MAPPINGS;
    free(code.mapped.path);
    return false;
}

static bool holds(const struct code_mapping *mapping, uint64_t address)
{
    return mapping->mapped.from <= address && address < mapping->mapped.to;
}

static struct code_mapping *search(const code_mappings *mappings, uint64_t address)
{
    size_t low = 0, high = mappings->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (mappings->items[middle].mapped.to <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < mappings->count && holds(&mappings->items[low], address) ? &mappings->items[low]
                                                                          : NULL;
}

static bool continues(const struct code_mapping *old, const struct code_mapping *next)
{
    return next && next->mapped.from == old->mapped.from &&
           next->mapped.inode == old->mapped.inode && next->mapped.offset == old->mapped.offset &&
           (!old->file || object_file_is_intact(old->file));
}

static void retire(struct address_space *space, struct code_mapping *mapping)
{
    code_mappings *retired = &space->retired;
    if (retired->count == MOST_RETIRED) {
        release(&retired->items[0]);
        memmove(retired->items, retired->items + 1, --retired->count * sizeof *retired->items);
    }
    mapping->gone_ns = clock_now_ns();
    if (mapping->mapped.inode == 0 || !ARRAY_PUSH(*retired, *mapping))
        release(mapping);
}

static void replace_live(struct address_space *space, code_mappings found)
{
    for (size_t i = 0; i < found.count; i++) {
        found.items[i].number = ++space->numbered;
        found.items[i].seen_ns = space->read_ns;
    }
    for (size_t i = 0; i < space->live.count; i++) {
        struct code_mapping *old = &space->live.items[i], *next = search(&found, old->mapped.from);
        if (!continues(old, next)) {
            retire(space, old);
            continue;
        }
        free(old->mapped.path);
        old->mapped = next->mapped;
        old->seen_ns = next->seen_ns;
        *next = *old;
    }
    free(space->live.items);
    space->live = found;
}

static bool has_memory(int32_t id)
{
    char text[8];
    return proc_read(text, sizeof text, "/proc/%d/maps", id) > 0;
}

/* Once a process's first thread has ended, /proc tells of its memory only under another's id. */
static int32_t id_with_memory(int32_t pid)
{
    proc_ids tids = {0};
    int32_t id = pid;
    if (!has_memory(pid) && proc_threads(pid, &tids) && tids.count > 1)
        id = tids.items[1];
    free(tids.items);
    return id;
}

/* False when reading has taken too much time of late. */
static bool read_mappings(struct address_space *space)
{
    int64_t now_ns = clock_now_ns(), spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (space->paid_ns > now_ns + BURST_NS)
        return false;
    code_mappings found = {0};
    struct proc_stat stat;
    bool read = proc_mappings(space->process.pid, take_mapping, &found);
    /* A process that ends meanwhile cuts the list short. */
    space->ended = !has_memory(space->process.pid) || !proc_stat(space->process.pid, &stat) ||
                   stat.start_ticks != space->start_ticks;
    space->read_ns = now_ns;
    if (read && found.count > 0 && !space->ended)
        replace_live(space, found);
    else
        release_all(&found);
    spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - spent_ns;
    space->paid_ns = max_ns(space->paid_ns, now_ns) + spent_ns * READ_COST_FACTOR;
    return true;
}

static void open_file(const struct address_space *space, struct code_mapping *mapping)
{
    const struct mapped_file *mapped = &mapping->mapped;
    mapping->opened = true;
    mapping->file = mapped_file_open(space->process, mapped);
    if (mapping->file && !object_file_shift(mapping->file, mapped->offset,
                                            mapped->to - mapped->from, &mapping->shift)) {
        object_file_close(mapping->file);
        mapping->file = NULL;
    }
}

/* At once, since a container's volumes go when its last process does. */
static void open_program(struct address_space *space)
{
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", space->process.pid);
    if (readlink(link, path, sizeof path - 1) <= 0)
        return;
    for (size_t i = 0; i < space->live.count; i++) {
        struct code_mapping *mapping = &space->live.items[i];
        if (strcmp(mapping->mapped.path, path) == 0) {
            mapping->lasting = true;
            open_file(space, mapping);
        }
    }
}

struct address_space *address_space_open(int32_t pid)
{
    struct address_space *space = calloc(1, sizeof *space);
    struct proc_stat stat;
    char root[32];
    if (!space)
        return NULL;
    pid = id_with_memory(pid);
    snprintf(root, sizeof root, "/proc/%d/root", pid);
    space->process = (struct mapped_process){pid, open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    space->start_ticks = proc_stat(pid, &stat) ? stat.start_ticks : 0;
    read_mappings(space);
    open_program(space);
    return space;
}

void address_space_close(struct address_space *space)
{
    if (!space)
        return;
    release_all(&space->live);
    release_all(&space->retired);
    if (space->process.root_fd >= 0)
        close(space->process.root_fd);
    free(space);
}

static enum mapped_state check(const struct address_space *space, struct code_mapping *mapping)
{
    if (mapping->mapped.inode == 0)
        return MAPPED_UNSURE;
    int64_t now_ns = clock_now_ns();
    enum mapped_state state = mapping->file && !object_file_is_intact(mapping->file)
                                  ? MAPPED_CHANGED
                                  : mapped_file_check(space->process, &mapping->mapped);
    if (state == MAPPED_SAME)
        mapping->seen_ns = now_ns;
    return state;
}

static struct code_mapping *find_live(struct address_space *space, uint64_t address,
                                      int64_t time_ns)
{
    struct code_mapping *mapping = search(&space->live, address);
    if (space->ended || time_ns == TIME_MAX || time_ns < space->read_ns ||
        (mapping && (mapping->lasting || time_ns - CHECK_NS < mapping->seen_ns)))
        return mapping;
    enum mapped_state state = mapping ? check(space, mapping) : MAPPED_CHANGED;
    if (state == MAPPED_SAME || (state == MAPPED_UNSURE && time_ns - space->read_ns < UNSURE_NS))
        return mapping;
    if (read_mappings(space))
        return search(&space->live, address);
    return state == MAPPED_UNSURE ? mapping : NULL;
}

static struct code_mapping *find_at_time(struct address_space *space, uint64_t address,
                                         int64_t time_ns)
{
    struct code_mapping *live = find_live(space, address, time_ns), *then = NULL;
    for (size_t i = 0; i < space->retired.count; i++) {
        struct code_mapping *old = &space->retired.items[i];
        if (!holds(old, address) || old->gone_ns <= time_ns)
            continue;
        if (then || time_ns <= old->seen_ns)
            return then ? NULL : old;
        then = old;
    }
    /* Between the last sight of one and the first of the next, it may have been either. */
    return then && live ? NULL : then ? then : live;
}

bool address_space_find(struct address_space *space, uint64_t address, int64_t time_ns,
                        struct code_place *place)
{
    struct code_mapping *mapping = find_at_time(space, address, time_ns);
    uint64_t within = mapping ? address - mapping->mapped.from : UINT64_MAX;
    if (within >> KEY_OFFSET_BITS)
        return false;
    if (!mapping->opened)
        open_file(space, mapping);
    *place = (struct code_place){mapping->number << KEY_OFFSET_BITS | within, mapping->mapped.path,
                                 mapping->file, within + mapping->mapped.offset + mapping->shift};
    return true;
}

bool address_space_peek(const struct address_space *space, uint64_t address, uint64_t *word)
{
    return !space->ended && mapped_file_peek(space->process.pid, address, word, sizeof *word);
}
