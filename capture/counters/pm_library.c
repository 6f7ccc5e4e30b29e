/* libcupti loads the two libnvperf libraries by name, and does not always look beside itself. */
#include "capture/counters/pm_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/base/array.h"

#define NEEDS_RIGHTS                                                                               \
    "the driver lets only root read them. Run dstop with sudo, and in Docker add --cap-add "       \
    "SYS_ADMIN"

static const char *const call_names[PM_CALLS] = {
#define ROW(id, function) [id] = #function,
    EACH_PM_CALL(ROW)
#undef ROW
};

static const struct {
    int result;
    const char *text;
} causes[] = {
    {PM_ERROR_PRIVILEGES, NEEDS_RIGHTS},
    {PM_ERROR_VIRTUAL_PRIVILEGES,
     "this virtual GPU may not read them. Turn profiling on in its host"},
    {PM_ERROR_BUSY, "another tool is using them. End Nsight, DCGM's profiling or another dstop "
                    "--counters, and try again"},
    {PM_ERROR_OUT_OF_MEMORY, "the driver has too little free memory for its buffer. Free some, and "
                             "try again"},
    {PM_ERROR_NOT_INITIALIZED, "this libcupti cannot start with this driver. Name the one of the "
                               "driver's CUDA release with --cupti FILE"},
    {PM_ERROR_NOT_SUPPORTED,
     "this GPU cannot sample them by time, which came with Orin and the RTX "
     "30 series. Leave out --counters"},
    {PM_ERROR_VIRTUAL, "a virtual GPU has none. Leave out --counters"},
    {PM_ERROR_MIG, "a GPU that MIG divides has none. Leave out --counters"},
    {PM_ERROR_WSL, "WSL has none. Leave out --counters"},
};

static bool load_beside(const char *cupti, const char *name, struct error *error)
{
    char path[PATH_MAX];
    const char *slash = strrchr(cupti, '/');
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - cupti) : 0, cupti, name);
    return dlopen(path, RTLD_NOW) || dlopen(name, RTLD_NOW) ||
           error_set(error,
                     "%s is not beside %s. Install the whole cuda-cupti package, or name its "
                     "libcupti with --cupti FILE",
                     name, cupti);
}

bool pm_library_load(struct pm_library *library, const char *path, struct error *error)
{
    void *handle = dlopen(path, RTLD_NOW);
    if (!handle)
        return error_set(error, "%s. Name another libcupti with --cupti FILE", dlerror());
    for (enum pm_call call = 0; call < PM_CALLS; call++) {
        *(void **)&library->calls[call] = dlsym(handle, call_names[call]);
        if (!library->calls[call])
            return error_set(error,
                             "they need CUPTI 12.6, which came with JetPack 6.1, and %s is older. "
                             "If the driver is new enough, name a newer one with --cupti FILE",
                             path);
    }
    return load_beside(path, "libnvperf_host.so", error) &&
           load_beside(path, "libnvperf_target.so", error);
}

bool pm_library_call(struct pm_library *library, enum pm_call call, struct pm_head *parameters,
                     struct error *error)
{
    library->last_result = library->calls[call](parameters);
    if (library->last_result == 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].result == library->last_result)
            return error_set(error, "%s", causes[i].text);
    return error_set(error,
                     "%s failed with error %d. Try sudo, or the libcupti of the driver's CUDA "
                     "release with --cupti FILE",
                     call_names[call], library->last_result);
}
