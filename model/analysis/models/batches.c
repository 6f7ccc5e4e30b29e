/* Each batch chooses one of its streams, by how all batches use them. */
#include "model/analysis/models/batches.h"

#include <stdlib.h>

struct batch_use {
    uint32_t batches, last_batch; /* the last is plus one */
    bool has_other_work;
};

/* The stream that a batch was launched into is not recorded. It is likely the one that has other
 * work too, or that fewest batches use, since branches may come from a pool. */
static bool leads(const struct trace *trace, const struct batch_use *uses, uint32_t a, uint32_t b)
{
    if (uses[a].has_other_work != uses[b].has_other_work)
        return uses[a].has_other_work;
    /* The window's edges cut a batch or two. */
    if ((uses[a].batches + 1) * 3 < uses[b].batches * 2 ||
        (uses[b].batches + 1) * 3 < uses[a].batches * 2)
        return uses[a].batches < uses[b].batches;
    return trace->streams.items[a].number < trace->streams.items[b].number;
}

bool batches_unite(struct workload *load)
{
    if (load->batches == 0)
        return true;
    struct batch_use *uses = calloc(load->trace->streams.count + 1, sizeof *uses);
    uint32_t *leaders = calloc(load->batches + 1U, sizeof *leaders); /* plus one */
    struct work *first = load->works.items, *end = first + load->works.count;
    bool ok = uses && leaders;
    for (struct work *work = first; ok && work < end; work++) {
        struct batch_use *use = &uses[work->stream];
        use->has_other_work |= work->batch == NO_ID && work->thread != NO_ID;
        use->batches += work->batch != NO_ID && work->batch + 1 != use->last_batch;
        use->last_batch = work->batch + 1;
    }
    for (struct work *work = first; ok && work < end; work++)
        if (work->batch != NO_ID && (!leaders[work->batch] || leads(load->trace, uses, work->stream,
                                                                    leaders[work->batch] - 1)))
            leaders[work->batch] = work->stream + 1;
    for (struct work *work = first; ok && work < end; work++)
        if (work->batch != NO_ID)
            work->line = leaders[work->batch] - 1;
    free(uses);
    free(leaders);
    return ok;
}
