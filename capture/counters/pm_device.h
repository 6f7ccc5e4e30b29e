/* Finds the GPU to sample, through the driver and with no context on it. Only the helper process
 * uses this. */
#ifndef DSTOP_CAPTURE_COUNTERS_PM_DEVICE_H
#define DSTOP_CAPTURE_COUNTERS_PM_DEVICE_H

#include "capture/counters/counter_message.h"

struct pm_device {
    int ordinal; /* CUDA's; -1 when there are several GPUs and none was named */
    int sm_count;
    struct counter_start identity; /* but for `counters` */
};

/* `uuid` is "" for the only one. */
bool pm_device_find(const char *uuid, struct pm_device *device, struct error *error);

#endif
