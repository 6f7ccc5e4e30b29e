/* A LANE_ENGINE mixes jobs or turns with losses that overlap them. This sorts each such lane into
 * rows of one meaning, so that a column costs a few searches. */
#ifndef DSTOP_TUI_VIEWER_STATE_ENGINE_ROWS_H
#define DSTOP_TUI_VIEWER_STATE_ENGINE_ROWS_H

#include "model/trace/coverage.h"

enum {
    ENGINE_MOST_HOLDERS = 64 /* the turns of any more are only in ENGINE_TAKEN */
};

enum engine_time {
    ENGINE_TAKEN, /* by a job or a turn */
    ENGINE_LOST,
    ENGINE_UNRECORDED,
    ENGINE_TIMES
};

/* All the contexts of one process. Those that dstop cannot see are one holder, with pid 0. */
struct gpu_holder {
    uint32_t pid, name;
    struct row *turns;
};

struct sorted_engine {
    uint32_t lane;
    uint64_t commits;
    struct row *times[ENGINE_TIMES];
    ARRAY(struct gpu_holder) holders; /* in the order in which they came */
};

/* Starts as all zeros. */
struct engine_rows {
    ARRAY(struct sorted_engine) engines; /* in the order of their lanes */
};

/* After a commit or a trim. False when memory runs out. */
bool engine_rows_update(struct engine_rows *rows, const struct trace *trace);
/* Leaves it as all zeros. It must be called when lanes are renumbered. */
void engine_rows_release(struct engine_rows *rows);
/* NULL for a lane that is no engine's, or came after the last update. */
const struct sorted_engine *engine_rows_of(const struct engine_rows *rows, uint32_t lane);
/* The worst that holds anywhere in the span. */
enum coverage engine_rows_coverage(const struct sorted_engine *engine, const struct trace *trace,
                                   struct span span);
/* "app.py 4112: 62%, ffmpeg 77: 38%": the shares of the time that has a known holder, largest
 * first, and how much that is; or "". */
void engine_rows_describe(const struct sorted_engine *engine, const struct trace *trace,
                          struct span span, char *text, size_t size);
size_t engine_rows_memory_bytes(const struct engine_rows *rows);

#endif
