/* Puts messages together, and keeps what each key stands for. When that grows too large it is all
 * forgotten, and the agent is told to send it anew. */
#include "capture/decode/decode_sites.h"

#include <stdlib.h>
#include <string.h>

#include "capture/decode/known_stacks.h"
#include "capture/python/python_codes.h"
#include "capture/python/python_lines.h"
#include "capture/symbols/unwinder.h"

enum {
    PENDING = 32, /* messages whose parts are arriving side by side */
    MOST_KEYS = 65536,
    MOST_TABLE_BYTES = 16 << 20,
    TEXT_BYTES = 4096,
};

struct message {
    uint64_t key;
    uint32_t total_bytes;
    int64_t time_ns;
    ARRAY(unsigned char) bytes;
};

/* A stack, or else Python code. */
struct key_meaning {
    uint32_t stack, function, file;
    uint32_t table_at, table_bytes;
    int32_t first_line;
    uint16_t minor; /* 0 for a stack */
};

struct site_decoder {
    struct wire_sites *shared;
    struct message pending[PENDING];
    size_t oldest;
    struct intern *keys;
    ARRAY(struct key_meaning) meanings; /* by `keys` */
    ARRAY(uint8_t) tables;
    int64_t cleared_ns;
    struct known_stacks tree;
};

struct site_decoder *decode_sites_open(struct wire_sites *shared)
{
    struct site_decoder *sites = calloc(1, sizeof *sites);
    if (sites)
        sites->shared = shared;
    return sites;
}

void decode_sites_close(struct site_decoder *sites)
{
    if (!sites)
        return;
    for (size_t i = 0; i < PENDING; i++)
        free(sites->pending[i].bytes.items);
    intern_close(sites->keys);
    free(sites->meanings.items);
    free(sites->tables.items);
    free(sites);
}

static const struct key_meaning *meaning_of(const struct site_decoder *sites, uint64_t key)
{
    uint32_t id = sites->keys ? intern_find(sites->keys, &key, sizeof key) : NO_ID;
    return id == NO_ID ? NULL : &sites->meanings.items[id];
}

static void remember(struct site_decoder *sites, uint64_t key, struct key_meaning meaning)
{
    sites->keys = sites->keys ? sites->keys : intern_open();
    if (sites->keys && ARRAY_RESERVE(sites->meanings, sites->meanings.count + 1) &&
        intern_add(sites->keys, &key, sizeof key) == sites->meanings.count)
        sites->meanings.items[sites->meanings.count++] = meaning;
}

static void forget_if_full(struct site_decoder *sites)
{
    if (sites->meanings.count < MOST_KEYS && sites->tables.count < MOST_TABLE_BYTES)
        return;
    intern_close(sites->keys);
    sites->keys = NULL;
    sites->meanings.count = sites->tables.count = 0;
    sites->shared->generation++;
}

static void to_utf8(const unsigned char *characters, size_t size_bytes, size_t width, char *text)
{
    size_t used = 0;
    for (size_t at = 0; width && width <= 4 && at + width <= size_bytes && used + 5 < TEXT_BYTES;
         at += width) {
        uint32_t point = 0;
        memcpy(&point, characters + at, width);
        unsigned more = (unsigned)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        text[used++] = (char)(more ? 0xff80U >> more | point >> 6 * more : point);
        while (more-- > 0)
            text[used++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    text[used] = '\0';
}

static bool take_code(struct decoder *decoder, const struct message *message)
{
    struct site_decoder *sites = decoder->sites;
    struct wire_python_code code;
    if (message->total_bytes < sizeof code)
        return false;
    memcpy(&code, message->bytes.items, sizeof code);
    size_t table_at = sizeof code + code.name_bytes + code.file_bytes;
    if (table_at > message->total_bytes || !code.minor)
        return false;
    const unsigned char *characters = message->bytes.items + sizeof code;
    char name[TEXT_BYTES], file[TEXT_BYTES];
    to_utf8(characters, code.name_bytes, code.name_width, name);
    to_utf8(characters + code.name_bytes, code.file_bytes, code.file_width, file);
    struct key_meaning meaning = {.function = trace_add_text(decoder->trace, name),
                                  .file =
                                      python_codes_file(decoder->trace, decoder_pid(decoder), file),
                                  .table_at = (uint32_t)sites->tables.count,
                                  .table_bytes = (uint32_t)(message->total_bytes - table_at),
                                  .first_line = code.first_line,
                                  .minor = code.minor};
    if (!ARRAY_RESERVE(sites->tables, sites->tables.count + meaning.table_bytes + 1))
        return true;
    memcpy(sites->tables.items + meaning.table_at, message->bytes.items + table_at,
           meaning.table_bytes);
    sites->tables.count += meaning.table_bytes;
    remember(sites, message->key, meaning);
    return true;
}

static bool take_python_stack(struct decoder *decoder, const struct message *message)
{
    struct site_decoder *sites = decoder->sites;
    struct wire_python_frame frame;
    uint32_t stack = 0;
    if (message->total_bytes % sizeof frame ||
        message->total_bytes > WIRE_PYTHON_FRAMES * sizeof frame)
        return false;
    for (size_t at = message->total_bytes; at > 0; at -= sizeof frame) {
        memcpy(&frame, message->bytes.items + at - sizeof frame, sizeof frame);
        const struct key_meaning *code = meaning_of(sites, frame.code);
        if (!code || !code->minor)
            return true;
        uint32_t line =
            code->first_line > 0
                ? python_lines_find(code->minor, sites->tables.items + code->table_at,
                                    code->table_bytes, code->first_line, frame.offset_bytes)
                : 0;
        stack = trace_add_frame(decoder->trace,
                                (struct stack_frame){stack, code->function, code->file, line, 0});
    }
    remember(sites, message->key, (struct key_meaning){.stack = stack == NO_ID ? 0 : stack});
    return true;
}

/* Leaves out the agent's frames, and CUPTI's, which only tracing puts there. */
static size_t cut_tracer(struct address_space *space, uint64_t *addresses, size_t count,
                         int64_t time_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct code_place place;
        if (!address_space_find(space, addresses[i] - 1, time_ns, &place) ||
            !(strstr(place.path, WIRE_AGENT_NAME) || strstr(place.path, WIRE_LEND_NAME) ||
              strstr(place.path, "/libcupti.so")))
            addresses[kept++] = addresses[i];
    }
    return kept;
}

/* A full tree starts afresh, but not so often that every stack would be unwound again and again. */
static void teach(struct decoder *decoder, const struct wire_node *tests, size_t count,
                  uint32_t stack)
{
    struct site_decoder *sites = decoder->sites;
    if (known_stacks_add(&sites->tree, sites->shared, tests, count, stack) ||
        decoder->now_ns - sites->cleared_ns < SECOND_NS)
        return;
    sites->cleared_ns = decoder->now_ns;
    known_stacks_clear(&sites->tree, sites->shared);
    known_stacks_add(&sites->tree, sites->shared, tests, count, stack);
}

static bool take_native_stack(struct decoder *decoder, const struct message *message)
{
    struct wire_registers registers;
    if (message->total_bytes < sizeof registers)
        return false;
    memcpy(&registers, message->bytes.items, sizeof registers);
    struct stack_copy copy = {.registers.pc = registers.pc,
                              .bytes = message->bytes.items + sizeof registers,
                              .size_bytes = message->total_bytes - sizeof registers,
                              .time_ns = message->time_ns + decoder->zero_ns};
    stack_copy_set(&copy.registers, REGISTER_STACK, registers.stack);
    stack_copy_set(&copy.registers, REGISTER_FRAME, registers.frame);
    struct address_space *space = resolver_space(decoder->resolver);
    uint64_t addresses[RESOLVER_MOST_ADDRESSES], slots[RESOLVER_MOST_ADDRESSES];
    struct wire_node tests[RESOLVER_MOST_ADDRESSES];
    bool whole;
    size_t count = unwinder_walk_slots(space, &copy, addresses, slots, COUNT_OF(slots), &whole);
    size_t test_count = 0;
    for (size_t i = 0; i < count; i++)
        if (slots[i] && slots[i] - registers.stack < WIRE_STACK_BYTES)
            tests[test_count++] = (struct wire_node){
                (uint32_t)addresses[i], (uint16_t)((slots[i] - registers.stack) / 8), 0};
    /* The first is the agent's whatever its file is called. */
    size_t kept = count ? cut_tracer(space, addresses + 1, count - 1, copy.time_ns) : 0;
    uint32_t stack = resolver_stack(decoder->resolver, addresses + 1, kept,
                                    whole ? 0 : resolver_cut(decoder->resolver), copy.time_ns);
    if (stack == 0 || stack == NO_ID)
        return true;
    remember(decoder->sites, message->key, (struct key_meaning){.stack = stack});
    if (test_count > 0)
        teach(decoder, tests, test_count, stack);
    return true;
}

/* NULL for a part whose start has been lost. */
static struct message *message_of(struct site_decoder *sites, const struct wire_part *part)
{
    struct message *idle = NULL;
    for (struct message *message = sites->pending; message < sites->pending + PENDING; message++) {
        if (message->key == part->key && message->total_bytes == part->total_bytes &&
            message->bytes.count == part->offset)
            return message;
        idle = !idle && !message->key ? message : idle;
    }
    if (part->offset > 0)
        return NULL;
    idle = idle ? idle : &sites->pending[sites->oldest++ % PENDING];
    idle->key = part->key;
    idle->total_bytes = part->total_bytes;
    idle->bytes.count = 0;
    return idle;
}

void decode_sites_part(struct decoder *decoder, const struct wire_part *part)
{
    static bool (*const takers[WIRE_MESSAGES])(struct decoder *, const struct message *) = {
        [WIRE_NATIVE_STACK] = take_native_stack,
        [WIRE_PYTHON_CODE] = take_code,
        [WIRE_PYTHON_STACK] = take_python_stack};
    int64_t time_ns;
    if (!decoder->sites || part->head.id >= WIRE_MESSAGES ||
        !decoder_time(decoder, part->head.time_ns, &time_ns))
        return;
    if (!(part->key & WIRE_SITE_KEY) || part->size_bytes == 0 ||
        part->size_bytes > part->head.size_bytes - sizeof *part ||
        part->total_bytes > WIRE_MESSAGE_BYTES ||
        (uint64_t)part->offset + part->size_bytes > part->total_bytes) {
        decoder->malformed++;
        return;
    }
    struct message *message = message_of(decoder->sites, part);
    if (!message || !ARRAY_RESERVE(message->bytes, part->total_bytes))
        return;
    memcpy(message->bytes.items + part->offset, part->bytes, part->size_bytes);
    message->bytes.count += part->size_bytes;
    message->time_ns = time_ns;
    if (message->bytes.count < message->total_bytes)
        return;
    forget_if_full(decoder->sites);
    if (!meaning_of(decoder->sites, message->key))
        decoder->malformed += !takers[part->head.id](decoder, message);
    message->key = 0;
}

uint32_t decode_sites_stack(const struct decoder *decoder, uint64_t site)
{
    if (!decoder->sites)
        return 0;
    if (!(site & WIRE_SITE_KEY))
        return site <= trace_frame_count(decoder->trace) ? (uint32_t)site : 0;
    const struct key_meaning *meaning = meaning_of(decoder->sites, site);
    return meaning ? meaning->stack : 0;
}
