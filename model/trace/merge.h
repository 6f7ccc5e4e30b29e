/* The one merge cursor: reads many rows as one, in order of start, with no copy of them. Of two
 * slices that start together, the outer is first. */
#ifndef DSTOP_MODEL_TRACE_MERGE_H
#define DSTOP_MODEL_TRACE_MERGE_H

#include "model/trace/correlation.h"

struct merge_cursor {
    struct placed at;
    const struct row *row; /* NULL for a range that is still open */
    size_t index, end;
    bool at_end; /* it has come up a second time: see merge_revisit */
};

struct merge_key {
    int64_t time_ns;
    size_t cursor;
};

/* Starts as all zeros. */
struct merge {
    size_t total; /* how many slices have been added */
    /* Private. */
    ARRAY(struct merge_cursor) cursors;
    ARRAY(struct merge_key) heap;
};

/* These add the slices that touch the span, and give false when memory runs out. */
/* Open ranges too. `lane` may be NO_ID. */
bool merge_add_lane(struct merge *merge, const struct trace *trace, uint32_t lane,
                    struct span span);
/* The work of the process's streams on the GPU; with NO_ID, of every stream. */
bool merge_add_gpu(struct merge *merge, const struct trace *trace, uint32_t gpu, uint32_t process,
                   struct span span);
/* Empties it, and keeps its memory. */
void merge_clear(struct merge *merge);
void merge_release(struct merge *merge);

/* The next slice, until the merge changes; NULL at the end. */
static inline const struct merge_cursor *merge_peek(const struct merge *merge)
{
    return merge->heap.count ? &merge->cursors.items[merge->heap.items[0].cursor] : NULL;
}

/* When that comes up. There must be one. */
static inline int64_t merge_time_ns(const struct merge *merge)
{
    return merge->heap.items[0].time_ns;
}

/* Steps over the next slice. */
void merge_advance(struct merge *merge);
/* Has it come up once more, at its end, for a reader that counts what is open. */
void merge_revisit(struct merge *merge);
/* Takes the next slice. False at the end. */
bool merge_next(struct merge *merge, struct placed *placed);

#endif
