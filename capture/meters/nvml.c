/* Declares the little of NVML that is used, so that dstop builds without it. The library is never
 * unloaded, because it may leave threads behind. One thread at a time. */
#include "capture/meters/nvml.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOT_AVAILABLE UINT64_MAX

enum {
    GPUS_MOST = 16,
    PROCESSES_MOST = 256,
    NOT_SUPPORTED = 3,
    FUNCTION_NOT_FOUND = 13,
    CLOCK_OF_SMS = 1,
    SENSOR_OF_GPU = 0,
    MEMORY_TOTAL = 0,
    MEMORY_USED = 2,
    HELD_BY_HEAT = 0x20 | 0x40, /* software and hardware thermal slowdown */
    HELD_BY_POWER = 0x4 | 0x80, /* the power cap and the power brake */
};

struct device {
    struct nvml *nvml;
    void *handle;
    struct nvml_gpu gpu;
};

struct nvml {
    void *library;
    unsigned count;
    struct device devices[GPUS_MOST];
};

enum nvml_signature {
    PLAIN,    /* f(device, &value) */
    SELECTED, /* f(device, argument, &value) */
    PAIR,     /* f(device, &two_values), of which `argument` picks one */
    PERIODIC, /* f(device, &value, &period) */
    BITS,     /* f(device, &bits), masked with `argument` */
    MEMORY,   /* f(device, &three_sizes), of which `argument` picks one */
};

struct nvml_probe {
    const char *key, *name, *unit, *function;
    enum nvml_signature shape;
    unsigned argument;
    int32_t divisor, full_scale;
    int64_t period_ns;
};

// clang-format off
static const struct nvml_probe probes[] = {
    {"gpu%s.load", "load", "%", "nvmlDeviceGetUtilizationRates", PAIR, 0, 1, 100, GAUGE_FAST_NS},
    {"gpu%s.clock", "clock", "MHz", "nvmlDeviceGetClockInfo", SELECTED, CLOCK_OF_SMS, 1, 0,
     GAUGE_FAST_NS},
    {"gpu%s.held_by_heat", "held by heat", "", "nvmlDeviceGetCurrentClocksThrottleReasons", BITS,
     HELD_BY_HEAT, 1, 1, GAUGE_SLOW_NS},
    {"gpu%s.held_by_power", "held by power", "", "nvmlDeviceGetCurrentClocksThrottleReasons", BITS,
     HELD_BY_POWER, 1, 1, GAUGE_SLOW_NS},
    {"memory%s.load", "memory load", "%", "nvmlDeviceGetUtilizationRates", PAIR, 1, 1, 100,
     GAUGE_FAST_NS},
    {"gpu%s.memory", "memory used", "MiB", "nvmlDeviceGetMemoryInfo", MEMORY, MEMORY_USED,
     GAUGE_STEPS_A_MIB, 0, GAUGE_SLOW_NS},
    {"decoder%s.load", "decoder load", "%", "nvmlDeviceGetDecoderUtilization", PERIODIC, 0, 1, 100,
     GAUGE_SLOW_NS},
    {"encoder%s.load", "encoder load", "%", "nvmlDeviceGetEncoderUtilization", PERIODIC, 0, 1, 100,
     GAUGE_SLOW_NS},
    {"gpu%s.temperature", "temperature", "°C", "nvmlDeviceGetTemperature", SELECTED, SENSOR_OF_GPU,
     1, 0, GAUGE_SLOW_NS},
    {"gpu%s.power", "power", "W", "nvmlDeviceGetPowerUsage", PLAIN, 0, 1000, 0, GAUGE_SLOW_NS},
};
// clang-format on

/* Calls a function by name, with the parameter types given in parentheses. */
#define CALL(nvml, name, parameters, ...)                                                          \
    (dlsym((nvml)->library, name) ? ((int(*) parameters)dlsym((nvml)->library, name))(__VA_ARGS__) \
                                  : FUNCTION_NOT_FOUND)

static const char *explain(const struct nvml *nvml, int status)
{
    const char *(*to_text)(int) = (const char *(*)(int))dlsym(nvml->library, "nvmlErrorString");
    const char *text = to_text ? to_text(status) : NULL;
    return text ? text : "unknown error";
}

static int ask_memory(const struct device *device, unsigned which, unsigned *value)
{
    unsigned long long sizes_bytes[3] = {0};
    int32_t steps;
    int status = CALL(device->nvml, "nvmlDeviceGetMemoryInfo", (void *, unsigned long long *),
                      device->handle, sizes_bytes);
    bool known = gauge_memory(sizes_bytes[which], &steps) && sizes_bytes[MEMORY_TOTAL] > 0;
    *value = (unsigned)steps;
    return status == 0 && !known ? NOT_SUPPORTED : status;
}

static int ask(const struct device *device, const struct nvml_probe *probe, unsigned *value)
{
    unsigned pair[2] = {0};
    unsigned long long bits = 0;
    void *function = dlsym(device->nvml->library, probe->function), *handle = device->handle;
    int status;
    if (!function)
        return FUNCTION_NOT_FOUND;
    if (probe->shape == MEMORY)
        return ask_memory(device, probe->argument, value);
    if (probe->shape == SELECTED)
        status = ((int (*)(void *, unsigned, unsigned *))function)(handle, probe->argument, pair);
    else if (probe->shape == PERIODIC)
        status = ((int (*)(void *, unsigned *, unsigned *))function)(handle, pair, pair + 1);
    else if (probe->shape == BITS)
        status = ((int (*)(void *, unsigned long long *))function)(handle, &bits);
    else
        status = ((int (*)(void *, unsigned *))function)(handle, pair);
    *value = probe->shape == BITS ? (bits & probe->argument) != 0
                                  : pair[probe->shape == PAIR ? probe->argument : 0];
    return status;
}

static bool read_gauge(struct gauge *gauge, int32_t *value)
{
    const struct device *device = gauge->device;
    unsigned answer = 0;
    int status = ask(device, gauge->probe, &answer);
    *value = (int32_t)answer;
    if (status != 0)
        snprintf(gauge->absent, sizeof gauge->absent, "NVML does not give it: %s",
                 explain(device->nvml, status));
    return status == 0 && answer <= INT32_MAX;
}

static struct gauge make_gauge(struct nvml *nvml, unsigned index, const struct nvml_probe *probe)
{
    struct device *device = &nvml->devices[index];
    struct gauge gauge = {.unit = probe->unit,
                          .divisor = probe->divisor,
                          .full_scale = probe->full_scale,
                          .period_ns = probe->period_ns,
                          .read = read_gauge,
                          .probe = probe,
                          .device = device};
    char number[16];
    unsigned most = 0;
    snprintf(number, sizeof number, "%u", index);
    snprintf(gauge.key, sizeof gauge.key, probe->key, index ? number : "");
    snprintf(gauge.name, sizeof gauge.name, "GPU %s%s%s", nvml->count > 1 ? number : "",
             nvml->count > 1 ? " " : "", probe->name);
    if (strcmp(probe->name, "clock") == 0 &&
        CALL(nvml, "nvmlDeviceGetMaxClockInfo", (void *, unsigned, unsigned *), device->handle,
             CLOCK_OF_SMS, &most) == 0)
        gauge.full_scale = (int32_t)most;
    if (probe->shape == MEMORY && ask_memory(device, MEMORY_TOTAL, &most) == 0)
        gauge.full_scale = (int32_t)most;
    return gauge;
}

void nvml_find(struct nvml *nvml, gauge_list *gauges)
{
    for (unsigned index = 0; index < nvml->count; index++) {
        for (size_t p = 0; p < COUNT_OF(probes) && nvml->devices[index].handle; p++) {
            struct gauge gauge = make_gauge(nvml, index, &probes[p]);
            unsigned value;
            size_t at = 0;
            while (at < gauges->count && strcmp(gauges->items[at].key, gauge.key) != 0)
                at++;
            if (at == gauges->count)
                (void)ARRAY_PUSH(*gauges, gauge);
            else if (!gauges->items[at].read &&
                     ask(gauge.device, &probes[p], &value) != NOT_SUPPORTED)
                gauges->items[at] = gauge;
        }
    }
}

static void open_device(struct nvml *nvml, unsigned index)
{
    struct device *device = &nvml->devices[index];
    device->nvml = nvml;
    if (CALL(nvml, "nvmlDeviceGetHandleByIndex_v2", (unsigned, void **), index, &device->handle)) {
        device->handle = NULL;
        return;
    }
    (void)CALL(nvml, "nvmlDeviceGetName", (void *, char *, unsigned), device->handle,
               device->gpu.name, sizeof device->gpu.name - 1);
    (void)CALL(nvml, "nvmlDeviceGetUUID", (void *, char *, unsigned), device->handle,
               device->gpu.uuid, sizeof device->gpu.uuid - 1);
}

struct nvml *nvml_open(struct error *error)
{
    struct nvml *nvml = calloc(1, sizeof *nvml);
    if (!nvml || !(nvml->library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE))) {
        error_set(error, "libnvidia-ml.so.1 was not found: there is no NVIDIA driver here, or this "
                         "container was started without --gpus all");
        free(nvml);
        return NULL;
    }
    int status = CALL(nvml, "nvmlInit_v2", (void), );
    if (status == 0)
        status = CALL(nvml, "nvmlDeviceGetCount_v2", (unsigned *), &nvml->count);
    if (status != 0 || nvml->count == 0) {
        error_set(error, "NVML finds no GPU%s%s", status ? ": " : "",
                  status ? explain(nvml, status) : "");
        nvml_close(nvml);
        return NULL;
    }
    nvml->count = nvml->count < GPUS_MOST ? nvml->count : GPUS_MOST;
    for (unsigned index = 0; index < nvml->count; index++)
        open_device(nvml, index);
    return nvml;
}

void nvml_close(struct nvml *nvml)
{
    if (!nvml)
        return;
    (void)CALL(nvml, "nvmlShutdown", (void), );
    dlclose(nvml->library);
    free(nvml);
}

unsigned nvml_count(const struct nvml *nvml)
{
    return nvml ? nvml->count : 0;
}

const struct nvml_gpu *nvml_gpu(const struct nvml *nvml, unsigned index)
{
    return &nvml->devices[index].gpu;
}

/* The first form of this call is used, because every driver has it and its layout never changed. */
bool nvml_processes(const struct nvml *nvml, unsigned index, nvml_process_list *list)
{
    struct {
        unsigned pid;
        unsigned long long memory_bytes;
    } processes[2 * PROCESSES_MOST];
    unsigned count = PROCESSES_MOST;
    void *handle = nvml->devices[index].handle;
    list->count = 0;
    bool ok = handle && CALL(nvml, "nvmlDeviceGetComputeRunningProcesses",
                             (void *, unsigned *, void *), handle, &count, processes) == 0;
    for (unsigned i = 0; ok && i < count && i < PROCESSES_MOST; i++) {
        uint64_t size_bytes = processes[i].memory_bytes;
        ok = ARRAY_PUSH(*list, (struct nvml_process){(int32_t)processes[i].pid,
                                                     size_bytes == NOT_AVAILABLE ? 0 : size_bytes});
    }
    return ok;
}
