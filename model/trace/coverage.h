/* What a trace knows about a stretch of time. Ask before calling anything idle. */
#ifndef DSTOP_MODEL_TRACE_COVERAGE_H
#define DSTOP_MODEL_TRACE_COVERAGE_H

#include "model/trace/trace.h"

/* In rising order of doubt. */
enum coverage {
    COVERAGE_KNOWN,
    COVERAGE_UNKNOWN, /* not recorded, not arrived or not loaded */
    COVERAGE_LOST,
};

/* The worst that holds anywhere in the span. `thread` may be NO_ID, for the whole process. */
enum coverage coverage_of(const struct trace *trace, uint32_t process, uint32_t thread,
                          enum source source, struct span span);
/* Whether the source was recorded at all for the process. */
bool coverage_recorded(const struct trace *trace, uint32_t process, enum source source);
/* Records lost in the span, over all processes. A sample that was not taken is no record. */
uint64_t coverage_lost(const struct trace *trace, struct span span);
/* Records and samples that one process lost, at any time. */
uint64_t coverage_lost_by(const struct trace *trace, uint32_t process);
/* False when records in the span were lost or a NOTE_INCOMPLETE stands. */
bool coverage_complete(const struct trace *trace, struct span span);

#endif
