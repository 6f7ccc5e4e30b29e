/* Looks functions up in a libcuda that is already loaded. */
#include "capture/agent/cupti/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "capture/agent/agent.h"
#include "capture/agent/cupti/abi.h"
#include "capture/agent/cupti/cupti.h"

static void *_Atomic library;
static atomic_bool loaded, initialised;
static int (*count_devices)(int *count);

static void *find(const char *name)
{
    if (!library)
        library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return library ? dlsym(library, name) : NULL;
}

void driver_look(const struct module *module)
{
    if (strncmp(module->name, "libcuda.so", 10) == 0)
        loaded = true;
}

void driver_announce(void)
{
    initialised = true;
}

bool driver_in_use(void)
{
    if (initialised || !loaded || agent_starting_up())
        return initialised;
    if (!count_devices)
        count_devices = (int (*)(int *))find("cuDeviceGetCount");
    /* This fails, with no effect, before cuInit and in the forked child of a process that ran it.
     */
    int count = 0;
    if (count_devices && count_devices(&count) == 0)
        initialised = true;
    return initialised;
}

int driver_version(void)
{
    int (*get)(int *) = (int (*)(int *))find("cuDriverGetVersion");
    int version = 0;
    return get && get(&version) == 0 ? version : 0;
}

bool driver_uses_mps(void)
{
    int (*get)(int *, int, int) = (int (*)(int *, int, int))find("cuDeviceGetAttribute");
    int on = 0;
    return get && get(&on, ABI_DEVICE_ATTRIBUTE_MPS_ENABLED, 0) == 0 && on;
}

bool driver_stream_id(void *stream, uint32_t *id)
{
    int saved = errno;
    int (*get_id)(void *, uint64_t *) = (int (*)(void *, uint64_t *))find("cuStreamGetId");
    uint64_t wide = 0;
    bool known = get_id && get_id(stream, &wide) == 0;
    *id = (uint32_t)wide;
    if (!get_id) { /* before CUDA 12 */
        int (*get_context)(void *, void **) = (int (*)(void *, void **))find("cuStreamGetCtx");
        void *context = NULL;
        known = get_context && get_context(stream, &context) == 0 &&
                cupti_stream_id(context, stream, id);
    }
    errno = saved;
    return known;
}

void driver_after_fork(void)
{
    initialised = false;
}
