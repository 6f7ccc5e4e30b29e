/* CUPTI 12.6, which JetPack 6 has, reads the chip's attributes anew for every sample, and so takes
 * longer than the sample lasts. There dstop makes CUPTI's own calls to libnvperf_host, but that one
 * only once for each image. */
#include "capture/counters/pm_evaluator.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* A peak is nominal, and a sample's edges are not the same instant in every unit. */
    MOST_PERCENT = 200
};

static void *open_direct(struct pm_evaluator *evaluator, const char *chip)
{
    const struct pm_library *library = evaluator->library;
    struct nvperf_scratch size = {PM_HEAD(nvperf_scratch, scratch_bytes), chip, 0};
    if (!pm_library_try(library, NVPERF_SCRATCH, &size.head) ||
        !(evaluator->scratch = calloc(1, size.scratch_bytes)))
        return NULL;
    struct nvperf_open opened = {
        PM_HEAD(nvperf_open, evaluator), evaluator->scratch, size.scratch_bytes, chip, {0}, NULL};
    if (!pm_library_try(library, NVPERF_OPEN, &opened.head))
        return NULL;
    for (size_t i = 0; i < evaluator->metrics->count; i++) {
        struct nvperf_lookup lookup = {PM_HEAD(nvperf_lookup, request_bytes), opened.evaluator,
                                       evaluator->metrics->names[i], &evaluator->requests[i],
                                       NVPERF_REQUEST_BYTES};
        if (!pm_library_try(library, NVPERF_LOOKUP, &lookup.head))
            return NULL;
    }
    return opened.evaluator;
}

void pm_evaluator_open(struct pm_evaluator *evaluator, const struct pm_library *library,
                       const struct metric_set *metrics, const char *chip)
{
    *evaluator = (struct pm_evaluator){.library = library, .metrics = metrics};
    if (library->version == PM_VERSION_12_6)
        evaluator->direct = open_direct(evaluator, chip);
}

void pm_evaluator_set_image(struct pm_evaluator *evaluator, const uint8_t *image, size_t size_bytes)
{
    struct nvperf_attributes attributes = {PM_HEAD(nvperf_attributes, image_bytes),
                                           evaluator->direct, image, size_bytes};
    evaluator->image = image;
    evaluator->image_bytes = size_bytes;
    if (evaluator->direct &&
        !pm_library_try(evaluator->library, NVPERF_ATTRIBUTES, &attributes.head))
        evaluator->direct = NULL;
}

static bool evaluate(const struct pm_evaluator *evaluator, size_t index, double *percents)
{
    const struct metric_set *metrics = evaluator->metrics;
    struct nvperf_evaluate directly = {.head = PM_HEAD(nvperf_evaluate, values),
                                       .evaluator = evaluator->direct,
                                       .requests = evaluator->requests,
                                       .count = metrics->count,
                                       .request_bytes = NVPERF_REQUEST_BYTES,
                                       .stride_bytes = sizeof *evaluator->requests,
                                       .image = evaluator->image,
                                       .image_bytes = evaluator->image_bytes,
                                       .index = index,
                                       .isolated = 1,
                                       .values = percents};
    struct pm_evaluate by_cupti = {.head = PM_HEAD(pm_evaluate, values),
                                   .host = metrics->host,
                                   .image = evaluator->image,
                                   .image_bytes = evaluator->image_bytes,
                                   .index = index,
                                   .names = metrics->names,
                                   .count = metrics->count,
                                   .values = percents};
    return evaluator->direct ? pm_library_try(evaluator->library, NVPERF_EVALUATE, &directly.head)
                             : pm_library_try(evaluator->library, PM_EVALUATE, &by_cupti.head);
}

bool pm_evaluator_read(const struct pm_evaluator *evaluator, size_t index,
                       uint16_t values[COUNTERS])
{
    double percents[METRICS_MOST] = {0}, sums[COUNTERS] = {0};
    if (!evaluate(evaluator, index, percents))
        return false;
    for (size_t i = 0; i < evaluator->metrics->count; i++) {
        if (!(percents[i] >= 0 && percents[i] <= MOST_PERCENT))
            return false;
        sums[evaluator->metrics->counter_of[i]] += percents[i];
    }
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        values[counter] = (uint16_t)lround(fmin(sums[counter], 100) * COUNTER_FULL_SCALE / 100);
    return true;
}

void pm_evaluator_close(struct pm_evaluator *evaluator)
{
    free(evaluator->scratch);
}
