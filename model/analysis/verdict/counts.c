/* Counts what touches the span, as the GPU's figures do. */
#include "model/analysis/verdict/counts.h"

#include "model/trace/coverage.h"

static void count_row(const struct trace *trace, const struct row *row, struct span span,
                      struct counts *counts)
{
    for (size_t i = row_open_from(row, span.from_ns), end = row_past(row, span.to_ns); i < end;
         i++) {
        const struct label *label = trace_label(trace, row_slice(row, i).label);
        counts->kernels += label->kind == SLICE_KERNEL;
        counts->ranges += label_is_range(label);
    }
}

struct counts counts_of(const struct trace *trace, uint32_t process, struct span span)
{
    struct counts counts = {0};
    for (enum lane_kind kind = 0; kind < LANE_KINDS; kind++) {
        if (!kinds_lane_is(kind, LANE_HAS_RANGES) && kind != LANE_STREAM)
            continue;
        for (uint32_t id = trace_first_lane(trace, process, kind); id != NO_ID;
             id = trace->lanes.items[id].next)
            for (size_t r = 0; r < trace->lanes.items[id].rows.count; r++)
                count_row(trace, trace->lanes.items[id].rows.items[r], span, &counts);
    }
    if (counts.kernels == 0 && !coverage_recorded(trace, process, SOURCE_KERNELS) &&
        !(trace->processes.items[process].flags & PROCESS_NO_CUDA))
        counts.kernels = UNMEASURED;
    if (counts.ranges == 0 && !coverage_recorded(trace, process, SOURCE_RANGES))
        counts.ranges = UNMEASURED;
    return counts;
}
