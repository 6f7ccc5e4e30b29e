/* Chooses NVIDIA's metrics for each counter, as far as a chip and a CUPTI give them in one pass. It
 * needs no GPU. */
#ifndef DSTOP_CAPTURE_COUNTERS_METRIC_SET_H
#define DSTOP_CAPTURE_COUNTERS_METRIC_SET_H

#include "capture/counters/pm_library.h"
#include "model/trace/hardware.h"

enum {
    METRICS_MOST = 2 * COUNTERS
};

/* A counter is the sum of its metrics, which are in percent. */
struct metric_set {
    uint32_t counters; /* bits by enum counter */
    const char *names[METRICS_MOST];
    enum counter counter_of[METRICS_MOST];
    size_t count;
    void *host;
    uint8_t *config; /* free it */
    size_t config_bytes;
};

/* `integrated`: the GPU shares the board's memory. Fails when no counter can be had. */
bool metric_set_choose(struct pm_library *library, const char *chip, bool integrated,
                       struct metric_set *set, struct error *error);

#endif
