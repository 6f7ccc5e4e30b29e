/* How much of a GPU a kernel's grid can fill. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_OCCUPANCY_H
#define DSTOP_MODEL_ANALYSIS_WORK_OCCUPANCY_H

#include "model/trace/trace.h"

/* The GPU as the trace gives it, but where that has no count of SMs, with the most that it may
 * have.
 */
struct gpu occupancy_assumed(const struct trace *trace, uint32_t gpu);
/* 0 when the grid was not recorded. */
double occupancy_blocks(const struct label *kernel);
/* Its blocks over the most of them that the GPU can hold at once, up to 1; negative when the
 * trace lacks the grid or the GPU's size. */
double occupancy_share(const struct gpu *gpu, const struct label *kernel);
/* Its blocks over the most that the GPU can hold at once; negative likewise. */
double occupancy_waves(const struct gpu *gpu, const struct label *kernel);
/* The share of the SMs that get a block of it, up to 1; 0 when the grid was not recorded. This and
 * the next need a count of SMs. */
double occupancy_demand(const struct gpu *gpu, const struct label *kernel);
/* Whether it may leave another kernel no room. */
bool occupancy_crowds(const struct gpu *gpu, const struct label *kernel);

#endif
