/* Two caches, of whole stacks and of single addresses, are keyed by places in mappings, so that a
 * library in another's place is never taken for it. Each starts afresh when it is full. */
#include "capture/symbols/resolver.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/symbols/address_space.h"
#include "model/naming/sites.h"
#include "model/naming/symbol.h"

enum {
    MOST_STACK_CACHE_BYTES = 2 << 20,
    MOST_CACHED_FRAMES = 1 << 15,
    MOST_NAME_BYTES = 4096
};

struct frame_run {
    uint32_t first, count;
};

struct resolver {
    struct trace *trace;
    uint32_t process;
    struct address_space *space;
    struct intern *stack_ids, *place_ids;
    ARRAY(uint32_t) stacks;
    ARRAY(struct frame_run) places;
    ARRAY(struct stack_frame) frames; /* with no callers; outermost first within a run */
    enum object_detail noted;
};

struct resolver *resolver_open(struct trace *trace, uint32_t process)
{
    struct resolver *resolver = process == NO_ID ? NULL : calloc(1, sizeof *resolver);
    if (!resolver)
        return NULL;
    *resolver = (struct resolver){.trace = trace,
                                  .process = process,
                                  .space = address_space_open(trace->processes.items[process].pid),
                                  .noted = OBJECT_LINES};
    if (resolver->space)
        return resolver;
    free(resolver);
    return NULL;
}

void resolver_close(struct resolver *resolver)
{
    if (!resolver)
        return;
    address_space_close(resolver->space);
    intern_close(resolver->stack_ids);
    intern_close(resolver->place_ids);
    free(resolver->stacks.items);
    free(resolver->places.items);
    free(resolver->frames.items);
    free(resolver);
}

void resolver_renumber(struct resolver *resolver, const struct renumbering *renumbering)
{
    resolver->process = forget_index(&renumbering->processes, resolver->process);
}

struct address_space *resolver_space(struct resolver *resolver)
{
    return resolver->space;
}

/* Without a symbol's version, or what a compiler appends for a part or a copy of a function. */
static uint32_t add_function(struct trace *trace, const char *symbol)
{
    char name[MOST_NAME_BYTES];
    if (!symbol)
        return 0;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, symbol[0] == '.' ? "@" : ".@"),
             symbol);
    return symbol_add_kernel(trace, name);
}

static uint32_t add_file(struct trace *trace, const struct source_place *place)
{
    char path[PATH_MAX];
    bool relative = place->file[0] != '/' && place->folder && place->folder[0] == '/';
    snprintf(path, sizeof path, "%s%s%s", relative ? place->folder : "", relative ? "/" : "",
             place->file);
    return trace_add_text(trace, path);
}

/* Nobody expects lines of the system's and the frameworks' code. */
static void note_missing(struct resolver *resolver, const struct code_place *place, uint32_t module)
{
    static const struct {
        enum note_level level;
        const char *text;
    } notes[] = {
        [OBJECT_UNREAD] = {NOTE_WARNING,
                           "could not be read, so stacks do not name its functions. If "
                           "it was replaced or deleted, run dstop with sudo"},
        [OBJECT_EXPORTS] = {NOTE_WARNING, "has no symbols, so stacks name only what it exports. "
                                          "Build it with -g, and do not strip it"},
        [OBJECT_SYMBOLS] = {NOTE_INFO, "has no line tables that dstop can read, so stacks have its "
                                       "functions but no lines. Build it with -g, without -gz"}};
    struct trace *trace = resolver->trace;
    enum object_detail detail = place->file ? object_file_detail(place->file) : OBJECT_UNREAD;
    if (detail >= resolver->noted || place->path[0] != '/' ||
        strncmp(place->path, "/usr/bin/", 9) == 0 || strncmp(place->path, "/bin/", 5) == 0)
        return;
    uint32_t link = trace_add_frame(trace, (struct stack_frame){.file = module, .module = module});
    if (link == NO_ID || sites_is_library(trace, link))
        return;
    resolver->noted = detail;
    trace_add_note(trace, notes[detail].level, "no-symbols", resolver->process, "%s %s",
                   place->path, notes[detail].text);
}

static bool add_frames(struct resolver *resolver, const struct code_place *place)
{
    struct trace *trace = resolver->trace;
    struct source_place found[SOURCE_LINES_MOST_PLACES] = {{0}};
    size_t count = place->file ? object_file_places(place->file, place->address, found) : 1;
    uint32_t module = trace_add_text(trace, place->path[0] ? place->path : "[unknown]");
    if (!ARRAY_RESERVE(resolver->frames, resolver->frames.count + count))
        return false;
    for (size_t i = 0; i < count; i++) {
        bool has_line = found[i].file && found[i].line > 0;
        resolver->frames.items[resolver->frames.count++] =
            (struct stack_frame){.function = add_function(trace, found[i].function),
                                 .file = has_line ? add_file(trace, &found[i]) : module,
                                 .line = has_line ? found[i].line : 0,
                                 .module = module};
    }
    note_missing(resolver, place, module);
    return true;
}

static struct code_place locate(struct resolver *resolver, uint64_t address, int64_t time_ns)
{
    struct code_place place;
    return address_space_find(resolver->space, address, time_ns, &place) && place.path[0]
               ? place
               : (struct code_place){.path = ""};
}

/* The run is empty when memory runs out. */
static struct frame_run frames_at(struct resolver *resolver, struct code_place place)
{
    if (!resolver->place_ids || resolver->frames.count >= MOST_CACHED_FRAMES) {
        intern_close(resolver->place_ids);
        resolver->place_ids = intern_open();
        resolver->places.count = resolver->frames.count = 0;
    }
    uint32_t id = resolver->place_ids && ARRAY_RESERVE(resolver->places, resolver->places.count + 1)
                      ? intern_add(resolver->place_ids, &place.key, sizeof place.key)
                      : NO_ID;
    if (id == resolver->places.count) {
        uint32_t first = (uint32_t)resolver->frames.count;
        resolver->trace->failed |= !add_frames(resolver, &place);
        resolver->places.items[resolver->places.count++] =
            (struct frame_run){first, (uint32_t)resolver->frames.count - first};
    }
    return id == NO_ID ? (struct frame_run){0} : resolver->places.items[id];
}

/* A return address may be the first of the next line or function, so the call's own is used. */
static struct code_place locate_call(struct resolver *resolver, uint64_t address, int64_t time_ns)
{
    return locate(resolver, stack_copy_unsigned(address) - 1, time_ns);
}

static uint32_t add_stack(struct resolver *resolver, const uint64_t *addresses, size_t count,
                          uint32_t stack, int64_t time_ns)
{
    while (count-- > 0) {
        struct frame_run run =
            frames_at(resolver, locate_call(resolver, addresses[count], time_ns));
        for (uint32_t i = 0; i < run.count; i++) {
            struct stack_frame frame = resolver->frames.items[run.first + i];
            frame.caller = stack;
            stack = trace_add_frame(resolver->trace, frame);
        }
    }
    return stack;
}

uint32_t resolver_stack(struct resolver *resolver, const uint64_t *addresses, size_t count,
                        uint32_t caller, int64_t time_ns)
{
    uint64_t key[1 + RESOLVER_MOST_ADDRESSES];
    count = count < RESOLVER_MOST_ADDRESSES ? count : RESOLVER_MOST_ADDRESSES;
    key[0] = caller;
    for (size_t i = 0; i < count; i++)
        key[1 + i] = locate_call(resolver, addresses[i], time_ns).key;
    if (!resolver->stack_ids || intern_memory_bytes(resolver->stack_ids) > MOST_STACK_CACHE_BYTES) {
        intern_close(resolver->stack_ids);
        resolver->stack_ids = intern_open();
        resolver->stacks.count = 0;
    }
    uint32_t id = resolver->stack_ids && ARRAY_RESERVE(resolver->stacks, resolver->stacks.count + 1)
                      ? intern_add(resolver->stack_ids, key, (1 + count) * sizeof *key)
                      : NO_ID;
    if (id == resolver->stacks.count)
        resolver->stacks.items[resolver->stacks.count++] =
            add_stack(resolver, addresses, count, caller, time_ns);
    return id == NO_ID ? NO_ID : resolver->stacks.items[id];
}

uint32_t resolver_function(struct resolver *resolver, uint64_t address, int64_t time_ns)
{
    struct frame_run run =
        frames_at(resolver, locate(resolver, stack_copy_unsigned(address), time_ns));
    return run.count ? trace_add_frame(resolver->trace, resolver->frames.items[run.first]) : NO_ID;
}

uint32_t resolver_cut(struct resolver *resolver)
{
    uint32_t name = trace_add_text(resolver->trace, "[truncated]");
    return trace_add_frame(resolver->trace, (struct stack_frame){.file = name, .module = name});
}
