/* CUDA's order of the GPUs is not nvidia-smi's, so they are matched by UUID. */
#include "capture/counters/pm_device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "capture/counters/pm_abi.h"
#include "capture/meters/nvml.h"

enum {
    UUID_BYTES = 16
};

struct pm_driver {
    int (*init)(unsigned flags);
    int (*count)(int *count);
    int (*device)(int *device, int ordinal);
    int (*uuid)(uint8_t *uuid, int device);
    int (*attribute)(int *value, int attribute, int device);
};

static bool open_driver(struct pm_driver *driver, int *count, struct error *error)
{
    void *handle = dlopen("libcuda.so.1", RTLD_NOW);
    if (!handle || !(*(void **)&driver->init = dlsym(handle, "cuInit")) ||
        !(*(void **)&driver->count = dlsym(handle, "cuDeviceGetCount")) ||
        !(*(void **)&driver->device = dlsym(handle, "cuDeviceGet")) ||
        !(*(void **)&driver->uuid = dlsym(handle, "cuDeviceGetUuid")) ||
        !(*(void **)&driver->attribute = dlsym(handle, "cuDeviceGetAttribute")))
        return error_set(error,
                         "dstop finds no NVIDIA driver. Run it on the host, or in a container "
                         "with --runtime nvidia");
    int result = driver->init(0);
    return (result == 0 && driver->count(count) == 0 && *count > 0) ||
           error_set(error,
                     "CUDA shows dstop no GPU (error %d). Try sudo, and unset CUDA_VISIBLE_DEVICES",
                     result);
}

static int32_t number_in_nvml(const char *uuid)
{
    struct error error;
    struct nvml *nvml = nvml_open(&error);
    int32_t id = 0;
    for (unsigned i = 0; i < nvml_count(nvml); i++)
        if (strcmp(nvml_gpu(nvml, i)->uuid, uuid) == 0)
            id = (int32_t)i;
    nvml_close(nvml);
    return id;
}

static bool describe(const struct pm_driver *driver, int ordinal, struct pm_device *device)
{
    uint8_t bytes[UUID_BYTES];
    int handle, integrated;
    *device = (struct pm_device){.ordinal = ordinal};
    if (driver->device(&handle, ordinal) || driver->uuid(bytes, handle) ||
        driver->attribute(&device->sm_count, PM_ATTRIBUTE_SM_COUNT, handle) ||
        driver->attribute(&integrated, PM_ATTRIBUTE_INTEGRATED, handle))
        return false;
    text_gpu_uuid(bytes, device->identity.uuid);
    device->identity.integrated = integrated;
    return true;
}

bool pm_device_find(const char *uuid, struct pm_device *device, struct error *error)
{
    struct pm_driver driver = {0};
    int count = 0;
    device->ordinal = -1;
    if (!open_driver(&driver, &count, error))
        return false;
    if (count > 1 && !uuid[0])
        return true;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        if (!describe(&driver, ordinal, device) ||
            (uuid[0] && strcmp(uuid, device->identity.uuid) != 0))
            continue;
        if (!device->identity.integrated)
            device->identity.gpu_id = number_in_nvml(device->identity.uuid);
        return true;
    }
    return error_set(error, "CUDA does not show dstop the pipeline's GPU. Run it on the host, and "
                            "unset CUDA_VISIBLE_DEVICES");
}
