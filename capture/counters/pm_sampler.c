/* The hardware writes raw records into a buffer of the driver's. A decode moves some of them into
 * an image, in which each is then evaluated. */
#include "capture/counters/pm_sampler.h"

#include <math.h>
#include <stdlib.h>

enum {
    IMAGE_SAMPLES = 1024,
    /* The records grow with the chip. This holds about a second of them. */
    BUFFER_BYTES_PER_SM = 512 << 10,
    LEAST_BUFFER_BYTES = 16 << 20,
    /* A peak is nominal, and a sample's edges are not the same instant in every unit. */
    MOST_PERCENT = 200,
};

static bool call_on_object(const struct pm_sampler *sampler, enum pm_call call, struct error *error)
{
    struct pm_object object = {PM_HEAD(pm_object, object), sampler->object};
    return pm_library_call(sampler->library, call, &object.head, error);
}

static bool configure(struct pm_sampler *sampler, const struct pm_device *device,
                      struct error *error)
{
    const struct metric_set *metrics = &sampler->metrics;
    struct pm_settings settings = {
        PM_HEAD(pm_settings, trigger),
        sampler->object,
        metrics->config_bytes,
        metrics->config,
        (size_t)max_ns((int64_t)device->sm_count * BUFFER_BYTES_PER_SM, LEAST_BUFFER_BYTES),
        COUNTER_PERIOD_NS,
        PM_TRIGGER_TIME};
    struct pm_image_size size = {PM_HEAD(pm_image_size, image_bytes),
                                 sampler->object,
                                 metrics->names,
                                 metrics->count,
                                 IMAGE_SAMPLES,
                                 0};
    if (!pm_library_call(sampler->library, PM_SETTINGS, &settings.head, error) ||
        !pm_library_call(sampler->library, PM_IMAGE_SIZE, &size.head, error))
        return false;
    sampler->image_bytes = size.image_bytes;
    return (sampler->image = calloc(1, size.image_bytes)) ||
           error_set(error, "there is too little free memory. Free some, and try again");
}

static bool empty_image(struct pm_sampler *sampler, struct error *error)
{
    struct pm_image_reset reset = {PM_HEAD(pm_image_reset, image), sampler->object,
                                   sampler->image_bytes, sampler->image};
    return pm_library_call(sampler->library, PM_IMAGE_RESET, &reset.head, error);
}

bool pm_sampler_start(struct pm_sampler *sampler, struct pm_library *library,
                      const struct pm_device *device, struct error *error)
{
    *sampler = (struct pm_sampler){.library = library};
    struct pm_head initialize = {sizeof initialize, NULL};
    struct pm_chip chip = {PM_HEAD(pm_chip, name), (size_t)device->ordinal, NULL};
    struct pm_enable enable = {PM_HEAD(pm_enable, object), (size_t)device->ordinal, NULL};
    struct metric_set metrics;
    if (!pm_library_call(library, PM_INITIALIZE, &initialize, error) ||
        !pm_library_call(library, PM_CHIP, &chip.head, error) ||
        !metric_set_choose(library, chip.name, device->identity.integrated, &metrics, error))
        return false;
    sampler->metrics = metrics;
    if (!pm_library_call(library, PM_ENABLE, &enable.head, error))
        return false;
    sampler->object = enable.object;
    return configure(sampler, device, error) && empty_image(sampler, error) &&
           call_on_object(sampler, PM_START, error);
}

bool pm_sampler_decode(struct pm_sampler *sampler, struct pm_decoded *decoded, struct error *error)
{
    struct pm_decode decode = {
        PM_HEAD(pm_decode, overflow), sampler->object, sampler->image, sampler->image_bytes, 0, 0};
    struct pm_image_info info = {
        PM_HEAD(pm_image_info, completed), sampler->image, sampler->image_bytes, 0, 0, 0};
    if (!empty_image(sampler, error))
        return false;
    bool ok = pm_library_call(sampler->library, PM_DECODE, &decode.head, error);
    *decoded = (struct pm_decoded){.overflowed = decode.overflow || sampler->library->last_result ==
                                                                        PM_ERROR_OUT_OF_MEMORY};
    if (decoded->overflowed)
        return true;
    if (!ok || !pm_library_call(sampler->library, PM_IMAGE_INFO, &info.head, error))
        return false;
    decoded->count = info.completed;
    decoded->more = decode.stop_reason == PM_STOP_IMAGE_FULL;
    return true;
}

bool pm_sampler_span(const struct pm_sampler *sampler, size_t index, struct span *span)
{
    struct pm_sample_times times = {PM_HEAD(pm_sample_times, end_ns),
                                    sampler->object,
                                    sampler->image,
                                    sampler->image_bytes,
                                    index,
                                    0,
                                    0};
    if (sampler->library->calls[PM_SAMPLE_TIMES](&times.head) != 0 || times.end_ns > INT64_MAX ||
        times.start_ns >= times.end_ns)
        return false;
    *span = (struct span){(int64_t)times.start_ns, (int64_t)times.end_ns};
    return true;
}

bool pm_sampler_values(const struct pm_sampler *sampler, size_t index, uint16_t values[COUNTERS])
{
    const struct metric_set *metrics = &sampler->metrics;
    double percents[METRICS_MOST], sums[COUNTERS] = {0};
    struct pm_evaluate evaluate = {PM_HEAD(pm_evaluate, values),
                                   metrics->host,
                                   sampler->image,
                                   sampler->image_bytes,
                                   index,
                                   metrics->names,
                                   metrics->count,
                                   percents};
    if (sampler->library->calls[PM_EVALUATE](&evaluate.head) != 0)
        return false;
    for (size_t i = 0; i < metrics->count; i++) {
        if (!(percents[i] >= 0 && percents[i] <= MOST_PERCENT))
            return false;
        sums[metrics->counter_of[i]] += percents[i];
    }
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        values[counter] = (uint16_t)lround(fmin(sums[counter], 100) * COUNTER_FULL_SCALE / 100);
    return true;
}

void pm_sampler_stop(struct pm_sampler *sampler)
{
    struct error error;
    call_on_object(sampler, PM_STOP, &error);
}

void pm_sampler_close(struct pm_sampler *sampler)
{
    struct error error;
    if (sampler->object) {
        pm_sampler_stop(sampler);
        call_on_object(sampler, PM_DISABLE, &error);
    }
    free(sampler->image);
    free(sampler->metrics.config);
}
