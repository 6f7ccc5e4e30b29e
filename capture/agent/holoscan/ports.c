/* GXF keeps publish_abi and receive_abi to the types of C: the object, a message's id and an int.
 * So no rule of C++ for passing objects applies, on any architecture. A stand-in holds nothing
 * while it calls on, so an exception or a cancellation may pass through it. Outside a window it is
 * one test and a jump. */
#include "capture/agent/holoscan/ports.h"

#include <string.h>

#include "capture/agent/core/gate.h"
#include "capture/agent/holoscan/gxf.h"
#include "capture/agent/holoscan/messages.h"

enum {
    MOST_ENTRIES = 64,
    /* Both functions are the eleventh of a table that is longer than this. */
    TABLE_WORDS = 16
};

typedef int publish_call(void *transmitter, int64_t message);
typedef int receive_call(void *receiver, int64_t *message);

/* A name of ours, the mangled names of the two classes, and whether the receiver keeps its latest
 * message. Holoscan's classes, for flow tracking, call GXF's directly, and so count once. */
#define EACH_QUEUE(X)                                                                              \
    X(plain, "6nvidia3gxf23DoubleBufferTransmitter", "6nvidia3gxf20DoubleBufferReceiver", false)   \
    X(tracked, "8holoscan32AnnotatedDoubleBufferTransmitter",                                      \
      "8holoscan29AnnotatedDoubleBufferReceiver", false)                                           \
    X(latest, "6nvidia3gxf22AsyncBufferTransmitter", "6nvidia3gxf19AsyncBufferReceiver", true)     \
    X(tracked_latest, "8holoscan30HoloscanAsyncBufferTransmitter",                                 \
      "8holoscan27HoloscanAsyncBufferReceiver", true)

__attribute__((noinline)) static int publish(void *transmitter, int64_t message, publish_call *call)
{
    messages_published(transmitter, message);
    return call(transmitter, message);
}

__attribute__((noinline)) static int receive(void *receiver, int64_t *message, receive_call *call,
                                             bool keeps_latest)
{
    int result = call(receiver, message);
    if (result == GXF_SUCCESS && *message != 0 && gate_on(WIRE_SOURCE_ELEMENTS))
        messages_received(receiver, *message, keeps_latest);
    return result;
}

#define DEFINE(queue, transmitter, receiver, keeps_latest)                                         \
    static void *queue##_publish, *queue##_receive;                                                \
    static int on_##queue##_publish(void *port, int64_t message)                                   \
    {                                                                                              \
        if (!gate_on(WIRE_SOURCE_ELEMENTS))                                                        \
            return ((publish_call *)queue##_publish)(port, message);                               \
        return publish(port, message, (publish_call *)queue##_publish);                            \
    }                                                                                              \
    static int on_##queue##_receive(void *port, int64_t *message)                                  \
    {                                                                                              \
        if (!gate_on(WIRE_SOURCE_ELEMENTS))                                                        \
            return ((receive_call *)queue##_receive)(port, message);                               \
        return receive(port, message, (receive_call *)queue##_receive, keeps_latest);              \
    }
#define LIST(queue, transmitter, receiver, keeps_latest)                                           \
    {"_ZN" transmitter "11publish_abiEl", &queue##_publish, on_##queue##_publish},                 \
        {"_ZN" receiver "11receive_abiEPl", &queue##_receive, on_##queue##_receive},

EACH_QUEUE(DEFINE)

static const struct port_function {
    const char *name;
    void **original;
    void *replacement;
} functions[] = {EACH_QUEUE(LIST)};

static void **entries[MOST_ENTRIES]; /* those that lead to a stand-in */
static size_t entry_count;

static const struct port_function *function_named(const char *name)
{
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(name, functions[i].name) == 0)
            return &functions[i];
    return NULL;
}

/* Several of GXF's libraries define each function, so the entry says which the loader chose. */
static bool hook_entry(struct module *module, void **entry, const struct port_function *function)
{
    if (!*function->original)
        *function->original = *entry;
    /* A stand-in that another core finds in an entry must find the pointer that it calls too. */
    atomic_thread_fence(memory_order_seq_cst);
    if (*entry == function->replacement)
        return module_replace_entry(module, entry, function->replacement);
    if (!*entry || *entry != *function->original || entry_count == MOST_ENTRIES ||
        !module_replace_entry(module, entry, function->replacement))
        return false;
    entries[entry_count++] = entry;
    return true;
}

bool ports_hook(struct module *module)
{
    bool hooked = false;
    size_t cursor = 0;
    const char *name;
    for (void **entry; (entry = module_next_entry(module, &cursor, &name));) {
        const struct port_function *function = function_named(name);
        hooked |= function && hook_entry(module, entry, function);
    }
    return hooked;
}

bool ports_is_hooked(const void *port)
{
    uintptr_t table = *(const uintptr_t *)port;
    for (size_t i = 0; i < entry_count; i++)
        if ((uintptr_t)entries[i] - table < TABLE_WORDS * sizeof(void *))
            return true;
    return false;
}
