/* Samples the hardware counters of the pipeline's GPUs into a trace, through a helper process for
 * each. It needs nothing of a target. Whatever goes wrong becomes one note. */
#ifndef DSTOP_CAPTURE_COUNTERS_COUNTERS_H
#define DSTOP_CAPTURE_COUNTERS_COUNTERS_H

#include "model/trace/trace.h"

struct counters;

/* Starts to sample. `cupti` is the user's --cupti, or NULL. `pid` is a process whose libcupti may
 * serve if dstop finds none, or 0. NULL when memory runs out; the other calls take that too. */
struct counters *counters_open(struct trace *trace, const char *cupti, int32_t pid);
/* Whether samples flow, or it is known that they will not. */
bool counters_ready(struct counters *counters);
/* Trace times are clock_now_ns() less `zero_ns`. Call it at least once a second. */
void counters_poll(struct counters *counters, int64_t zero_ns);
/* False once it has failed. */
bool counters_working(const struct counters *counters);
/* Adds the samples up to the trace's window's end, if it was polled, and frees the hardware. */
void counters_close(struct counters *counters);

#endif
