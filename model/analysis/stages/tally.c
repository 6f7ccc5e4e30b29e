/* Adds shares up, and frees a tally. */
#include "model/analysis/stages/tally.h"

#include <stdlib.h>

void tally_add(struct tally_share *sum, const struct tally_share *share)
{
    sum->count += share->count;
    sum->begun += share->begun;
    sum->waited += share->waited;
    sum->wall_ns = tally_plus_ns(sum->wall_ns, share->wall_ns);
    sum->self_ns = tally_plus_ns(sum->self_ns, share->self_ns);
    sum->cpu_ns = tally_plus_ns(sum->cpu_ns, share->cpu_ns);
    sum->wait_ns = tally_plus_ns(sum->wait_ns, share->wait_ns);
    sum->clock_ns = tally_plus_ns(sum->clock_ns, share->clock_ns);
    sum->sync_ns = tally_plus_ns(sum->sync_ns, share->sync_ns);
    sum->gpu_ns = tally_plus_ns(sum->gpu_ns, share->gpu_ns);
    sum->own_gpu_ns = tally_plus_ns(sum->own_gpu_ns, share->own_gpu_ns);
}

void tally_release(struct stage_tally *tally)
{
    for (size_t id = 0; id < tally->stages.count; id++) {
        struct tally_stage *stage = &tally->stages.items[id];
        free(stage->figures.name);
        for (enum tally_side side = 0; side < SIDE_COUNT; side++) {
            free(stage->lengths[side].items);
            free(stage->cpu_times[side].items);
        }
        free(stage->latencies.items);
    }
    free(tally->stages.items);
    free(tally->shares.items);
}
