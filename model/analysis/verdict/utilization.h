/* Do we use the GPU well? Its busy and idle time, its copies, its kernels' sizes and their waits.
 */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_UTILIZATION_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_UTILIZATION_H

#include "model/analysis/results/results.h"
#include "model/analysis/work/workload.h"

/* Fills in result->use; the models must be there already. `stalled_ns` is the time in which the GPU
 * ran nothing that was traced, though work had long been ready. False when memory runs out. */
bool utilization_measure(const struct workload *load, struct gpu_result *result,
                         int64_t *stalled_ns);

#endif
