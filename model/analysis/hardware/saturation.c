/* Most kernels are shorter than a sample. So a sample is put down to a model, or to the kernels of
 * one name, only if no other work ran in it, and is spread over the time in which they ran. */
#include "model/analysis/hardware/saturation.h"

#include <math.h>
#include <stdlib.h>

/* An owner has figures only if this share of its time is in samples of its own. */
#define LEAST_OWN 0.25
#define SMS_FULL 0.85

enum {
    FEWEST_OWN_SAMPLES = 3
};

/* The first that is reached names the bound. No program gets all of either's peak. */
static const struct {
    enum gpu_bound bound;
    enum counter counter;
    double full;
} limits[] = {
    {BOUND_MEMORY, COUNTER_DRAM, 0.7},
    {BOUND_TENSOR, COUNTER_TENSOR, 0.7},
};

/* An SM counts as active while it waits for memory or the tensor cores. So the SMs are the bound
 * only where both are known not to be. */
static enum gpu_bound bound_of(struct counter_shares shares)
{
    bool all_known = shares.of[COUNTER_SM_ACTIVE] >= 0;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (shares.of[limits[i].counter] >= limits[i].full)
            return limits[i].bound;
        all_known &= shares.of[limits[i].counter] >= 0;
    }
    if (!all_known)
        return BOUND_UNKNOWN;
    return shares.of[COUNTER_SM_ACTIVE] >= SMS_FULL ? BOUND_SMS : BOUND_NONE;
}

bool saturation_is_full(const struct counter_figures *figures)
{
    return figures->bound == BOUND_UNKNOWN ? figures->mean.of[COUNTER_SM_ACTIVE] >= SMS_FULL
                                           : figures->bound != BOUND_NONE;
}

struct metering {
    const struct workload *load;
    struct counter_series lanes;
    struct spans known;        /* judged, and sampled */
    struct spans kernels, any; /* in which a kernel ran, and any work */
};

/* The sums over some of the known time, and how much of that time had a kernel. */
struct portion {
    struct counter_sums sums;
    int64_t busy_ns;
};

static void add_known(const struct metering *metering, struct span span, struct portion *portion)
{
    const struct spans *known = &metering->known;
    for (size_t at = spans_after(known, span.from_ns);
         span.from_ns < span.to_ns && at < known->count && known->items[at].from_ns < span.to_ns;
         at++) {
        struct span piece = span_clip(span, known->items[at]);
        counter_means_add(&metering->lanes, piece, &portion->sums);
        portion->busy_ns += spans_within_ns(&metering->kernels, piece);
    }
}

static struct counter_shares spread(const struct counter_sums *sums, int64_t length_ns)
{
    struct counter_shares shares = NO_COUNTER_SHARES;
    for (enum counter counter = 0; length_ns > 0 && counter < COUNTERS; counter++)
        if (sums->read_ns[counter] > 0)
            shares.of[counter] = fmin(1, fmax(0, sums->full_ns[counter] / (double)length_ns));
    return shares;
}

static struct portion find_means(const struct metering *metering, struct counter_figures *figures)
{
    struct portion all = {0};
    add_known(metering, SPAN_ALL, &all);
    *figures = NO_COUNTER_FIGURES;
    figures->sampled_ns = spans_length_ns(&metering->known);
    figures->mean = spread(&all.sums, figures->sampled_ns);
    figures->bound = bound_of(figures->mean);
    return all;
}

bool saturation_of_span(const struct trace *trace, int32_t gpu_id, struct span span,
                        struct counter_figures *figures)
{
    struct metering metering = {0};
    bool ok = !counter_means_find(trace, gpu_id, &metering.lanes) ||
              counter_means_sampled(&metering.lanes, span, &metering.known);
    find_means(&metering, figures);
    free(metering.known.items);
    return ok;
}

/* Of the gaps between the spans, less a sample at each end, into which their work may reach. */
static struct counter_sums sum_gaps(const struct metering *metering, const struct spans *busy)
{
    struct portion gaps = {0};
    int64_t period_ns = metering->lanes.period_ns;
    for (size_t at = 0; at <= busy->count; at++)
        add_known(metering,
                  (struct span){at > 0 ? busy->items[at - 1].to_ns + period_ns : TIME_MIN,
                                at < busy->count ? busy->items[at].from_ns - period_ns : TIME_MAX},
                  &gaps);
    return gaps.sums;
}

/* Where another process works on the GPU, no sample is known to be of the recorded work. */
static bool has_outsider(const struct gpu_result *result)
{
    return result->counters.outside >= SATURATION_OUTSIDE ||
           (result->slicing && result->slicing->untraced_share >= SATURATION_OUTSIDE);
}

static void measure_gpu(const struct metering *metering, struct gpu_result *result)
{
    struct counter_figures *figures = &result->counters;
    struct portion all = find_means(metering, figures);
    figures->busy_share = (double)all.busy_ns / (double)figures->sampled_ns;
    if (figures->mean.of[COUNTER_SM_ACTIVE] >= 0)
        figures->outside = sum_gaps(metering, &metering->any).full_ns[COUNTER_SM_ACTIVE] /
                           (double)figures->sampled_ns;
    if (has_outsider(result))
        return;
    struct counter_sums idle = sum_gaps(metering, &metering->kernels);
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        all.sums.full_ns[counter] -= idle.full_ns[counter];
    figures->while_busy = spread(&all.sums, all.busy_ns);
    figures->bound_while_busy = bound_of(figures->while_busy);
}

/* Work of one owner, with no other's between and no long gap. */
struct owned_run {
    uint32_t owner;
    struct span span;
    int64_t others_ns; /* when all earlier work of others had ended */
};

static void close_run(const struct metering *metering, struct owned_run run, int64_t next_ns,
                      struct portion *portions)
{
    int64_t period_ns = metering->lanes.period_ns;
    struct span own = {max_ns(run.others_ns, run.span.from_ns - period_ns),
                       min_ns(next_ns, run.span.to_ns + period_ns)};
    if (run.owner != NO_ID)
        add_known(metering, counter_means_whole(&metering->lanes, own), &portions[run.owner]);
}

/* `owners` has one for each work, or NO_ID. */
static void share_out(const struct metering *metering, const uint32_t *owners,
                      struct portion *portions)
{
    const struct workload *load = metering->load;
    struct owned_run run = {NO_ID, {TIME_MIN, TIME_MIN}, TIME_MIN};
    for (size_t id = 0; id < load->works.count; id++) {
        const struct work *work = &load->works.items[id];
        if (owners[id] != run.owner ||
            work->start_ns - run.span.to_ns > 2 * metering->lanes.period_ns) {
            close_run(metering, run, work->start_ns, portions);
            run = (struct owned_run){
                owners[id], {work->start_ns, work->end_ns}, max_ns(run.others_ns, run.span.to_ns)};
        }
        run.span.to_ns = max_ns(run.span.to_ns, work->end_ns);
    }
    close_run(metering, run, TIME_MAX, portions);
}

/* `busy_ns` is all of the owner's, in the judged time. */
static struct own_counters own_figures(const struct metering *metering,
                                       const struct gpu_result *result,
                                       const struct portion *portion, int64_t busy_ns)
{
    double sampled = (double)result->counters.sampled_ns / (double)result->judged_ns;
    if ((double)portion->busy_ns < LEAST_OWN * sampled * (double)busy_ns ||
        portion->busy_ns / FEWEST_OWN_SAMPLES < metering->lanes.period_ns)
        return (struct own_counters){0};
    return (struct own_counters){portion->busy_ns, spread(&portion->sums, portion->busy_ns)};
}

static bool measure_models(const struct metering *metering, struct gpu_result *result,
                           uint32_t *owners)
{
    struct portion *portions = calloc(result->models.count + 1, sizeof *portions);
    if (!portions)
        return false;
    for (size_t id = 0; id < metering->load->works.count; id++) {
        uint32_t model = metering->load->works.items[id].model;
        owners[id] = model < result->models.count ? model : NO_ID;
    }
    share_out(metering, owners, portions);
    for (size_t m = 0; m < result->models.count; m++)
        result->models.items[m].counters =
            own_figures(metering, result, &portions[m], result->models.items[m].busy_ns);
    free(portions);
    return true;
}

static bool measure_kernels(const struct metering *metering, struct gpu_result *result,
                            uint32_t *owners)
{
    const struct workload *load = metering->load;
    struct kernel_figures *kernels = result->use.kernels.items;
    struct portion *portions = calloc(result->use.kernels.count + 1, sizeof *portions);
    struct intern *keys = intern_open();
    bool ok = portions && keys;
    for (size_t k = 0; ok && k < result->use.kernels.count; k++)
        ok = intern_add(keys, (uint32_t[]){kernels[k].name, kernels[k].process},
                        2 * sizeof(uint32_t)) != NO_ID;
    for (size_t id = 0; ok && id < load->works.count; id++) {
        const struct work *work = &load->works.items[id];
        const struct label *label = trace_label(load->trace, work->label);
        uint32_t key[] = {label->name, load->trace->streams.items[work->stream].process};
        owners[id] = label->kind == SLICE_KERNEL ? intern_find(keys, key, sizeof key) : NO_ID;
    }
    if (ok)
        share_out(metering, owners, portions);
    for (size_t k = 0; ok && k < result->use.kernels.count; k++)
        kernels[k].counters = own_figures(metering, result, &portions[k], kernels[k].sum_ns);
    intern_close(keys);
    free(portions);
    return ok;
}

static bool find_times(struct metering *metering, struct span hull)
{
    const struct workload *load = metering->load;
    struct spans sampled = {0};
    bool ok = counter_means_sampled(&metering->lanes, hull, &sampled);
    for (size_t i = 0; ok && i < sampled.count; i++)
        ok = spans_add_within(&metering->known, sampled.items[i], load->judged);
    free(sampled.items);
    for (size_t id = 0; ok && metering->known.count > 0 && id < load->works.count; id++) {
        const struct work *work = &load->works.items[id];
        struct span run = {work->start_ns, work->end_ns};
        ok = spans_add(&metering->any, run) &&
             (!work->computes || spans_add(&metering->kernels, run));
    }
    return ok;
}

bool saturation_measure(struct workload *load, struct gpu_result *result)
{
    struct metering metering = {.load = load};
    if (!counter_means_find(load->trace, load->trace->gpus.items[load->gpu].id, &metering.lanes))
        return true;
    uint32_t *owners = calloc(load->works.count + 1, sizeof *owners);
    bool ok = owners && find_times(&metering, result->judged);
    if (ok && metering.known.count > 0) {
        measure_gpu(&metering, result);
        load->is_metered = !has_outsider(result);
        ok = !load->is_metered || (measure_models(&metering, result, owners) &&
                                   measure_kernels(&metering, result, owners));
    }
    free(owners);
    free(metering.known.items);
    free(metering.kernels.items);
    free(metering.any.items);
    return ok;
}
