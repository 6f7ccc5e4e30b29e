#include "model/analysis/models/usual.h"

#include <stdlib.h>
#include <string.h>

#include "model/base/quantile.h"

enum {
    /* The heavier frames that stay are then too few and too light to outweigh the rest. */
    USUAL_PERCENT = 90,
    HEAVY_FACTOR = 2
};

static bool is_framed_kernel(const struct work *work)
{
    return work->computes && work->frame != NO_ID;
}

bool usual_list_works(const struct workload *load, const struct work_list *works, size_t frames,
                      struct work_list *usual)
{
    int64_t *busy_ns = calloc(2 * frames + 1, sizeof *busy_ns);
    if (!busy_ns)
        return false;
    for (size_t at = 0; at < works->count; at++) {
        const struct work *work = workload_at(load, works, at);
        if (is_framed_kernel(work))
            busy_ns[work->frame] += work_length_ns(work);
    }
    int64_t *reordered_ns = memcpy(busy_ns + frames, busy_ns, frames * sizeof *busy_ns);
    int64_t usual_ns = frames ? quantile_of(reordered_ns, frames, USUAL_PERCENT) : 0;
    bool ok = true;
    for (size_t at = 0; ok && at < works->count; at++) {
        uint32_t frame = workload_at(load, works, at)->frame;
        if (frame == NO_ID || busy_ns[frame] / HEAVY_FACTOR <= usual_ns)
            ok = ARRAY_PUSH(*usual, works->items[at]);
    }
    free(busy_ns);
    return ok;
}

const struct strand *usual_strand(const struct strands *strands, const struct work_list *usual,
                                  const struct strand *busiest)
{
    const struct work *longest = NULL;
    for (size_t at = 0; at < usual->count; at++) {
        const struct work *work = workload_at(strands->load, usual, at);
        if (!is_framed_kernel(work))
            continue;
        if (work->thread == busiest->thread)
            return busiest;
        if (!longest || work_length_ns(work) > work_length_ns(longest))
            longest = work;
    }
    for (size_t i = 0; longest && i < strands->all.count; i++) {
        const struct strand *strand = &strands->all.items[i];
        if (strand->thread == longest->thread && strand->stream == longest->stream &&
            strand->line == longest->line && strand->path == longest->path)
            return strand;
    }
    return busiest;
}
