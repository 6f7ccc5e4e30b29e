/* PyGObject gives GStreamer a trampoline, and as its data a closure that holds the Python callable.
 * Both are freed with the probe, and soon used again. So what was read counts only if the pad still
 * has that probe afterwards. */
#include "capture/decode/probe_functions.h"

#include <stdlib.h>
#include <string.h>

#include "capture/agent/gstreamer/abi.h"
#include "capture/python/python_codes.h"
#include "capture/symbols/address_space.h"

enum {
    CLOSURE_CALLABLE = 8, /* in a PyGICClosure */
    FIRST_FIELD = 16,     /* of an object: the function of a method or of a functools.partial */
    LAST_CODE_FIELD = 64, /* a function's code is here or before, as the version has it */
    MOST_WRAPPERS = 4,
    MOST_HOOKS = 64,
    MOST_PROBES = 4096,
};

struct probe_functions {
    struct intern *probes;
    ARRAY(uint32_t) stacks; /* by `probes` */
};

struct probe_functions *probe_functions_open(void)
{
    return calloc(1, sizeof(struct probe_functions));
}

void probe_functions_close(struct probe_functions *functions)
{
    if (!functions)
        return;
    intern_close(functions->probes);
    free(functions->stacks.items);
    free(functions);
}

/* 0 where it cannot be read. */
static uint64_t field(const struct address_space *space, uint64_t object, size_t offset)
{
    uint64_t word;
    return object && address_space_peek(space, object + offset, &word) ? word : 0;
}

static bool has_type(const struct address_space *space, uint64_t object, const char *name)
{
    uint64_t text = field(space, field(space, object, PYTHON_OBJECT_TYPE), PYTHON_TYPE_NAME);
    uint64_t words[3] = {0};
    for (size_t i = 0; i * sizeof *words <= strlen(name); i++)
        words[i] = field(space, text, i * sizeof *words);
    return memcmp(words, name, strlen(name) + 1) == 0;
}

static uint64_t code_of(const struct address_space *space, uint64_t callable)
{
    for (int i = 0; i < MOST_WRAPPERS && (has_type(space, callable, "method") ||
                                          has_type(space, callable, "functools.partial"));
         i++)
        callable = field(space, callable, FIRST_FIELD);
    if (!has_type(space, callable, "function"))
        return 0;
    for (size_t offset = FIRST_FIELD; offset <= LAST_CODE_FIELD; offset += sizeof(uint64_t))
        if (has_type(space, field(space, callable, offset), "code"))
            return field(space, callable, offset);
    return 0;
}

static bool is_on_pad(const struct address_space *space, const struct wire_probe *probe)
{
    uint64_t hook = field(space, probe->pad, offsetof(struct abi_pad, probes));
    for (int i = 0; hook && i < MOST_HOOKS; i++) {
        if (field(space, hook, offsetof(struct abi_hook, id)) == probe->id)
            return field(space, hook, offsetof(struct abi_hook, data)) == probe->data;
        hook = field(space, hook, offsetof(struct abi_hook, next));
    }
    return false;
}

static uint32_t read_function(struct decoder *decoder, const struct wire_probe *probe)
{
    struct address_space *space = resolver_space(decoder->resolver);
    int64_t time_ns;
    if (!decoder_time(decoder, probe->head.time_ns, &time_ns))
        return 0;
    time_ns += decoder->zero_ns;
    /* libffi keeps trampolines in no file, in a temporary one, or in a copy of its own code. */
    struct code_place place;
    if (address_space_find(space, probe->function, time_ns, &place) && place.file &&
        !strstr(place.path, "/libffi"))
        return resolver_function(decoder->resolver, probe->function, time_ns);
    struct stack_frame frame = {0};
    uint64_t code = code_of(space, field(space, probe->data, CLOSURE_CALLABLE));
    return code && python_codes_describe(decoder->trace, decoder_pid(decoder), code, &frame) &&
                   is_on_pad(space, probe)
               ? trace_add_frame(decoder->trace, frame)
               : 0;
}

uint32_t probe_functions_find(struct decoder *decoder, const struct wire_probe *probe)
{
    struct probe_functions *functions = decoder->probes;
    if (!functions)
        return 0;
    if (!functions->probes || functions->stacks.count == MOST_PROBES) {
        intern_close(functions->probes);
        functions->probes = intern_open();
        functions->stacks.count = 0;
    }
    const uint64_t key[] = {probe->function, probe->data, probe->pad, probe->id};
    uint32_t id = functions->probes && ARRAY_RESERVE(functions->stacks, functions->stacks.count + 1)
                      ? intern_add(functions->probes, key, sizeof key)
                      : NO_ID;
    if (id == functions->stacks.count) {
        uint32_t stack = read_function(decoder, probe);
        functions->stacks.items[functions->stacks.count++] = stack == NO_ID ? 0 : stack;
    }
    return id == NO_ID ? 0 : functions->stacks.items[id];
}
