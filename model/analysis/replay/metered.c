/* A sample is shared out among the kernels that ran in it, by their time in it and by the SMs that
 * their grids ask for. That blurs neighbours, but keeps the sum that the replay depends on. */
#include "model/analysis/replay/metered.h"

#include <math.h>
#include <stdlib.h>

#include "model/analysis/replay/script.h"
#include "model/analysis/work/counter_means.h"

/* A work of whose time less was sampled keeps its grid's estimate. */
#define SAMPLED 0.9

struct apportioning {
    const struct trace *trace;
    const struct row *row;
    size_t first;
    double *weights_ns; /* by sample, from `first` */
};

/* A copy within the device, and a graph, have no grid. */
static double weight_of(const struct claim *claim)
{
    if (claim->pool == ENGINE_UPLOAD || claim->pool == ENGINE_DOWNLOAD)
        return 0;
    return claim->demand > 0 ? claim->demand : 1;
}

static void weigh(const struct apportioning *sharing, const struct claim *claim)
{
    const struct row *row = sharing->row;
    for (size_t at = row_open_from(row, claim->span.from_ns);
         at < row_count(row) && row_slice(row, at).start_ns < claim->span.to_ns; at++)
        sharing->weights_ns[at - sharing->first] +=
            weight_of(claim) *
            (double)span_length_ns(span_clip(slice_span(row_slice(row, at)), claim->span));
}

static struct metered_use use_of(const struct apportioning *sharing, const struct claim *claim)
{
    const struct row *row = sharing->row;
    double own_ns = 0, level_ns = 0, read_ns = 0;
    for (size_t at = row_open_from(row, claim->span.from_ns);
         at < row_count(row) && row_slice(row, at).start_ns < claim->span.to_ns; at++) {
        struct slice sample = row_slice(row, at);
        double share = counter_means_share(sharing->trace, sample);
        double inside_ns = (double)span_length_ns(span_clip(slice_span(sample), claim->span));
        double all_ns = sharing->weights_ns[at - sharing->first];
        if (share < 0 || all_ns <= 0)
            continue;
        read_ns += inside_ns;
        level_ns += share * inside_ns;
        own_ns += share * (double)(sample.end_ns - sample.start_ns) * weight_of(claim) * inside_ns /
                  all_ns;
    }
    if (read_ns <= SAMPLED * (double)span_length_ns(claim->span))
        return (struct metered_use){UNMEASURED, UNMEASURED};
    return (struct metered_use){(float)fmin(1, own_ns / read_ns), (float)(level_ns / read_ns)};
}

static bool apportion(const struct counter_series *lanes, enum counter counter,
                      const struct claims *claims, struct metered_work *works)
{
    struct apportioning sharing = {.trace = lanes->trace};
    struct span hull = SPAN_NONE;
    for (size_t i = 0; i < claims->count; i++)
        hull = span_hull(hull, claims->items[i].span);
    if (lanes->of[counter]) {
        sharing.row = lanes->of[counter]->rows.items[0];
        sharing.first = row_open_from(sharing.row, hull.from_ns);
        size_t end = row_starting_from(sharing.row, hull.to_ns);
        sharing.weights_ns =
            calloc(end > sharing.first ? end - sharing.first : 1, sizeof *sharing.weights_ns);
        if (!sharing.weights_ns)
            return false;
    }
    for (size_t i = 0; sharing.row && i < claims->count; i++)
        weigh(&sharing, &claims->items[i]);
    for (size_t i = 0; i < claims->count; i++)
        *(counter == COUNTER_DRAM ? &works[i].memory : &works[i].sms) =
            sharing.row ? use_of(&sharing, &claims->items[i])
                        : (struct metered_use){UNMEASURED, UNMEASURED};
    free(sharing.weights_ns);
    return true;
}

bool metered_find(const struct graph *graph, const struct claims *claims,
                  struct metered_work **works)
{
    const struct workload *load = graph->load;
    struct counter_series lanes;
    *works = NULL;
    if (!load->is_metered ||
        !counter_means_find(load->trace, load->trace->gpus.items[load->gpu].id, &lanes))
        return true;
    return (*works = calloc(claims->count + 1, sizeof **works)) &&
           apportion(&lanes, COUNTER_SM_ACTIVE, claims, *works) &&
           apportion(&lanes, COUNTER_DRAM, claims, *works);
}
