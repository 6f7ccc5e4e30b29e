/* An SM holds as many blocks as its scarcest resource allows. A limit that is unknown is left out,
 * so the share errs low. */
#include "model/analysis/work/occupancy.h"

#include <math.h>
#include <string.h>

enum {
    WARP_THREADS = 32,
    REGISTER_STEP = 8, /* a thread is given registers in such steps */
    MOST_WARPS_PER_SM = 64,
    /* These stand in where a file does not say. */
    MOST_SMS = 160,
    MOST_JETSON_SMS = 16,
};

/* Only a Jetson lists a power mode, and its own GPU is the first. */
struct gpu occupancy_assumed(const struct trace *trace, uint32_t gpu)
{
    struct gpu size = trace->gpus.items[gpu];
    for (size_t i = 0; size.sm_count == 0 && size.id == 0 && i < trace->meters.count; i++)
        if (strcmp(trace_text(trace, trace->meters.items[i].key), "power.mode") == 0)
            size.sm_count = MOST_JETSON_SMS;
    size.sm_count = size.sm_count ? size.sm_count : MOST_SMS;
    return size;
}

static double product(const uint32_t sizes[3])
{
    return (double)sizes[0] * (sizes[1] ? sizes[1] : 1) * (sizes[2] ? sizes[2] : 1);
}

double occupancy_blocks(const struct label *kernel)
{
    return product(kernel->grid);
}

static double limit(double blocks, uint32_t available, double each)
{
    return available && each > 0 ? fmin(blocks, floor(available / each)) : blocks;
}

double occupancy_waves(const struct gpu *gpu, const struct label *kernel)
{
    double warps = ceil(product(kernel->block) / WARP_THREADS);
    if (gpu->sm_count == 0 || warps == 0 || occupancy_blocks(kernel) == 0)
        return -1;
    double registers = ceil((double)kernel->registers / REGISTER_STEP) * REGISTER_STEP;
    double resident =
        limit(INFINITY, gpu->warps_per_sm ? gpu->warps_per_sm : MOST_WARPS_PER_SM, warps);
    resident = limit(resident, gpu->blocks_per_sm, 1);
    resident = limit(resident, gpu->registers_per_sm, registers * warps * WARP_THREADS);
    resident = limit(resident, gpu->shared_bytes_per_sm, kernel->shared_bytes);
    return occupancy_blocks(kernel) / (fmax(resident, 1) * gpu->sm_count);
}

double occupancy_share(const struct gpu *gpu, const struct label *kernel)
{
    return fmin(1, occupancy_waves(gpu, kernel));
}

double occupancy_demand(const struct gpu *gpu, const struct label *kernel)
{
    return fmin(1, occupancy_blocks(kernel) / gpu->sm_count);
}

/* A block on most SMs can leave too little of any for a large block of another kernel. */
bool occupancy_crowds(const struct gpu *gpu, const struct label *kernel)
{
    return occupancy_demand(gpu, kernel) >= 0.75;
}
