/* Holds a GPU's counters, and turns what they wrote into samples. Only the helper process uses
 * this.
 */
#ifndef DSTOP_CAPTURE_COUNTERS_PM_SAMPLER_H
#define DSTOP_CAPTURE_COUNTERS_PM_SAMPLER_H

#include "capture/counters/metric_set.h"
#include "capture/counters/pm_device.h"

struct pm_sampler {
    struct pm_library *library;
    struct metric_set metrics;
    void *object; /* NULL unless it holds the hardware */
    uint8_t *image;
    size_t image_bytes;
};

/* What a decode left in the image. */
struct pm_decoded {
    size_t count;
    bool more; /* the hardware has further samples */
    bool overflowed;
};

/* Close it also when this fails. */
bool pm_sampler_start(struct pm_sampler *sampler, struct pm_library *library,
                      const struct pm_device *device, struct error *error);
/* Replaces the samples of the last decode. */
bool pm_sampler_decode(struct pm_sampler *sampler, struct pm_decoded *decoded, struct error *error);
/* On CUPTI's clock, which is the wall clock. */
bool pm_sampler_span(const struct pm_sampler *sampler, size_t index, struct span *span);
/* This is where the time goes. False for a sample that cannot be right. */
bool pm_sampler_values(const struct pm_sampler *sampler, size_t index, uint16_t values[COUNTERS]);
/* What the hardware has can still be decoded. */
void pm_sampler_stop(struct pm_sampler *sampler);
void pm_sampler_close(struct pm_sampler *sampler);

#endif
