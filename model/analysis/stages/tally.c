/* Adds shares up, and makes, clears and frees what a tally holds. */
#include "model/analysis/stages/tally.h"

#include <stdlib.h>

#include "model/analysis/work/spans.h"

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

struct tally_stage tally_new_stage(char *name, uint32_t process, enum stage_kind kind)
{
    return (struct tally_stage){
        .figures = {.name = name,
                    .process = process,
                    .kind = kind,
                    .held = STAGE_UNKNOWN,
                    .most_held = STAGE_UNKNOWN,
                    .fill = STAGE_UNKNOWN},
        .extent = SPAN_NONE,
        .slowest = {{.lane = NO_ID}, {.lane = NO_ID}},
        .slowest_ns = {-1, -1},
        .first_transit = {.lane = NO_ID},
    };
}

void tally_clear(struct stage_tally *tally)
{
    for (size_t id = 0; id < tally->stages.count; id++) {
        struct tally_stage old = tally->stages.items[id], *stage = &tally->stages.items[id];
        for (enum tally_side side = 0; side < SIDE_COUNT; side++) {
            free(old.calls[side].items);
            free(old.cpu_times[side].items);
        }
        free(old.latencies.items);
        *stage = tally_new_stage(old.figures.name, old.figures.process, old.figures.kind);
        stage->traits = old.traits;
        stage->is_span = old.is_span;
    }
    tally->shares.count = 0;
}

void tally_release(struct stage_tally *tally)
{
    tally_clear(tally);
    for (size_t id = 0; id < tally->stages.count; id++)
        free(tally->stages.items[id].figures.name);
    free(tally->stages.items);
    free(tally->shares.items);
}

size_t tally_thread_end(const struct stage_tally *tally, size_t first)
{
    size_t end = first;
    while (end < tally->shares.count &&
           tally->shares.items[end].thread == tally->shares.items[first].thread)
        end++;
    return end;
}

int64_t tally_lane_ns(const struct trace *trace, uint32_t lane, struct span span)
{
    if (lane == NO_ID || trace->lanes.items[lane].rows.count == 0)
        return 0;
    return row_busy_ns(trace->lanes.items[lane].rows.items[0], span);
}

bool tally_cpu_is_exact(const struct trace *trace, const struct lane *lane)
{
    const struct row *row = lane->rows.items[0];
    return lane->rows.count == 1 && row_count(row) > 0 &&
           trace_label(trace, row_slice(row, row_count(row) / 2).label)->kind != SLICE_CPU_SAMPLED;
}
