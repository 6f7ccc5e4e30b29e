/* Finds the driver's calls in libcuda. */
#include "examples/demo/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

struct driver driver;

static const char *error_name(unsigned result)
{
    const char *name = NULL;
    driver.cuGetErrorName(result, &name);
    return name ? name : "an unknown CUDA error";
}

const char *driver_open(void)
{
    static const struct {
        const char *name;
        void *slot;
    } calls[] = {
#define X(name, ...) {#name, &driver.name},
        DRIVER_CALLS(X)
#undef X
    };
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return "libcuda.so.1 is not installed";
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (!(*(void **)calls[i].slot = dlsym(library, calls[i].name)))
            return "libcuda.so.1 is older than CUDA 11.4";
    unsigned result = driver.cuInit(0);
    return result == 0 ? NULL : error_name(result);
}

void driver_check(unsigned result, const char *call)
{
    if (result == 0)
        return;
    fprintf(stderr, "demo: %s failed: %s\n", call, error_name(result));
    _exit(1);
}
