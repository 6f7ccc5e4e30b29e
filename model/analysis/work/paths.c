/* A framework's bookkeeping is no part of a path. GStreamer elements nest along the pipeline, so
 * only the innermost counts, and only for work that has no range inside it. */
#include "model/analysis/work/paths.h"

#include <stdlib.h>
#include <string.h>

#include "model/naming/frameworks.h"
#include "model/naming/names.h"
#include "model/trace/correlation.h"

enum {
    MAX_DEPTH = 8,
    MAX_AROUND = 256,
    NAME_BYTES = 200,
    /* So many names of one shape, each used once, hold a counter. */
    COUNTER_NAMES = 4,
};

struct meaning {
    uint32_t name; /* in `names` */
    unsigned traits;
    bool counted, nameless;
};

struct paths {
    const struct trace *trace;
    struct intern *names, *stems, *steps;
    ARRAY(struct meaning) meanings; /* by stem */
    ARRAY(struct path) nodes;       /* by step */
};

/* The name without its numbers. */
static uint32_t shape_of(struct paths *paths, const char *name)
{
    char shape[NAME_BYTES];
    size_t length = 0;
    for (; *name && length < sizeof shape; name++)
        if (*name < '0' || *name > '9')
            shape[length++] = *name;
        else if (length == 0 || shape[length - 1] != 'N')
            shape[length++] = 'N';
    return intern_add(paths->names, shape, length);
}

static uint32_t step(struct paths *paths, uint32_t parent, struct meaning meaning)
{
    uint32_t key[] = {parent, meaning.name};
    uint32_t id = meaning.name == NO_ID ? NO_ID : intern_add(paths->steps, key, sizeof key);
    if (id != paths->nodes.count)
        return id;
    struct path above = parent == NO_ID ? (struct path){0} : paths->nodes.items[parent];
    const char *name = intern_key(paths->names, meaning.name),
               *digits = strpbrk(name, "0123456789");
    uint32_t shape = shape_of(paths, name);
    if (shape == NO_ID)
        return NO_ID;
    struct path node = {.name = name,
                        .shape = intern_key(paths->names, shape),
                        .number = digits ? (uint32_t)strtoul(digits, NULL, 10) : NO_ID,
                        .parent = parent,
                        .depth = above.depth + (parent != NO_ID),
                        .counted = meaning.counted,
                        .nameless = meaning.nameless,
                        .scheduled = above.scheduled || meaning.traits & RANGE_SCHEDULED,
                        .last_start_ns = TIME_MIN};
    return ARRAY_PUSH(paths->nodes, node) ? id : NO_ID;
}

struct paths *paths_open(const struct trace *trace)
{
    struct paths *paths = calloc(1, sizeof *paths);
    if (!paths)
        return NULL;
    *paths = (struct paths){
        .trace = trace, .names = intern_open(), .stems = intern_open(), .steps = intern_open()};
    if (paths->names && paths->stems && paths->steps &&
        step(paths, NO_ID, (struct meaning){.name = intern_add(paths->names, "", 0)}) == PATH_ROOT)
        return paths;
    paths_close(paths);
    return NULL;
}

void paths_close(struct paths *paths)
{
    if (!paths)
        return;
    intern_close(paths->names);
    intern_close(paths->stems);
    intern_close(paths->steps);
    free(paths->meanings.items);
    free(paths->nodes.items);
    free(paths);
}

/* Its name is NO_ID when memory runs out. */
static struct meaning meaning_of(struct paths *paths, struct slice range)
{
    uint64_t key = names_stem_key(paths->trace, range);
    uint32_t id = intern_add(paths->stems, &key, sizeof key);
    if (id < paths->meanings.count)
        return paths->meanings.items[id];
    char model[NAME_BYTES], whole[NAME_BYTES], stem[NAME_BYTES];
    const char *name = frameworks_model(paths->trace, range, model, sizeof model);
    struct meaning meaning = {
        intern_add(paths->names, name, strlen(name)), frameworks_traits(paths->trace, range.label),
        strcmp(name, names_whole(paths->trace, range, whole, sizeof whole)) != 0 &&
            strcmp(name, names_stem(paths->trace, range, stem, sizeof stem)) == 0,
        trace_label(paths->trace, range.label)->flags & LABEL_UNNAMED};
    if (id == NO_ID || !ARRAY_PUSH(paths->meanings, meaning))
        meaning.name = NO_ID;
    return meaning;
}

/* Keeps the ranges that can name a model, and returns how many. */
static size_t keep_ranges(const struct trace *trace, struct placed *around, size_t count)
{
    size_t kept = 0;
    bool only_element = false;
    for (size_t i = 0; i < count; i++) {
        const struct label *label = trace_label(trace, around[i].slice.label);
        bool element = label->kind == SLICE_ELEMENT;
        if (!element && !label_is_range(label))
            continue;
        if (element || only_element)
            kept = 0;
        only_element = element;
        /* A start/end range that merely overlaps the next one does not hold it. */
        while (kept > 0 && around[kept - 1].slice.end_ns < around[i].slice.end_ns)
            kept--;
        around[kept++] = around[i];
    }
    return kept;
}

static bool is_named(const struct paths *paths, uint32_t id, const char *name)
{
    while (id != PATH_ROOT && paths->nodes.items[id].name != name)
        id = paths->nodes.items[id].parent;
    return id != PATH_ROOT;
}

static bool descend(struct paths *paths, const struct placed *ranges, size_t count,
                    int64_t earlier_ns, struct path_memo *memo)
{
    for (size_t i = 0; i < count; i++) {
        struct meaning meaning = meaning_of(paths, ranges[i].slice);
        if (meaning.name == NO_ID)
            return false;
        if (meaning.traits & RANGE_FOLDS) {
            memo->whole_ns = ranges[i].slice.start_ns | 1;
            break;
        }
        if (meaning.traits & (RANGE_NOT_WORK | RANGE_IN_TO_OUT | RANGE_ENVELOPE) ||
            paths->nodes.items[memo->path].depth == MAX_DEPTH ||
            is_named(paths, memo->path, intern_key(paths->names, meaning.name)))
            continue;
        if ((memo->path = step(paths, memo->path, meaning)) == NO_ID)
            return false;
        struct path *node = &paths->nodes.items[memo->path];
        if (memo->entered == 0 && ranges[i].slice.start_ns > earlier_ns)
            memo->entered = (uint8_t)node->depth;
        node->instances += ranges[i].slice.start_ns > node->last_start_ns;
        node->last_start_ns = max_ns(node->last_start_ns, ranges[i].slice.start_ns);
    }
    return true;
}

bool paths_find(struct paths *paths, uint32_t thread, struct span call, struct path_memo *memo)
{
    struct placed around[MAX_AROUND];
    size_t count = correlation_around(paths->trace, thread, call, around, MAX_AROUND);
    count = keep_ranges(paths->trace, around, count);
    struct placed inner = count ? around[count - 1] : (struct placed){0};
    int64_t earlier_ns = memo->call_ns ? memo->call_ns : TIME_MIN;
    memo->call_ns = call.from_ns;
    memo->entered = 0;
    if (count == memo->ranges && inner.lane == memo->lane && inner.slice.label == memo->label &&
        inner.slice.start_ns == memo->start_ns)
        return true;
    *memo = (struct path_memo){.path = PATH_ROOT,
                               .lane = inner.lane,
                               .label = inner.slice.label,
                               .start_ns = inner.slice.start_ns,
                               .ranges = count,
                               .call_ns = call.from_ns};
    return descend(paths, around, count, earlier_ns, memo);
}

struct shape_use {
    uint32_t first_name;
    uint64_t others, instances; /* nodes with another name, and their instances */
};

uint32_t *paths_settle(struct paths *paths)
{
    size_t count = paths->nodes.count;
    uint32_t *became = calloc(count + 1, sizeof *became);
    struct shape_use *uses = calloc(intern_count(paths->names) + count, sizeof *uses);
    bool ok = became && uses;
    for (uint32_t id = 1; ok && id < count; id++) {
        uint32_t name = ((const uint32_t *)intern_key(paths->steps, id))[1];
        if (!(ok = (became[id] = shape_of(paths, paths->nodes.items[id].name)) != NO_ID))
            break;
        struct shape_use *use = &uses[became[id]];
        use->first_name = use->first_name ? use->first_name : name;
        use->others += name != use->first_name;
        use->instances += name != use->first_name ? paths->nodes.items[id].instances : 0;
    }
    for (uint32_t id = 1; ok && id < count; id++) {
        struct path node = paths->nodes.items[id];
        struct shape_use use = uses[became[id]];
        bool counter = use.others >= COUNTER_NAMES && use.instances < 2 * use.others;
        uint32_t name = counter ? became[id] : ((const uint32_t *)intern_key(paths->steps, id))[1];
        became[id] = step(paths, became[node.parent],
                          (struct meaning){name, node.scheduled ? RANGE_SCHEDULED : 0,
                                           counter || node.counted, node.nameless});
        if ((ok = became[id] != NO_ID) && became[id] != id)
            paths->nodes.items[became[id]].instances += node.instances;
    }
    free(uses);
    if (ok)
        return became;
    free(became);
    return NULL;
}

const struct path *paths_get(const struct paths *paths, uint32_t id)
{
    return &paths->nodes.items[id];
}

uint32_t paths_toward(const struct paths *paths, uint32_t ancestor, uint32_t id)
{
    while (id != NO_ID && paths->nodes.items[id].parent != ancestor)
        id = paths->nodes.items[id].parent;
    return id;
}

uint32_t paths_common(const struct paths *paths, uint32_t a, uint32_t b)
{
    while (a != b) {
        uint32_t *deeper = paths->nodes.items[a].depth < paths->nodes.items[b].depth ? &b : &a;
        *deeper = paths->nodes.items[*deeper].parent;
    }
    return a;
}
