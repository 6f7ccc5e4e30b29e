/* Reads strings, numbers, dictionaries and attributes of a running interpreter. An object is its
 * address, and 0 is none. Any of them may be changing or gone, so every read can fail. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_OBJECTS_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_OBJECTS_H

#include "capture/python/python_memory.h"
#include "capture/python/python_runtime.h"

enum {
    PYTHON_NAME_BYTES = 256,
    PYTHON_PATH_BYTES = 1024
};

struct python_view {
    const struct python_runtime *runtime;
    struct python_memory *memory;
};

/* A dictionary's entries, in the order of their insertion. */
struct python_entries {
    uint64_t keys, first, values; /* `values` is 0 where the entries hold them */
    uint32_t count, entry_bytes, value_count;
};

/* Where a search ended, so that a large dictionary is not read again. Starts as zeros. */
struct python_bookmark {
    uint64_t keys;
    uint32_t index;
};

/* As UTF-8, cut to fit. False if it is no string. At most PYTHON_PATH_BYTES. */
bool python_objects_text(struct python_view view, uint64_t string, char *text, size_t size_bytes);
/* An int that fits 64 bits without a sign; otherwise 0. */
uint64_t python_objects_number(struct python_view view, uint64_t number);
bool python_objects_has_type(struct python_view view, uint64_t object, const char *type_name);

/* With a count of 0 if it is no dictionary. */
struct python_entries python_objects_entries(struct python_view view, uint64_t dict);
uint64_t python_objects_key(struct python_view view, const struct python_entries *entries,
                            uint32_t index);
uint64_t python_objects_value(struct python_view view, const struct python_entries *entries,
                              uint32_t index);
uint64_t python_objects_item(struct python_view view, uint64_t dict, const char *key,
                             struct python_bookmark *bookmark);
/* One that the instance itself holds. */
uint64_t python_objects_attribute(struct python_view view, uint64_t object, const char *name);

#endif
