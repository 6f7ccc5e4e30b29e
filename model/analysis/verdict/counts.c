/* Counts what touches the span, as the GPU's figures do. */
#include "model/analysis/verdict/counts.h"

#include "model/analysis/verdict/sweep.h"
#include "model/trace/coverage.h"

static void count_row(const struct trace *trace, const struct row *row, struct span span,
                      struct census *census)
{
    for (size_t i = row_open_from(row, span.from_ns), end = sweep_row_end(row, span); i < end;
         i++) {
        const struct label *label = trace_label(trace, row_slice(row, i).label);
        census->kernels += label->kind == SLICE_KERNEL;
        census->ranges += label_is_range(label);
    }
}

struct census census_of(const struct trace *trace, uint32_t process, struct span span)
{
    struct census census = {0};
    for (size_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        if (lane->process == process && (lane->kind <= LANE_SPANS || lane->kind == LANE_STREAM))
            for (size_t r = 0; r < lane->rows.count; r++)
                count_row(trace, lane->rows.items[r], span, &census);
    }
    if (census.kernels == 0 && !coverage_recorded(trace, process, SOURCE_KERNELS) &&
        !(trace->processes.items[process].flags & PROCESS_NO_CUDA))
        census.kernels = UNMEASURED;
    if (census.ranges == 0 && !coverage_recorded(trace, process, SOURCE_RANGES))
        census.ranges = UNMEASURED;
    return census;
}
