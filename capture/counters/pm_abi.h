/* The part of CUPTI's PM sampling and profiler host interfaces that dstop uses, so that it builds
 * with no CUDA. Each call takes one struct, which begins with its size up to the end of its last
 * field. These are the fields of 12.6, which later versions keep. `make abi-test` holds them
 * against NVIDIA's headers. */
#ifndef DSTOP_CAPTURE_COUNTERS_PM_ABI_H
#define DSTOP_CAPTURE_COUNTERS_PM_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    PM_PROFILER_SAMPLING = 1,
    PM_TRIGGER_TIME = 1,
    PM_STOP_IMAGE_FULL = 1,
    PM_ERROR_OUT_OF_MEMORY = 8,
    PM_ERROR_NOT_INITIALIZED = 15,
    PM_ERROR_BUSY = 26,
    PM_ERROR_NOT_SUPPORTED = 27,
    PM_ERROR_VIRTUAL = 33,
    PM_ERROR_PRIVILEGES = 35,
    PM_ERROR_VIRTUAL_PRIVILEGES = 40,
    PM_ERROR_MIG = 43,
    PM_ERROR_WSL = 45,
    PM_ATTRIBUTE_SM_COUNT = 16,
    PM_ATTRIBUTE_INTEGRATED = 18,
};

struct pm_head {
    size_t size_bytes;
    void *unused;
};

#define PM_HEAD(type, last)                                                                        \
    {                                                                                              \
        offsetof(struct type, last) + sizeof(__typeof__(((struct type *)0)->last)), NULL           \
    }

struct pm_chip {
    struct pm_head head;
    size_t device;
    const char *name;
};

struct pm_host {
    struct pm_head head;
    int type;
    const char *chip;
    const uint8_t *availability;
    void *host;
};

struct pm_metrics {
    struct pm_head head;
    void *host;
    const char *const *names;
    size_t count;
};

struct pm_config_size {
    struct pm_head head;
    void *host;
    size_t config_bytes;
};

struct pm_config {
    struct pm_head head;
    void *host;
    size_t config_bytes;
    uint8_t *config;
};

struct pm_passes {
    struct pm_head head;
    size_t config_bytes;
    uint8_t *config;
    size_t passes;
};

struct pm_enable {
    struct pm_head head;
    size_t device;
    void *object;
};

/* To start, stop or disable. */
struct pm_object {
    struct pm_head head;
    void *object;
};

struct pm_settings {
    struct pm_head head;
    void *object;
    size_t config_bytes;
    const uint8_t *config;
    size_t buffer_bytes;
    uint64_t interval_ns;
    int trigger;
};

struct pm_image_size {
    struct pm_head head;
    void *object;
    const char *const *names;
    size_t count;
    uint32_t most_samples;
    size_t image_bytes;
};

struct pm_image_reset {
    struct pm_head head;
    void *object;
    size_t image_bytes;
    uint8_t *image;
};

struct pm_decode {
    struct pm_head head;
    void *object;
    uint8_t *image;
    size_t image_bytes;
    int stop_reason;
    uint8_t overflow;
};

struct pm_image_info {
    struct pm_head head;
    const uint8_t *image;
    size_t image_bytes, total, populated, completed;
};

struct pm_sample_times {
    struct pm_head head;
    void *object;
    const uint8_t *image;
    size_t image_bytes, index;
    uint64_t start_ns, end_ns;
};

struct pm_evaluate {
    struct pm_head head;
    void *host;
    const uint8_t *image;
    size_t image_bytes, index;
    const char *const *names;
    size_t count;
    double *values;
};

#endif
