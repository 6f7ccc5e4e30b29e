/* Follows GPU work back to the call that launched it and the ranges around that call, and forward
 * again. Each answer is a few searches of the index. */
#ifndef DSTOP_MODEL_TRACE_CORRELATION_H
#define DSTOP_MODEL_TRACE_CORRELATION_H

#include "model/trace/trace.h"

/* A slice and where it lies. It stays meaningful when the trace grows or is trimmed. */
struct placed {
    uint32_t lane; /* NO_ID: there is none */
    uint32_t row;
    struct slice slice;
};

/* The outermost call with the work's correlation id. `hint` is a lane to try first, or NO_ID; the
 * previous answer for the same stream makes this one search. */
struct placed correlation_launch(const struct trace *trace, uint32_t process, struct slice work,
                                 uint32_t hint);
/* The earliest GPU work that the call launched. */
struct placed correlation_work(const struct trace *trace, uint32_t process, struct slice call);
/* The slices of the thread's LANE_RANGES and LANE_SPANS that hold the whole span, outermost first.
 * Returns how many were written. */
size_t correlation_around(const struct trace *trace, uint32_t thread, struct span span,
                          struct placed *around, size_t capacity);
/* The thread's CPU time in the span, or -1 if that was not recorded. Sampled bins count in
 * proportion. */
int64_t correlation_cpu_ns(const struct trace *trace, uint32_t thread, struct span span);

#endif
