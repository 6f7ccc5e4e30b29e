/* Works out the metrics of a sample in an image. Only the helper process uses this. */
#ifndef DSTOP_CAPTURE_COUNTERS_PM_EVALUATOR_H
#define DSTOP_CAPTURE_COUNTERS_PM_EVALUATOR_H

#include "capture/counters/metric_set.h"

struct pm_evaluator {
    const struct pm_library *library;
    const struct metric_set *metrics;
    const uint8_t *image;
    size_t image_bytes;
    /* libnvperf_host's own evaluator, or NULL to go through CUPTI; and what it needs. */
    void *direct;
    uint8_t *scratch;
    struct nvperf_request requests[METRICS_MOST];
};

void pm_evaluator_open(struct pm_evaluator *evaluator, const struct pm_library *library,
                       const struct metric_set *metrics, const char *chip);
/* After each decode. */
void pm_evaluator_set_image(struct pm_evaluator *evaluator, const uint8_t *image,
                            size_t size_bytes);
/* False for a sample that cannot be right. */
bool pm_evaluator_read(const struct pm_evaluator *evaluator, size_t index,
                       uint16_t values[COUNTERS]);
void pm_evaluator_close(struct pm_evaluator *evaluator);

#endif
