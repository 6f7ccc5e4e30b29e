/* A libcupti with PM sampling alone, and the libcuda that goes with it. Its SMs are 80% active in
 * the first half of every 20 ms of CLOCK_MONOTONIC, and idle in the second.
 *
 * FAKE_PM names a fault. FAKE_PM_LOCK is a file that stands for the hardware, which one process can
 * hold. FAKE_PM_GPUS is the number of GPUs, of which only the last is free, and has FAKE_PM_UUID.
 */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "capture/counters/pm_abi.h"
#include "model/base/clock.h"

#define WAVE_NS (20 * MS_NS)
#define BUFFER_NS SECOND_NS
#define FAULT_AFTER_NS (200 * MS_NS)

struct fake_image {
    size_t most, count;
    int64_t first_ns;
};

struct fake_host {
    bool refused;
};

static int64_t started_ns, next_ns, stopped_ns = INT64_MAX, period_ns, offset_ns;
static size_t most_samples;
static int lock_fd = -1;

static bool fault(const char *name)
{
    const char *wanted = getenv("FAKE_PM");
    return wanted && strcmp(wanted, name) == 0;
}

static bool late_fault(const char *name)
{
    return fault(name) && clock_now_ns() > started_ns + FAULT_AFTER_NS;
}

int cuInit(void)
{
    return fault("no-gpu") ? 100 : 0;
}

int cuDeviceGetCount(int *count)
{
    const char *gpus = getenv("FAKE_PM_GPUS");
    *count = gpus ? (int)strtol(gpus, NULL, 10) : 1;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid(uint8_t *uuid, int device)
{
    const char *digits = getenv("FAKE_PM_UUID");
    int count;
    cuDeviceGetCount(&count);
    memset(uuid, device, 16);
    for (size_t i = 0; digits && device == count - 1 && i < 16; i++)
        uuid[i] = (uint8_t)strtol((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute)
{
    *value = attribute == PM_ATTRIBUTE_SM_COUNT ? 16 : fault("orin-12.6");
    return 0;
}

int cuptiGetVersion(uint32_t *version)
{
    *version = fault("old") ? 22 : fault("orin-12.6") ? PM_VERSION_12_6 : 130001;
    return 0;
}

int cuptiProfilerInitialize(void)
{
    return fault("no-right") ? PM_ERROR_PRIVILEGES : 0;
}

int cuptiDeviceGetChipName(struct pm_chip *chip)
{
    chip->name = "GA10B";
    return 0;
}

int cuptiProfilerHostInitialize(struct pm_host *host)
{
    return !(host->host = calloc(1, sizeof(struct fake_host)));
}

/* ASan's handler would make an exit of it. */
static void crash(void)
{
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

static void use_host(const struct fake_host *host)
{
    if (host->refused)
        crash();
}

int cuptiProfilerHostConfigAddMetrics(struct pm_metrics *metrics)
{
    struct fake_host *host = metrics->host;
    use_host(host);
    for (size_t i = 0; i < metrics->count; i++)
        host->refused |=
            fault("no-metric") || (fault("orin-12.6") && strstr(metrics->names[i], "dram"));
    return host->refused ? 999 : 0;
}

int cuptiProfilerHostGetConfigImageSize(struct pm_config_size *size)
{
    use_host(size->host);
    size->config_bytes = 1;
    return 0;
}

int cuptiProfilerHostGetConfigImage(struct pm_config *config)
{
    use_host(config->host);
    return 0;
}

int cuptiProfilerHostGetNumOfPasses(struct pm_passes *passes)
{
    passes->passes = 1;
    return 0;
}

int cuptiPmSamplingEnable(struct pm_enable *enable)
{
    int count;
    cuDeviceGetCount(&count);
    enable->object = &lock_fd;
    const char *lock = getenv("FAKE_PM_LOCK");
    lock_fd = lock ? open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    return (int)enable->device == count - 1 && flock(lock_fd, LOCK_EX | LOCK_NB) == 0
               ? 0
               : PM_ERROR_BUSY;
}

int cuptiPmSamplingSetConfig(struct pm_settings *settings)
{
    period_ns = (int64_t)settings->interval_ns;
    return fault("no-memory") ? PM_ERROR_OUT_OF_MEMORY : 0;
}

int cuptiPmSamplingGetCounterDataSize(struct pm_image_size *size)
{
    most_samples = size->most_samples;
    size->image_bytes = sizeof(struct fake_image);
    return 0;
}

int cuptiPmSamplingCounterDataImageInitialize(struct pm_image_reset *reset)
{
    *(struct fake_image *)reset->image = (struct fake_image){.most = most_samples};
    return 0;
}

int cuptiPmSamplingStart(void)
{
    started_ns = clock_now_ns();
    next_ns = started_ns - started_ns % period_ns;
    offset_ns = fault("other-clock") ? 0 : clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
    return 0;
}

int cuptiPmSamplingDecodeData(struct pm_decode *decode)
{
    struct fake_image *image = (struct fake_image *)decode->image;
    int64_t ready_ns = min_ns(clock_now_ns(), stopped_ns) - next_ns;
    if (late_fault("crash"))
        crash();
    while (late_fault("hang"))
        pause();
    if (ready_ns > BUFFER_NS || late_fault("overflow") || fault("always-overflow"))
        return PM_ERROR_OUT_OF_MEMORY;
    image->count = (size_t)min_ns(ready_ns / period_ns, (int64_t)image->most);
    image->first_ns = next_ns;
    next_ns += ready_ns - ready_ns % period_ns; /* what does not fit is dropped */
    return 0;
}

int cuptiPmSamplingGetCounterDataInfo(struct pm_image_info *info)
{
    info->completed = ((const struct fake_image *)info->image)->count;
    return 0;
}

static int64_t start_of(const uint8_t *image, size_t index)
{
    return ((const struct fake_image *)image)->first_ns + (int64_t)index * period_ns;
}

int cuptiPmSamplingCounterDataGetSampleInfo(struct pm_sample_times *times)
{
    times->start_ns = (uint64_t)(start_of(times->image, times->index) + offset_ns);
    times->end_ns = times->start_ns + (uint64_t)period_ns;
    return 0;
}

int cuptiProfilerHostEvaluateToGpuValues(struct pm_evaluate *evaluate)
{
    static const struct {
        const char *word;
        double percent;
    } loads[] = {{"sm__cycles", 80}, {"warps", 40}, {"tensor", 10}, {"read", 45}, {"write", 15}};
    bool busy = start_of(evaluate->image, evaluate->index) % WAVE_NS < WAVE_NS / 2;
    use_host(evaluate->host);
    if (fault("slow"))
        clock_sleep_ns(2 * period_ns);
    for (size_t i = 0; i < evaluate->count; i++)
        for (size_t load = 0; load < sizeof loads / sizeof *loads; load++)
            if (strstr(evaluate->names[i], loads[load].word))
                evaluate->values[i] = busy ? loads[load].percent : fault("nan") ? NAN : 0;
    return 0;
}

int cuptiPmSamplingStop(void)
{
    stopped_ns = min_ns(stopped_ns, clock_now_ns());
    return 0;
}

int cuptiPmSamplingDisable(void)
{
    if (fault("slow-end"))
        clock_sleep_ns(SECOND_NS);
    return close(lock_fd);
}
