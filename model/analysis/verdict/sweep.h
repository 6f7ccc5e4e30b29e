/* Walks one GPU's work that touches a span, in order of its start, with no copy of it. */
#ifndef DSTOP_MODEL_ANALYSIS_VERDICT_SWEEP_H
#define DSTOP_MODEL_ANALYSIS_VERDICT_SWEEP_H

#include "model/trace/trace.h"

struct sweep_cursor {
    struct slice slice;
    const struct row *row;
    size_t next, end;
    uint32_t stream;
};

struct sweep {
    ARRAY(struct sweep_cursor) heap;
    size_t total; /* how many slices the whole walk gives */
};

/* False when memory runs out. Close it either way. */
bool sweep_open(struct sweep *sweep, const struct trace *trace, uint32_t gpu, struct span span);
bool sweep_next(struct sweep *sweep, struct slice *slice, uint32_t *stream);
void sweep_close(struct sweep *sweep);
/* One past the row's last slice in the span. A slice of no length may be what ends the window, so
 * such slices at the very end count. */
size_t sweep_row_end(const struct row *row, struct span span);

#endif
