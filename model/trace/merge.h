/* Reads several lanes as one, in order of start; of two that start together, the outer is first. */
#ifndef DSTOP_MODEL_TRACE_MERGE_H
#define DSTOP_MODEL_TRACE_MERGE_H

#include "model/trace/correlation.h"

struct merge_cursor {
    struct placed next;
    const struct row *row; /* NULL for a range that is still open */
    size_t index, end;
};

/* A heap. Starts as all zeros; free(merge.items) ends it. */
typedef ARRAY(struct merge_cursor) merge_heap;

/* Adds a lane's slices that touch the span, open ones too. `lane` may be NO_ID. */
bool merge_add(merge_heap *merge, const struct trace *trace, uint32_t lane, struct span span);
/* False at the end. `*open` says that the slice has not ended yet. */
bool merge_next(merge_heap *merge, struct placed *placed, bool *open);

#endif
