/* Looks functions up in a libcuda that is already loaded, and keeps that loaded. */
#include "capture/agent/cupti/driver.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "capture/agent/core/loader.h"
#include "capture/agent/cupti/abi.h"

static atomic_bool loaded, found, initialised;
static int (*count_devices)(int *count), (*get_version)(int *version);
static int (*get_attribute)(int *value, int attribute, int device);
static int (*get_stream_id)(void *stream, uint64_t *id);
static int (*get_stream_context)(void *stream, void **context);
static int (*get_device)(int *device, int ordinal), (*get_name)(char *name, int size, int device);
static int (*get_uuid)(uint8_t *uuid, int device), (*is_capturing)(void *stream, int *status);
static int (*get_flags)(void *stream, unsigned *flags), (*get_priority)(void *stream, int *value);
static int (*get_nodes)(void *graph, void **nodes, size_t *count);
static int (*get_node_type)(void *node, int *type);

static void find_functions(void)
{
    void *library = found ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    count_devices = (int (*)(int *))dlsym(library, "cuDeviceGetCount");
    get_version = (int (*)(int *))dlsym(library, "cuDriverGetVersion");
    get_attribute = (int (*)(int *, int, int))dlsym(library, "cuDeviceGetAttribute");
    get_stream_context = (int (*)(void *, void **))dlsym(library, "cuStreamGetCtx");
    get_stream_id = (int (*)(void *, uint64_t *))dlsym(library, "cuStreamGetId");
    get_device = (int (*)(int *, int))dlsym(library, "cuDeviceGet");
    get_name = (int (*)(char *, int, int))dlsym(library, "cuDeviceGetName");
    get_uuid = (int (*)(uint8_t *, int))dlsym(library, "cuDeviceGetUuid");
    is_capturing = (int (*)(void *, int *))dlsym(library, "cuStreamIsCapturing");
    get_flags = (int (*)(void *, unsigned *))dlsym(library, "cuStreamGetFlags");
    get_priority = (int (*)(void *, int *))dlsym(library, "cuStreamGetPriority");
    get_nodes = (int (*)(void *, void **, size_t *))dlsym(library, "cuGraphGetNodes");
    get_node_type = (int (*)(void *, int *))dlsym(library, "cuGraphNodeGetType");
    dlerror();
    found = true;
}

void driver_look(const struct module *module)
{
    if (strncmp(module->name, "libcuda.so", 10) == 0)
        loaded = true;
}

void driver_announce(void)
{
    find_functions();
    initialised = true;
}

enum driver_use driver_use(bool starting_up)
{
    if (initialised || !loaded || starting_up)
        return initialised ? DRIVER_IN_USE : DRIVER_UNUSED;
    if (!found) {
        if (!loader_lock(1))
            return DRIVER_UNKNOWN;
        find_functions();
        loader_unlock();
    }
    /* This fails, with no effect, before cuInit and in a child that was forked after it. */
    int count = 0;
    if (count_devices && count_devices(&count) == 0)
        initialised = true;
    return initialised ? DRIVER_IN_USE : DRIVER_UNUSED;
}

int driver_version(void)
{
    int version = 0;
    return get_version && get_version(&version) == 0 ? version : 0;
}

/* 0 where the driver does not say. */
static uint32_t attribute_of(int device, int attribute)
{
    int value = 0;
    return get_attribute && get_attribute(&value, attribute, device) == 0 && value > 0
               ? (uint32_t)value
               : 0;
}

bool driver_uses_mps(void)
{
    return attribute_of(0, ABI_DEVICE_ATTRIBUTE_MPS_ENABLED);
}

bool driver_describe_device(int ordinal, struct wire_device *facts)
{
    int device = 0;
    if (!get_device || !get_name || !get_uuid || get_device(&device, ordinal) != 0 ||
        get_name(facts->name, sizeof facts->name - 1, device) != 0 ||
        get_uuid(facts->uuid, device) != 0)
        return false;
    uint32_t warp = attribute_of(device, ABI_DEVICE_ATTRIBUTE_WARP_SIZE);
    facts->sm_count = attribute_of(device, ABI_DEVICE_ATTRIBUTE_SM_COUNT);
    facts->warps_per_sm =
        warp ? attribute_of(device, ABI_DEVICE_ATTRIBUTE_THREADS_PER_SM) / warp : 0;
    facts->blocks_per_sm = attribute_of(device, ABI_DEVICE_ATTRIBUTE_BLOCKS_PER_SM);
    facts->registers_per_sm = attribute_of(device, ABI_DEVICE_ATTRIBUTE_REGISTERS_PER_SM);
    facts->shared_bytes_per_sm = attribute_of(device, ABI_DEVICE_ATTRIBUTE_SHARED_PER_SM);
    return true;
}

bool driver_stream_is_captured(void *stream)
{
    int status = 0;
    return !is_capturing || is_capturing(stream, &status) != 0 || status != 0;
}

bool driver_stream_settings(void *stream, struct wire_stream *facts)
{
    unsigned flags = 0;
    if (!get_flags || !get_priority || get_flags(stream, &flags) != 0 ||
        get_priority(stream, &facts->priority) != 0)
        return false;
    facts->flag = flags & ABI_CREATED_NON_BLOCKING ? ABI_STREAM_NON_BLOCKING : ABI_STREAM_BLOCKING;
    return true;
}

bool driver_graph_has_condition(void *graph)
{
    size_t count = 0;
    if (!get_nodes || !get_node_type || get_nodes(graph, NULL, &count) != 0 || count == 0)
        return false;
    void **nodes = calloc(count, sizeof *nodes);
    int type = 0;
    if (nodes && get_nodes(graph, nodes, &count) == 0)
        for (size_t i = 0; i < count && type != ABI_CONDITIONAL_NODE; i++)
            get_node_type(nodes[i], &type);
    free(nodes);
    return type == ABI_CONDITIONAL_NODE;
}

bool driver_describe_stream(void *stream, uint32_t *id, void **context)
{
    uint64_t wide = 0;
    find_functions();
    *context = NULL;
    if (!get_stream_id)
        return get_stream_context && get_stream_context(stream, context) == 0 && *context;
    bool known = get_stream_id(stream, &wide) == 0;
    *id = (uint32_t)wide;
    return known;
}

void driver_after_fork(void)
{
    initialised = false;
}
