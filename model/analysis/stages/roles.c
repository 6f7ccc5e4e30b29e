/* Stages are told apart by kind and name, so labels that differ only in flags share one.
 * The words "clock" and "own thread" are the agent's, and are stored in captures. */
#include "model/analysis/stages/roles.h"

#include <stdlib.h>
#include <string.h>

#include "model/naming/frameworks.h"
#include "model/naming/names.h"

enum {
    NAME_BYTES = 4096
};

static bool call_blocks(const char *name)
{
    return strstr(name, "Synchronize") || (strstr(name, "Memcpy") && !strstr(name, "Async"));
}

static enum role_kind kind_of(const struct trace *trace, const struct label *label, unsigned traits)
{
    const char *name = trace_text(trace, label->name);
    switch (label->kind) {
    case SLICE_RANGE:
    case SLICE_SPAN:
        /* Only the end was seen of one that began before the window. */
        if ((label->flags & LABEL_CUT_START) && (label->flags & LABEL_UNNAMED))
            return ROLE_NONE;
        return traits & RANGE_NOT_WORK ? ROLE_NONE : ROLE_RANGE;
    case SLICE_ELEMENT:
    case SLICE_PROBE:
        return ROLE_ELEMENT;
    case SLICE_ELEMENT_WAIT:
        return strcmp(name, "clock") == 0 ? ROLE_CLOCK_WAIT : ROLE_WAIT;
    case SLICE_TRANSIT:
        return ROLE_TRANSIT;
    case SLICE_CALL:
        return call_blocks(name) ? ROLE_BLOCKING_CALL : ROLE_CALL;
    default:
        return ROLE_NONE;
    }
}

static struct role describe(const struct trace *trace, uint32_t id)
{
    const struct label *label = trace_label(trace, id);
    unsigned traits = label_is_range(label) ? frameworks_traits(trace, id) : 0;
    bool own = label->kind == SLICE_ELEMENT &&
               strcmp(trace_text(trace, label->category), "own thread") == 0;
    return (struct role){
        .kind = kind_of(trace, label, traits),
        .side = own ? SIDE_OWN : SIDE_CALLED,
        .traits = traits,
        .is_span = label->kind == SLICE_SPAN,
        .unnamed = label->flags & LABEL_UNNAMED,
        .cut_start = label->flags & LABEL_CUT_START,
        .cut_end = label->flags & LABEL_CUT_END,
        .stage = NO_ID,
    };
}

struct role *roles_of(struct roles *roles, const struct trace *trace, struct slice slice)
{
    uint64_t key = names_stem_key(trace, slice);
    size_t slot = (slice.label + (uint32_t)key * 37) % COUNT_OF(roles->recent);
    if (roles->recent[slot].item && roles->recent[slot].key == key)
        return &roles->items.items[roles->recent[slot].item - 1];
    if (!roles->keys && !(roles->keys = intern_open()))
        return NULL;
    uint32_t id = intern_add(roles->keys, &key, sizeof key);
    if (id == NO_ID ||
        (id == roles->items.count && !ARRAY_PUSH(roles->items, describe(trace, slice.label))))
        return NULL;
    roles->recent[slot].key = key;
    roles->recent[slot].item = id + 1;
    return &roles->items.items[id];
}

static bool add_stage(struct stage_tally *tally, enum stage_kind kind, const char *name)
{
    struct tally_stage stage = tally_new_stage(strdup(name), tally->process, kind);
    if (stage.figures.name && ARRAY_PUSH(tally->stages, stage))
        return true;
    free(stage.figures.name);
    return false;
}

uint32_t roles_stage(struct roles *roles, struct stage_tally *tally, struct role *role,
                     struct slice slice)
{
    if (role->stage != NO_ID)
        return role->stage;
    const struct label *label = trace_label(tally->trace, slice.label);
    enum stage_kind kind = label_is_range(label)        ? STAGE_RANGE
                           : label->kind == SLICE_PROBE ? STAGE_PROBE
                                                        : STAGE_ELEMENT;
    char buffer[NAME_BYTES], key[1 + NAME_BYTES] = {(char)kind};
    const char *name = frameworks_stage(tally->trace, slice, buffer, sizeof buffer);
    size_t length = strnlen(name, NAME_BYTES);
    memcpy(key + 1, name, length);
    if (!roles->names && !(roles->names = intern_open()))
        return NO_ID;
    uint32_t id = intern_add(roles->names, key, 1 + length);
    if (id == NO_ID || (id == tally->stages.count && !add_stage(tally, kind, name)))
        return NO_ID;
    struct tally_stage *stage = &tally->stages.items[id];
    stage->traits |= role->traits;
    stage->is_span |= role->is_span;
    stage->figures.unnamed |= role->unnamed;
    if (label->kind == SLICE_ELEMENT)
        stage->figures.factory = label->domain;
    if (label->kind == SLICE_PROBE && label->stack)
        stage->figures.site = label->stack;
    return role->stage = id;
}

void roles_release(struct roles *roles)
{
    intern_close(roles->keys);
    intern_close(roles->names);
    free(roles->items.items);
}
