/* What the sampling thread has seen of one process and the trace has not yet taken. A tick lists
 * only the threads whose stacks have changed, and of each only the frames that have. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_BATCH_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_BATCH_H

#include <stdint.h>

#include "model/base/array.h"

struct batch_frame {
    uint32_t function, file; /* places in `text` */
    uint32_t line;
};

/* A thread with no frames has left Python, unless its read was torn. */
struct batch_change {
    int32_t tid;
    uint32_t kept, added; /* outermost first; the added ones are the next of `frames` */
    bool torn;
};

struct batch_tick {
    int64_t time_ns, period_ns; /* on dstop's clock */
    int32_t holder_tid;         /* of the GIL, or 0 */
    bool collecting;            /* the holder is */
    uint32_t changes;           /* the next so many */
};

struct python_batch {
    ARRAY(struct batch_tick) ticks;
    ARRAY(struct batch_change) changes;
    ARRAY(struct batch_frame) frames;
    ARRAY(char) text;
    uint64_t stack_count, torn_count;
    bool failed; /* memory ran out */
};

/* Returns its place. */
uint32_t python_batch_add_text(struct python_batch *batch, const char *text);
/* Whether no more should be added until it has been taken. */
bool python_batch_is_full(const struct python_batch *batch);
void python_batch_clear(struct python_batch *batch);
void python_batch_release(struct python_batch *batch);

#endif
