/* Looks functions up in a libcuda that is already loaded, and keeps that loaded. */
#include "capture/agent/cupti/driver.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#include "capture/agent/core/loader.h"
#include "capture/agent/cupti/abi.h"

static atomic_bool loaded, found, initialised;
static int (*count_devices)(int *count), (*get_version)(int *version);
static int (*get_attribute)(int *value, int attribute, int device);
static int (*get_stream_id)(void *stream, uint64_t *id);
static int (*get_stream_context)(void *stream, void **context);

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

bool driver_uses_mps(void)
{
    int on = 0;
    return get_attribute && get_attribute(&on, ABI_DEVICE_ATTRIBUTE_MPS_ENABLED, 0) == 0 && on;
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
