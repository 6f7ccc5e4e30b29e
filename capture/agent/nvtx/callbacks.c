/* NVTX's calls, on the target's own threads. Outside a window each costs a load and a branch,
 * unless the process has a mailbox, in which open ranges are kept. A handle is a registry number
 * and is never dereferenced. */
#include "capture/agent/nvtx/callbacks.h"

#include <errno.h>
#include <stdio.h>
#include <wchar.h>

#include "capture/agent/core/service.h"
#include "capture/agent/cupti/cupti.h"
#include "capture/agent/nvtx/open.h"
#include "capture/agent/nvtx/registry.h"

enum {
    ASCII = 1,
    WIDE = 2,
    REGISTERED = 3,
    NO_DEPTH = -2,
    TEXT_BYTES = 1004
};
enum {
    NATIVE_THREAD = 1 << 16 | 3,
    DRIVER_STREAM = 4 << 16 | 3,
    RUNTIME_STREAM = 5 << 16 | 1
};

struct attributes {
    uint16_t version, size;
    uint32_t category, color_type, color, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

struct resource {
    uint16_t version, size;
    int32_t type;
    uintptr_t identifier;
    int32_t message_type;
    const void *message;
};

#define CALLER __builtin_return_address(0)
/* Most of a form of call then falls away, which saves a fifth of a range that is only kept. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PLAIN(type, text)                                                                          \
    (&(struct attributes){                                                                         \
        .size = sizeof(struct attributes), .message_type = (type), .message = (text)})

static const char *narrow(const wchar_t *wide, char text[TEXT_BYTES])
{
    size_t used = 0;
    for (; wide && *wide && used + 5 <= TEXT_BYTES; wide++) {
        uint32_t code = (uint32_t)*wide <= 0x10FFFF ? (uint32_t)*wide : 0xFFFD;
        unsigned more = (unsigned)((code >= 0x80) + (code >= 0x800) + (code >= 0x10000));
        text[used++] = (char)(more ? 0xFF80U >> more | code >> 6 * more : code);
        while (more-- > 0)
            text[used++] = (char)(0x80 | (code >> 6 * more & 0x3F));
    }
    text[used] = '\0';
    return text;
}

static inline const char *message_text(int32_t type, const void *message, char text[TEXT_BYTES])
{
    if (type == ASCII)
        return message;
    if (type == WIDE)
        return narrow(message, text);
    return type == REGISTERED ? registry_text((uintptr_t)message) : NULL;
}

static const char *print_number(char *text, size_t size, const char *format, unsigned long number)
{
    int saved = errno;
    snprintf(text, size, format, number);
    errno = saved;
    return text;
}

struct name_room {
    char text[TEXT_BYTES], number[16];
};

static ALWAYS_INLINE struct range_name name_of(uintptr_t domain,
                                               const struct attributes *attributes,
                                               const void *caller, struct name_room *room)
{
    struct range_name name = {WIRE_RANGE_NAMED, NULL, domain ? registry_text(domain) : NULL, NULL};
    if (!attributes || attributes->size < sizeof *attributes)
        return name;
    name.name = message_text(attributes->message_type, attributes->message, room->text);
    if (!name.name && attributes->message_type == REGISTERED) {
        name.kind = (uintptr_t)attributes->message == REGISTRY_FULL ? WIRE_RANGE_NO_ROOM
                                                                    : WIRE_RANGE_UNNAMED;
        name.name = print_number(room->text, sizeof room->text, "%lx", (unsigned long)caller);
    }
    uint32_t category = attributes->category;
    if (category && !(name.category = registry_category((uint32_t)domain, category)))
        name.category = print_number(room->number, sizeof room->number, "%lu", category);
    return name;
}

static inline uint32_t epoch_of(uint32_t bits)
{
    return bits & WIRE_SOURCE_RANGES ? writer_epoch() : 0;
}

/* Returns the id of a start. */
static ALWAYS_INLINE uint64_t begin(uint32_t bits, enum wire_type type, uintptr_t domain,
                                    const struct attributes *attributes, const void *caller)
{
    static _Atomic uint64_t last_serial;
    struct name_room room;
    struct range_name name = name_of(domain, attributes, caller, &room);
    struct range_texts texts = ranges_measure(&name);
    struct thread_state *state = threads_own();
    uint64_t id = 0;
    if (type == WIRE_START) {
        id = atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed) + 1;
        id = bits & GATE_MAILBOX ? open_start(id, &texts, epoch_of(bits)) : id;
    } else if (type == WIRE_PUSH && bits & GATE_MAILBOX && state) {
        open_push(state, (uint32_t)domain, &texts, epoch_of(bits));
    }
    if (type == WIRE_PUSH && state)
        state->new_ranges += state->depth++ == 0 ? 2 : 1;
    if (bits & WIRE_SOURCE_RANGES)
        ranges_write(state ? &state->host : NULL, type, (uint32_t)domain, id, &texts);
    return id;
}

static ALWAYS_INLINE uint64_t begin_if(uint32_t wanted, enum wire_type type, uintptr_t domain,
                                       const struct attributes *attributes, const void *caller)
{
    uint32_t bits = service_gate();
    return bits & wanted ? begin(bits, type, domain, attributes, caller) : 0;
}

/* Each of mark, start and push comes in four forms. */
#define FORMS(result, name, body)                                                                  \
    static result name##_domain(uintptr_t domain, const struct attributes *attributes)             \
    {                                                                                              \
        body(domain, attributes);                                                                  \
    }                                                                                              \
    static result name##_attributes(const struct attributes *attributes)                           \
    {                                                                                              \
        body(0, attributes);                                                                       \
    }                                                                                              \
    static result name##_ascii(const char *text)                                                   \
    {                                                                                              \
        body(0, PLAIN(ASCII, text));                                                               \
    }                                                                                              \
    static result name##_wide(const wchar_t *text)                                                 \
    {                                                                                              \
        body(0, PLAIN(WIDE, text));                                                                \
    }

#define KEPT (WIRE_SOURCE_RANGES | GATE_MAILBOX)
#define MARK(domain, attributes) begin_if(WIRE_SOURCE_RANGES, WIRE_MARK, domain, attributes, CALLER)
#define START(domain, attributes) return begin_if(KEPT, WIRE_START, domain, attributes, CALLER)
#define PUSH(domain, attributes)                                                                   \
    begin_if(KEPT, WIRE_PUSH, domain, attributes, CALLER);                                         \
    return NO_DEPTH

FORMS(void, mark, MARK)
FORMS(uint64_t, start, START)
FORMS(int, push, PUSH)

static void end(uint64_t id)
{
    uint32_t bits = service_gate();
    bool written = bits & GATE_MAILBOX && open_end(id, epoch_of(bits));
    if (!written && bits & WIRE_SOURCE_RANGES)
        ranges_end(id);
}

static void end_domain(uintptr_t domain, uint64_t id)
{
    (void)domain;
    end(id);
}

static int pop_domain(uintptr_t domain)
{
    uint32_t bits = service_gate();
    if (!(bits & KEPT))
        return NO_DEPTH;
    struct thread_state *state = threads_own();
    if (state) {
        state->depth -= state->depth > 0;
        state->new_ranges = state->depth && state->new_ranges ? state->new_ranges - 1 : 0;
    }
    bool written =
        bits & GATE_MAILBOX && state && open_pop(state, (uint32_t)domain, epoch_of(bits));
    if (!written && bits & WIRE_SOURCE_RANGES)
        ranges_write_head(state ? &state->host : NULL, WIRE_POP, (uint32_t)domain);
    return NO_DEPTH;
}

static int pop(void)
{
    return pop_domain(0);
}

static void name_domain_category(uintptr_t domain, uint32_t category, const char *text)
{
    registry_name(REGISTRY_CATEGORY, (uint32_t)domain, category, text);
}

static void name_domain_category_wide(uintptr_t domain, uint32_t category, const wchar_t *wide)
{
    char text[TEXT_BYTES];
    name_domain_category(domain, category, narrow(wide, text));
}

static void name_category(uint32_t category, const char *text)
{
    name_domain_category(0, category, text);
}

static void name_category_wide(uint32_t category, const wchar_t *wide)
{
    name_domain_category_wide(0, category, wide);
}

static void name_thread(uint32_t tid, const char *text)
{
    registry_name(REGISTRY_THREAD, 0, tid, text);
}

static void name_thread_wide(uint32_t tid, const wchar_t *wide)
{
    char text[TEXT_BYTES];
    name_thread(tid, narrow(wide, text));
}

static void name_stream(uintptr_t stream, const char *text)
{
    /* The handle is good now, and may not be when a window opens. */
    uint32_t id;
    if (cupti_stream_id((void *)stream, &id))
        registry_name(REGISTRY_STREAM, 0, id, text);
}

static void name_stream_wide(uintptr_t stream, const wchar_t *wide)
{
    char text[TEXT_BYTES];
    name_stream(stream, narrow(wide, text));
}

static uintptr_t name_resource(uintptr_t domain, const struct resource *resource)
{
    (void)domain;
    if (!resource || resource->size < sizeof *resource)
        return 0;
    char buffer[TEXT_BYTES];
    const char *text = message_text(resource->message_type, resource->message, buffer);
    if (resource->type == NATIVE_THREAD)
        name_thread((uint32_t)resource->identifier, text);
    if (resource->type == DRIVER_STREAM || resource->type == RUNTIME_STREAM)
        name_stream(resource->identifier, text);
    return 0;
}

static uintptr_t create(const char *text)
{
    return registry_add(text);
}

static uintptr_t create_wide(const wchar_t *wide)
{
    char text[TEXT_BYTES];
    return registry_add(narrow(wide, text));
}

static uintptr_t register_string(uintptr_t domain, const char *text)
{
    (void)domain;
    return create(text);
}

static uintptr_t register_string_wide(uintptr_t domain, const wchar_t *wide)
{
    (void)domain;
    return create_wide(wide);
}

#define F(function) ((nvtx_function *)(function))
enum {
    MAX_ID = 16
};

/* By NVTX's callback ids. */
static nvtx_function *const callbacks[NVTX_MODULES][MAX_ID] = {
    [NVTX_CORE] = {NULL, F(mark_attributes), F(mark_ascii), F(mark_wide), F(start_attributes),
                   F(start_ascii), F(start_wide), F(end), F(push_attributes), F(push_ascii),
                   F(push_wide), F(pop), F(name_category), F(name_category_wide), F(name_thread),
                   F(name_thread_wide)},
    [NVTX_CORE2] = {NULL, F(mark_domain), F(start_domain), F(end_domain), F(push_domain),
                    F(pop_domain), F(name_resource), NULL, F(name_domain_category),
                    F(name_domain_category_wide), F(register_string), F(register_string_wide),
                    F(create), F(create_wide)},
    [NVTX_CUDA] = {[5] = F(name_stream), F(name_stream_wide)},
    [NVTX_CUDART] = {[3] = F(name_stream), F(name_stream_wide)},
};

nvtx_function *nvtx_callback(enum nvtx_module module, size_t id)
{
    return id < MAX_ID ? callbacks[module][id] : NULL;
}
