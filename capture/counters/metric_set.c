/* Each try has a host object of its own, which is never touched again after a refusal, not even to
 * free it: CUPTI 12.6 would crash. */
#include "capture/counters/metric_set.h"

#include <stdlib.h>

#define SHARE(metric) metric ".avg.pct_of_peak_sustained_elapsed"

enum memory_fit {
    FITS_ANY,
    FITS_CARD,
    FITS_INTEGRATED,
};

static const struct {
    enum counter counter;
    enum memory_fit fit;
    const char *name;
} metrics[] = {
    {COUNTER_SM_ACTIVE, FITS_ANY, SHARE("sm__cycles_active")},
    {COUNTER_WARPS, FITS_ANY, SHARE("tpc__warps_active_shader_cs_realtime")},
    {COUNTER_TENSOR, FITS_ANY, SHARE("sm__pipe_tensor_cycles_active_realtime")},
    {COUNTER_DRAM, FITS_CARD, SHARE("dram__read_throughput")},
    {COUNTER_DRAM, FITS_CARD, SHARE("dram__write_throughput")},
    {COUNTER_DRAM, FITS_INTEGRATED, SHARE("mcc__dram_throughput_op_read")},
    {COUNTER_DRAM, FITS_INTEGRATED, SHARE("mcc__dram_throughput_op_write")},
};

/* Those that the answer needs most come first. */
static const enum counter by_worth[] = {COUNTER_SM_ACTIVE, COUNTER_DRAM, COUNTER_TENSOR,
                                        COUNTER_WARPS};

static bool make_config(struct pm_library *library, struct metric_set *set, struct error *error)
{
    struct pm_metrics add = {PM_HEAD(pm_metrics, count), set->host, set->names, set->count};
    struct pm_config_size size = {PM_HEAD(pm_config_size, config_bytes), set->host, 0};
    if (!pm_library_call(library, PM_METRICS, &add.head, error) ||
        !pm_library_call(library, PM_CONFIG_SIZE, &size.head, error) ||
        !(set->config = calloc(1, set->config_bytes = size.config_bytes)))
        return false;
    struct pm_config config = {PM_HEAD(pm_config, config), set->host, set->config_bytes,
                               set->config};
    struct pm_passes passes = {PM_HEAD(pm_passes, passes), set->config_bytes, set->config, 0};
    if (pm_library_call(library, PM_CONFIG, &config.head, error) &&
        pm_library_call(library, PM_PASSES, &passes.head, error) && passes.passes == 1)
        return true;
    free(set->config);
    return false;
}

static bool try_counters(struct pm_library *library, const char *chip, bool integrated,
                         uint32_t counters, struct metric_set *set)
{
    struct error error;
    *set = (struct metric_set){.counters = counters};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        if (!(counters >> metrics[i].counter & 1) ||
            metrics[i].fit == (integrated ? FITS_CARD : FITS_INTEGRATED))
            continue;
        set->counter_of[set->count] = metrics[i].counter;
        set->names[set->count++] = metrics[i].name;
    }
    struct pm_host host = {PM_HEAD(pm_host, host), PM_PROFILER_SAMPLING, chip, NULL, NULL};
    if (!pm_library_call(library, PM_HOST, &host.head, &error))
        return false;
    set->host = host.host;
    return make_config(library, set, &error);
}

bool metric_set_choose(struct pm_library *library, const char *chip, bool integrated,
                       struct metric_set *set, struct error *error)
{
    uint32_t taken = (1U << COUNTERS) - 1;
    if (try_counters(library, chip, integrated, taken, set))
        return true;
    taken = 0;
    for (size_t i = 0; i < COUNT_OF(by_worth); i++) {
        if (!try_counters(library, chip, integrated, taken | 1U << by_worth[i], set))
            continue;
        taken = set->counters;
        free(set->config);
    }
    return (taken && try_counters(library, chip, integrated, taken, set)) ||
           error_set(error,
                     "this CUPTI refuses every metric for the chip %s. Name a newer libcupti with "
                     "--cupti FILE",
                     chip);
}
