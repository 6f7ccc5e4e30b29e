/* A stream is asked about at the end of a call that has used it with success, where its handle is
 * known to be alive, and once in a window. A handle that is used again belongs to a new stream,
 * which CUPTI reports by itself. */
#include "capture/agent/cupti/facts.h"

#include <errno.h>

#include "capture/agent/core/writer.h"
#include "capture/agent/cupti/driver.h"

enum {
    MOST_DEVICES = 64,
    STREAM_SLOTS = 4096,
    PROBES = 32,
};

/* The offset of hStream among the arguments. `make abi-test` checks each. */
static const struct stream_call {
    const char *name;
    uint8_t offset;
} stream_calls[] = {
    {"cuLaunchKernel", 40},       {"cuLaunchCooperativeKernel", 40}, {"cuGraphLaunch", 8},
    {"cuMemcpyAsync", 24},        {"cuMemcpyHtoDAsync_v2", 24},      {"cuMemcpyDtoHAsync_v2", 24},
    {"cuMemcpyDtoDAsync_v2", 24}, {"cuMemcpy2DAsync_v2", 8},         {"cuMemcpy3DAsync_v2", 8},
    {"cuMemsetD8Async", 24},      {"cuMemsetD16Async", 24},          {"cuMemsetD32Async", 24},
    {"cuMemsetD2D8Async", 40},    {"cuMemsetD2D16Async", 40},        {"cuMemsetD2D32Async", 40},
    {"cuEventRecord", 8},         {"cuStreamWaitEvent", 0},          {"cuStreamSynchronize", 0},
};

static struct {
    uint8_t offset;
    bool per_thread_stream;
} calls[ABI_MAX_CALLBACK_ID];

static const struct abi_functions *api;
static atomic_bool asking;
static bool wrote_devices;
static _Atomic uintptr_t asked[STREAM_SLOTS];

void facts_begin(const struct abi_functions *cupti)
{
    api = cupti;
    wrote_devices = false;
    for (size_t i = 0; i < STREAM_SLOTS; i++)
        asked[i] = 0;
    asking = true;
}

void facts_end(void)
{
    asking = false;
}

void facts_write_devices(void)
{
    if (!asking || wrote_devices)
        return;
    for (int ordinal = 0; ordinal < MOST_DEVICES; ordinal++) {
        struct wire_device record = {.head = {WIRE_DEVICE, sizeof record, (uint32_t)ordinal, 0}};
        if (!driver_describe_device(ordinal, &record))
            return;
        writer_copy(&record.head);
        wrote_devices = true;
    }
}

bool facts_learn(uint32_t id, const char *name)
{
    for (size_t i = 0; asking && i < sizeof stream_calls / sizeof *stream_calls; i++) {
        size_t length = strlen(stream_calls[i].name);
        if (strncmp(name, stream_calls[i].name, length) != 0 ||
            (name[length] && strcmp(name + length, "_ptsz") != 0))
            continue;
        calls[id].offset = stream_calls[i].offset;
        calls[id].per_thread_stream = name[length];
        return true;
    }
    return false;
}

/* The key's place, or a free one. NULL where there is no room, and that stream stays unknown. */
static _Atomic uintptr_t *find_slot(uintptr_t key)
{
    uint64_t hash = key * UINT64_C(0x9e3779b97f4a7c15) >> 40;
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        _Atomic uintptr_t *slot = &asked[(hash + probe) % STREAM_SLOTS];
        uintptr_t found = *slot;
        if (!found || found == key)
            return slot;
    }
    return NULL;
}

/* Its default stream is then known, even if only calls that name no stream use it. */
static void write_context(void *context)
{
    struct wire_context record = {.head = {WIRE_CONTEXT, sizeof record, 0, 0}};
    if (api->get_context_id(context, &record.head.id) == 0 &&
        api->get_stream_id(context, NULL, 0, &record.default_stream) == 0)
        writer_copy(&record.head);
}

/* False if it is to be asked about again. */
static bool write_stream(void *context, void *stream, bool per_thread)
{
    struct wire_stream record = {.head = {WIRE_STREAM, sizeof record, 0, 0}};
    /* A question that a capture forbids would spoil the graph. */
    if (driver_stream_is_captured(stream))
        return false;
    if (api->get_context_id(context, &record.context) == 0 &&
        api->get_stream_id(context, stream, per_thread, &record.head.id) == 0 &&
        driver_stream_settings(stream, &record))
        writer_copy(&record.head);
    return true;
}

void facts_note(uint32_t id, const struct abi_callback_data *call)
{
    if (!asking || call->site != ABI_API_EXIT || *call->result != 0 || !call->context)
        return;
    int saved = errno;
    uintptr_t key = (uintptr_t)call->context;
    _Atomic uintptr_t *slot = find_slot(key);
    if (slot && *slot != key) {
        write_context(call->context);
        *slot = key;
    }
    uintptr_t stream = *(const uintptr_t *)((const char *)call->arguments + calls[id].offset);
    if (!stream && calls[id].per_thread_stream)
        stream = ABI_PER_THREAD_STREAM;
    bool per_thread = stream == ABI_PER_THREAD_STREAM;
    /* Each thread has such a stream in each context. No handle is odd. */
    key = per_thread ? (key ^ (uintptr_t)threads_own_id() << 40) | 1 : stream;
    slot = stream > ABI_LEGACY_STREAM ? find_slot(key) : NULL;
    if (slot && *slot != key && write_stream(call->context, (void *)stream, per_thread))
        *slot = key;
    errno = saved;
}
