/* The shapes of dictionaries and of instances changed in 3.11, and those of instances again in
 * each of 3.12 and 3.13. */
#include "capture/python/python_objects.h"

#include <string.h>

enum {
    MOST_ENTRIES = 1 << 16
};

static uint64_t word(struct python_view view, uint64_t address)
{
    return python_memory_word(view.memory, address);
}

static uint64_t type_of(struct python_view view, uint64_t object)
{
    return word(view, object + PYTHON_OBJECT_TYPE);
}

static bool type_is(struct python_view view, uint64_t type, uint64_t flag)
{
    return word(view, type + PYTHON_TYPE_FLAGS) & flag;
}

static size_t encode(uint32_t character, char bytes[4])
{
    /* Python keeps a file name's byte that is not UTF-8 as a lone surrogate. */
    bool is_byte = character < 0x80 || (character >= 0xdc80 && character <= 0xdcff);
    size_t length = is_byte ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(is_byte ? character : 0xff00U >> length | character);
    return length;
}

bool python_objects_text(struct python_view view, uint64_t string, char *text, size_t size_bytes)
{
    const struct python_layout *layout = &view.runtime->version.layout;
    uint64_t header[PYTHON_STRING_STATE / 8 + 1];
    unsigned char characters[PYTHON_PATH_BYTES * 4];
    if (!python_memory_read(view.memory, string, header, sizeof header))
        return false;
    uint64_t type = header[PYTHON_OBJECT_TYPE / 8], state = header[PYTHON_STRING_STATE / 8];
    size_t width = state >> PYTHON_STRING_KIND_SHIFT & PYTHON_STRING_KIND_MASK;
    size_t count = header[PYTHON_OBJECT_SIZE / 8], used = 0;
    bool ascii = state & PYTHON_STRING_ASCII;
    if ((type != view.runtime->string_type && !type_is(view, type, PYTHON_TYPE_IS_STRING)) ||
        (width != 1 && width != 2 && width != 4))
        return false;
    uint64_t data = !(state & PYTHON_STRING_COMPACT) ? word(view, string + layout->compact_data)
                    : ascii                          ? string + layout->ascii_data
                                                     : string + layout->compact_data;
    count = count < size_bytes ? count : size_bytes - 1;
    if (!python_memory_read(view.memory, data, characters, count * width))
        return false;
    if (ascii)
        memcpy(text, characters, used = count);
    for (size_t i = 0; !ascii && i < count; i++) {
        uint32_t character = 0;
        char bytes[4];
        memcpy(&character, characters + i * width, width);
        size_t length = encode(character, bytes);
        if (used + length >= size_bytes)
            break;
        memcpy(text + used, bytes, length);
        used += length;
    }
    text[used] = '\0';
    return true;
}

uint64_t python_objects_number(struct python_view view, uint64_t number)
{
    uint64_t count = word(view, number + PYTHON_OBJECT_SIZE) >>
                     (view.runtime->version.layout.minor < 12 ? 0 : PYTHON_LONG_FLAG_BITS);
    uint32_t digits[3] = {0};
    if (count > 3 || !python_memory_read(view.memory, number + PYTHON_LONG_DIGITS, digits,
                                         count * sizeof *digits))
        return 0;
    return digits[0] | (uint64_t)digits[1] << PYTHON_LONG_DIGIT_BITS |
           (uint64_t)digits[2] << 2 * PYTHON_LONG_DIGIT_BITS;
}

bool python_objects_has_type(struct python_view view, uint64_t object, const char *type_name)
{
    char found[64];
    size_t size_bytes = strlen(type_name) + 1;
    return size_bytes <= sizeof found &&
           python_memory_read(view.memory, word(view, type_of(view, object) + PYTHON_TYPE_NAME),
                              found, size_bytes) &&
           memcmp(found, type_name, size_bytes) == 0;
}

/* An entry ends with its key and its value. */
static struct python_entries read_keys(struct python_view view, uint64_t keys, uint64_t values)
{
    const struct python_version *version = &view.runtime->version;
    struct python_entries entries = {.keys = keys, .entry_bytes = PYTHON_ENTRY_BYTES};
    unsigned char header[PYTHON_KEYS_INDEXES];
    uint64_t count = 0;
    if (version->layout.minor < 11) {
        uint64_t slots = word(view, keys + PYTHON_OLD_KEYS_SLOTS);
        uint64_t index_bytes = slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4;
        entries.first = keys + PYTHON_OLD_KEYS_INDEXES + slots * index_bytes;
        count = word(view, keys + PYTHON_OLD_KEYS_COUNT);
    } else if (python_memory_read(view.memory, keys, header, sizeof header)) {
        entries.first = keys + sizeof header + (1U << (header[PYTHON_KEYS_LOG2_INDEX_BYTES] & 31));
        entries.entry_bytes =
            header[PYTHON_KEYS_KIND] ? PYTHON_STRING_ENTRY_BYTES : PYTHON_ENTRY_BYTES;
        count = word(view, keys + PYTHON_KEYS_COUNT);
    }
    entries.count = entries.value_count = count <= MOST_ENTRIES ? (uint32_t)count : 0;
    entries.values = values ? values + version->values_items : 0;
    /* Values that have a header begin it with their capacity. */
    if (values && version->values_items)
        entries.value_count = word(view, values) & 0xff;
    return entries;
}

struct python_entries python_objects_entries(struct python_view view, uint64_t dict)
{
    if (!type_is(view, type_of(view, dict), PYTHON_TYPE_IS_DICT))
        return (struct python_entries){0};
    return read_keys(view, word(view, dict + PYTHON_DICT_KEYS),
                     word(view, dict + PYTHON_DICT_VALUES));
}

uint64_t python_objects_key(struct python_view view, const struct python_entries *entries,
                            uint32_t index)
{
    return word(view, entries->first + (uint64_t)(index + 1) * entries->entry_bytes - 16);
}

uint64_t python_objects_value(struct python_view view, const struct python_entries *entries,
                              uint32_t index)
{
    if (index >= entries->value_count)
        return 0;
    return word(view, entries->values
                          ? entries->values + (uint64_t)index * 8
                          : entries->first + (uint64_t)(index + 1) * entries->entry_bytes - 8);
}

static uint64_t search(struct python_view view, const struct python_entries *entries,
                       const char *key, struct python_bookmark *bookmark)
{
    char text[PYTHON_NAME_BYTES];
    if (bookmark->keys != entries->keys || bookmark->index > entries->count)
        *bookmark = (struct python_bookmark){entries->keys, 0};
    for (; bookmark->index < entries->count; bookmark->index++)
        if (python_objects_text(view, python_objects_key(view, entries, bookmark->index), text,
                                sizeof text) &&
            strcmp(text, key) == 0)
            return python_objects_value(view, entries, bookmark->index);
    /* The last entry may have been taken out for a moment, as a module is when its import ends. */
    bookmark->index -= bookmark->index < 4 ? bookmark->index : 4;
    return 0;
}

uint64_t python_objects_item(struct python_view view, uint64_t dict, const char *key,
                             struct python_bookmark *bookmark)
{
    struct python_entries entries = python_objects_entries(view, dict);
    return search(view, &entries, key, bookmark);
}

static struct python_entries attributes_of(struct python_view view, uint64_t object)
{
    const struct python_version *version = &view.runtime->version;
    uint64_t type = type_of(view, object), values = 0;
    if (!version->type_cached_keys || !type_is(view, type, PYTHON_TYPE_MANAGED_DICT))
        return python_objects_entries(
            view, word(view, object + word(view, type + PYTHON_TYPE_DICT_OFFSET)));
    uint64_t dict = word(view, object - PYTHON_MANAGED_DICT_BEFORE);
    if (version->layout.minor == 11)
        values = word(view, object - PYTHON_MANAGED_VALUES_BEFORE);
    else if (version->layout.minor == 12)
        values = dict & 1 ? dict + 1 : 0;
    else if (!dict && type_is(view, type, PYTHON_TYPE_INLINE_VALUES))
        values = object + word(view, type + PYTHON_TYPE_BASIC_SIZE);
    return values ? read_keys(view, word(view, type + version->type_cached_keys), values)
                  : python_objects_entries(view, dict);
}

uint64_t python_objects_attribute(struct python_view view, uint64_t object, const char *name)
{
    struct python_entries entries = attributes_of(view, object);
    return search(view, &entries, name, &(struct python_bookmark){0});
}
