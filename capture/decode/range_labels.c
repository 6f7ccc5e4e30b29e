/* Most names repeat, so a small cache of whole records spares the trace's four lookups. */
#include "capture/decode/range_labels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/process/proc.h"
#include "model/naming/names.h"

enum {
    CACHED = 256,
    KEY_BYTES = 118,
    MAX_CALLERS = 4096
};

struct range_labels {
    struct entry {
        uint32_t label, arg;
        uint8_t kind, size_bytes;
        char key[KEY_BYTES];
    } cache[CACHED];
    struct intern *callers;
    ARRAY(uint32_t) libraries; /* text ids, by `callers` */
};

struct range_labels *range_labels_open(void)
{
    struct range_labels *labels = calloc(1, sizeof *labels);
    if (labels && (labels->callers = intern_open()))
        return labels;
    free(labels);
    return NULL;
}

void range_labels_close(struct range_labels *labels)
{
    intern_close(labels->callers);
    free(labels->libraries.items);
    free(labels);
}

struct module_search {
    uint64_t address;
    char name[128];
};

static bool find_library(const struct proc_mapping *mapping, void *context)
{
    struct module_search *search = context;
    const char *slash = strrchr(mapping->path, '/');
    if (slash && search->address >= mapping->from && search->address < mapping->to)
        snprintf(search->name, sizeof search->name, "%s", slash + 1);
    return search->address >= mapping->to;
}

static const char *calling_library(struct range_labels *labels, struct trace *trace,
                                   uint32_t process, const char *address)
{
    struct module_search search = {strtoull(address, NULL, 16), "unknown code"};
    uint32_t id = intern_find(labels->callers, &search.address, sizeof search.address);
    if (id != NO_ID)
        return trace_text(trace, labels->libraries.items[id]);
    size_t count = labels->libraries.count;
    if (count == MAX_CALLERS || !ARRAY_RESERVE(labels->libraries, count + 1) ||
        intern_add(labels->callers, &search.address, sizeof search.address) == NO_ID)
        return "unknown code";
    proc_mappings(trace->processes.items[process].pid, find_library, &search);
    labels->libraries.items[labels->libraries.count++] = trace_add_text(trace, search.name);
    return trace_text(trace, labels->libraries.items[count]);
}

static void note_unnamed(struct trace *trace, uint32_t process, enum wire_range_kind kind)
{
    if (kind == WIRE_RANGE_UNNAMED)
        trace_add_note(
            trace, NOTE_WARNING, "unnamed-ranges", process,
            "some ranges were named before dstop attached, so they carry the name of the "
            "library that made them. To keep their names, start with: dstop run -- COMMAND");
    else
        trace_add_note(
            trace, NOTE_INCOMPLETE, "too-many-names", process,
            "process %d has registered more NVTX strings than the agent has room for, so "
            "later ranges carry the name of the library that made them. Register each "
            "name once, with no counter in it",
            trace->processes.items[process].pid);
}

static enum slice_kind kind_of(const struct wire_range *record)
{
    if (record->head.type == WIRE_START || record->head.type == WIRE_EARLIER_START)
        return SLICE_SPAN;
    if (record->head.type == WIRE_MARK || record->head.type == WIRE_TRANSIT)
        return record->head.type == WIRE_MARK ? SLICE_MARK : SLICE_TRANSIT;
    return record->kind == WIRE_RANGE_ELEMENT        ? SLICE_ELEMENT
           : record->kind == WIRE_RANGE_ELEMENT_WAIT ? SLICE_ELEMENT_WAIT
           : record->kind == WIRE_RANGE_PROBE        ? SLICE_PROBE
                                                     : SLICE_RANGE;
}

static struct slice make_slice(struct range_labels *labels, struct trace *trace, uint32_t process,
                               const struct wire_range *record, const char *domain,
                               const char *category)
{
    struct label label = {.kind = (uint16_t)kind_of(record),
                          .domain = trace_add_text(trace, domain),
                          .category = trace_add_text(trace, category)};
    struct slice slice = {0};
    if (record->kind == WIRE_RANGE_UNNAMED || record->kind == WIRE_RANGE_NO_ROOM) {
        char name[256];
        note_unnamed(trace, process, record->kind);
        snprintf(name, sizeof name, "(%s%s%s)",
                 calling_library(labels, trace, process, record->texts),
                 category[0] ? ", category " : "", category);
        label.name = trace_add_text(trace, name);
        label.flags = LABEL_UNNAMED;
    } else if (slice_descriptors[label.kind].sources >> SOURCE_RANGES & 1) {
        slice.arg = names_set(trace, &label, record->texts);
    } else {
        label.name = trace_add_text(trace, record->texts);
    }
    slice.label = trace_add_label(trace, &label);
    return slice;
}

struct slice range_labels_slice(struct range_labels *labels, struct trace *trace, uint32_t process,
                                const struct wire_range *record)
{
    const char *domain = strchr(record->texts, '\0') + 1, *category = strchr(domain, '\0') + 1;
    size_t size_bytes = (size_t)(strchr(category, '\0') - record->texts);
    if (size_bytes > KEY_BYTES)
        return make_slice(labels, trace, process, record, domain, category);
    uint8_t kind = (uint8_t)((kind_of(record) + 1) << 4 | (record->kind & 15U));
    uint32_t hash = kind;
    for (size_t i = 0; i < size_bytes; i++)
        hash = hash * 31 + (unsigned char)record->texts[i];
    struct entry *entry = &labels->cache[hash % CACHED];
    if (entry->kind != kind || entry->size_bytes != size_bytes ||
        memcmp(entry->key, record->texts, size_bytes) != 0) {
        struct slice made = make_slice(labels, trace, process, record, domain, category);
        *entry = (struct entry){made.label, made.arg, kind, (uint8_t)size_bytes, ""};
        memcpy(entry->key, record->texts, size_bytes);
    }
    return (struct slice){.label = entry->label, .arg = entry->arg};
}
