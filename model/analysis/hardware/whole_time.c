/* A loss may overlap other slices, and so lie in any row. */
#include "model/analysis/hardware/whole_time.h"

#include <stdlib.h>

bool whole_time_find(const struct trace *trace, uint32_t lane, struct span span,
                     struct spans *whole)
{
    struct spans lost = {0}, all = {&span, 1, 1};
    bool ok = true;
    for (size_t r = 0; r < trace->lanes.items[lane].rows.count; r++) {
        const struct row *row = trace->lanes.items[lane].rows.items[r];
        for (size_t at = row_open_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
             ok && at < end; at++) {
            struct slice slice = row_slice(row, at);
            ok = trace_label(trace, slice.label)->kind != SLICE_ENGINE_LOST ||
                 ARRAY_PUSH(lost, slice_span(slice));
        }
    }
    spans_merge(&lost);
    ok = ok && spans_subtract(whole, &all, &lost);
    free(lost.items);
    return ok;
}
