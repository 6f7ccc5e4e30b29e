/* Stands in for libnvidia-ml.so.1. FAKE_NVML_GPUS counts the GPUs (1), FAKE_NVML_PIDS0 and so on
 * list each one's processes, FAKE_NVML_HELD gives the throttle reasons, FAKE_NVML_INTEGRATED
 * withholds the memory, and FAKE_NVML_HANG makes the first call never return. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    NOT_SUPPORTED = 3
};

struct process {
    unsigned pid;
    unsigned long long memory_bytes;
};

static unsigned indexes[] = {0, 1, 2, 3};

static unsigned setting(const char *name, unsigned otherwise)
{
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 0) : otherwise;
}

static int answer(unsigned *result, unsigned value)
{
    *result = value;
    return 0;
}

int nvmlInit_v2(void)
{
    while (setting("FAKE_NVML_HANG", 0))
        pause();
    return 0;
}

const char *nvmlErrorString(int status)
{
    return status == NOT_SUPPORTED ? "Not Supported" : "Function Not Found";
}

int nvmlSystemGetCudaDriverVersion(unsigned *version)
{
    return answer(version, 12060);
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    return answer(count, setting("FAKE_NVML_GPUS", 1));
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, unsigned **gpu)
{
    *gpu = &indexes[index];
    return 0;
}

int nvmlDeviceGetName(const unsigned *gpu, char *name, unsigned size)
{
    return snprintf(name, size, "Fake GPU %u", *gpu) < 0;
}

int nvmlDeviceGetUUID(const unsigned *gpu, char *uuid, unsigned size)
{
    return snprintf(uuid, size, "GPU-0123abcd-0000-0000-0000-00000000000%u", *gpu) < 0;
}

int nvmlDeviceGetUtilizationRates(const unsigned *gpu, unsigned rates[2])
{
    rates[1] = 31;
    return answer(rates, 70 + *gpu);
}

int nvmlDeviceGetMemoryInfo(const unsigned *gpu, unsigned long long sizes_bytes[3])
{
    sizes_bytes[0] = 80ULL << 30;
    sizes_bytes[2] = (5ULL + *gpu) << 30;
    sizes_bytes[1] = sizes_bytes[0] - sizes_bytes[2];
    return setting("FAKE_NVML_INTEGRATED", 0) ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetClockInfo(const unsigned *gpu, unsigned kind, unsigned *megahertz)
{
    return answer(megahertz, 1000 + kind + *gpu);
}

int nvmlDeviceGetMaxClockInfo(const unsigned *gpu, unsigned kind, unsigned *megahertz)
{
    return answer(megahertz, 1979 + kind + *gpu);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const unsigned *gpu, unsigned long long *reasons)
{
    *reasons = *gpu == 0 ? setting("FAKE_NVML_HELD", 0) : 0;
    return 0;
}

int nvmlDeviceGetDecoderUtilization(const unsigned *gpu, unsigned *percent, unsigned *period_us)
{
    *period_us = 100000;
    return answer(percent, 12 + *gpu);
}

int nvmlDeviceGetEncoderUtilization(const unsigned *gpu, unsigned *percent, unsigned *period_us)
{
    *percent = *period_us = *gpu;
    return NOT_SUPPORTED;
}

int nvmlDeviceGetTemperature(const unsigned *gpu, unsigned sensor, unsigned *degrees)
{
    return answer(degrees, 61 + sensor + *gpu);
}

int nvmlDeviceGetPowerUsage(const unsigned *gpu, unsigned *milliwatts)
{
    return answer(milliwatts, 123500 + *gpu);
}

int nvmlDeviceGetComputeRunningProcesses(const unsigned *gpu, unsigned *count, struct process *list)
{
    char name[32], *end;
    snprintf(name, sizeof name, "FAKE_NVML_PIDS%u", *gpu);
    *count = 0;
    for (const char *at = getenv(name); at && *at; at = end)
        list[(*count)++] =
            (struct process){(unsigned)strtoul(at, &end, 10),
                             setting("FAKE_NVML_INTEGRATED", 0) ? UINT64_MAX : 300 << 20};
    return 0;
}
