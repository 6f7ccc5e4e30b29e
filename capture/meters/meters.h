/* Samples the board's and the GPUs' own meters, and each process's memory, into a trace. */
#ifndef DSTOP_CAPTURE_METERS_METERS_H
#define DSTOP_CAPTURE_METERS_METERS_H

#include "capture/meters/nvml.h"
#include "model/trace/trace.h"

struct meters;

/* Trace times are clock_now_ns() less `zero_ns`. NULL only when memory runs out. */
struct meters *meters_open(struct trace *trace, int64_t zero_ns);
/* Called every 10 to 50 ms; it paces itself, and never waits for a slow meter. */
void meters_poll(struct meters *meters);
void meters_close(struct meters *meters);
/* Lists the gauges and reads each once, on the calling thread. Returns the NVML that they need to
 * stay open, or NULL. */
struct nvml *meters_find(gauge_list *gauges);

#endif
