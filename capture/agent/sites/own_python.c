/* Code and stacks are known by 64-bit keys. Freed code's address is soon used again, so its key is
 * made from its version or, in a Python that has none, from what it holds. */
#include "capture/agent/sites/own_python.h"

#include "capture/agent/sites/interpreter.h"
#include "capture/agent/sites/site_parts.h"

enum {
    WAYS = 4,
    TABLE_END_BYTES = 256, /* of a long line table, only the ends go into the key */
    MOST_CHARACTERS = 1000,
    MOST_TABLE_BYTES = WIRE_STACK_BYTES - 2 * 4 * MOST_CHARACTERS,
};

struct characters {
    struct site_piece piece;
    uint8_t width;
};

struct code_parts {
    struct characters name, file;
    struct site_piece table;
    int32_t first_line;
};

static inline uint64_t word_at(const char *object, size_t offset)
{
    uint64_t word;
    __builtin_memcpy(&word, object + offset, sizeof word);
    return word;
}

static inline const char *pointer_at(const char *object, size_t offset)
{
    return (const char *)(uintptr_t)word_at(object, offset);
}

static inline int32_t int_at(const char *object, size_t offset)
{
    int32_t number;
    __builtin_memcpy(&number, object + offset, sizeof number);
    return number;
}

static inline uint64_t mix(uint64_t key, uint64_t word)
{
    key = (key ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 32;
}

static uint64_t mix_bytes(uint64_t key, const char *bytes, size_t size_bytes)
{
    uint64_t last = 0;
    for (size_t at = 0; at + 8 < size_bytes; at += 8)
        key = mix(key, word_at(bytes, at));
    for (size_t at = 0; size_bytes < 8 && at < size_bytes; at++)
        last = last << 8 | (uint8_t)bytes[at];
    return mix(mix(key, size_bytes), size_bytes < 8 ? last : word_at(bytes, size_bytes - 8));
}

static struct characters characters_of(const struct python_layout *layout, const char *string)
{
    unsigned state = string ? (uint8_t)string[PYTHON_STRING_STATE] : 0;
    uint8_t width = state >> PYTHON_STRING_KIND_SHIFT & PYTHON_STRING_KIND_MASK;
    if (!(state & PYTHON_STRING_COMPACT) || (width != 1 && width != 2 && width != 4))
        return (struct characters){{"", 0}, 1};
    uint64_t length = word_at(string, PYTHON_OBJECT_SIZE);
    return (struct characters){
        {string + (state & PYTHON_STRING_ASCII ? layout->ascii_data : layout->compact_data),
         (length < MOST_CHARACTERS ? length : MOST_CHARACTERS) * width},
        width};
}

static struct code_parts parts_of(const struct python_layout *layout, const char *code)
{
    size_t name = layout->code_qualified_name ? layout->code_qualified_name : layout->code_name;
    const char *table = pointer_at(code, layout->code_line_table);
    return (struct code_parts){characters_of(layout, pointer_at(code, name)),
                               characters_of(layout, pointer_at(code, layout->code_filename)),
                               {table + PYTHON_BYTES_DATA, word_at(table, PYTHON_OBJECT_SIZE)},
                               int_at(code, layout->code_first_line)};
}

static uint64_t key_of(const struct python_layout *layout, const char *code)
{
    int32_t version = layout->code_version ? int_at(code, layout->code_version) : 0;
    if (version > 0)
        return mix(mix(mix(0, (uintptr_t)code), (uint32_t)version),
                   word_at(code, layout->code_name)) |
               WIRE_SITE_KEY;
    struct code_parts parts = parts_of(layout, code);
    const char *table = parts.table.bytes;
    size_t table_bytes = parts.table.size_bytes;
    uint64_t name = mix_bytes(1, parts.name.piece.bytes, parts.name.piece.size_bytes);
    uint64_t file = mix_bytes(2, parts.file.piece.bytes, parts.file.piece.size_bytes);
    uint64_t lines = (uint32_t)parts.first_line;
    if (table_bytes > 2 * TABLE_END_BYTES) {
        lines = mix_bytes(mix(mix(lines, (uintptr_t)table), table_bytes),
                          table + table_bytes - TABLE_END_BYTES, TABLE_END_BYTES);
        table_bytes = TABLE_END_BYTES;
    }
    return mix(mix(name, file), mix_bytes(lines, table, table_bytes)) | WIRE_SITE_KEY;
}

/* The key's place among those sent, or else the place that it may take. */
static uint64_t *place_of(struct own_python *own, uint64_t key)
{
    uint64_t *ways = &own->sent[key % (OWN_PYTHON_KEYS / WAYS) * WAYS];
    for (size_t way = 0; way < WAYS; way++)
        if (ways[way] == key || ways[way] == 0)
            return &ways[way];
    return &ways[(uint64_t)timing_now_ns() / 1000 % WAYS];
}

static bool send_code(struct own_python *own, struct writer *writer,
                      const struct python_layout *layout, const char *code, uint64_t key)
{
    uint64_t *place = place_of(own, key);
    if (*place == key)
        return true;
    struct code_parts parts = parts_of(layout, code);
    /* With no table its lines are unknown, where a part of one could give false lines. */
    bool fits = parts.table.size_bytes <= MOST_TABLE_BYTES;
    struct wire_python_code head = {fits ? parts.first_line : 0,
                                    (uint16_t)parts.name.piece.size_bytes,
                                    (uint16_t)parts.file.piece.size_bytes,
                                    parts.name.width,
                                    parts.file.width,
                                    layout->minor};
    struct site_piece pieces[] = {
        {&head, sizeof head}, parts.name.piece, parts.file.piece, parts.table};
    if (!site_parts_send(writer, WIRE_PYTHON_CODE, key, pieces, fits ? 4 : 3))
        return false;
    *place = key;
    return true;
}

static bool has_begun(const struct python_layout *layout, const char *code, unsigned owner,
                      int64_t offset_bytes)
{
    return !layout->code_first_traceable || owner == PYTHON_OWNER_GENERATOR ||
           offset_bytes >= INT64_C(2) * int_at(code, layout->code_first_traceable);
}

/* Gives the count of frames, and the key of them all. */
static size_t walk(struct own_python *own, const struct python_layout *layout, const char *state,
                   uint64_t *key)
{
    const char *frame = pointer_at(state, layout->thread_frame);
    if (frame && layout->has_cframe)
        frame = pointer_at(frame, layout->cframe_frame);
    size_t count = 0;
    for (size_t seen = 0; frame && count < WIRE_PYTHON_FRAMES && seen < 4 * WIRE_PYTHON_FRAMES;
         seen++, frame = pointer_at(frame, layout->frame_previous)) {
        unsigned owner = layout->frame_owner ? (uint8_t)frame[layout->frame_owner] : 0;
        if (owner >= PYTHON_OWNER_ENTRY)
            continue;
        uintptr_t address = word_at(frame, layout->frame_code) & ~(uintptr_t)PYTHON_CODE_TAG_BITS;
        const char *code = (const char *)address;
        if (!code || !interpreter_is_code_type(pointer_at(code, PYTHON_OBJECT_TYPE)))
            break;
        int64_t offset_bytes =
            python_layout_offset(layout, address, word_at(frame, layout->frame_instruction));
        if (!has_begun(layout, code, owner, offset_bytes))
            continue;
        own->codes[count] = code;
        own->frames[count] = (struct wire_python_frame){key_of(layout, code), offset_bytes};
        *key = mix(mix(*key, own->frames[count].code), (uint64_t)offset_bytes) | WIRE_SITE_KEY;
        count++;
    }
    return count;
}

bool own_python_site(struct own_python *own, struct writer *writer,
                     const struct python_layout *layout, const void *state, uint32_t generation,
                     uint64_t *site)
{
    uint64_t key = 0;
    size_t count = walk(own, layout, state, &key);
    if (count == 0)
        return false;
    if (own->generation != generation)
        memset(own->sent, 0, sizeof own->sent);
    own->generation = generation;
    *site = 0;
    if (*place_of(own, key) != key) {
        for (size_t i = 0; i < count; i++)
            if (!send_code(own, writer, layout, own->codes[i], own->frames[i].code))
                return true;
        struct site_piece piece = {own->frames, count * sizeof *own->frames};
        if (!site_parts_send(writer, WIRE_PYTHON_STACK, key, &piece, 1))
            return true;
        *place_of(own, key) = key;
    }
    *site = key;
    return true;
}
