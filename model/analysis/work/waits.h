/* The CUDA calls in which a thread may have waited for the GPU. They are known by the API's own
 * names, runtime or driver, and a thread's are listed when it is first asked about. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_WAITS_H
#define DSTOP_MODEL_ANALYSIS_WORK_WAITS_H

#include "model/analysis/work/spans.h"
#include "model/naming/cuda_calls.h"
#include "model/trace/trace.h"

struct waits;

/* Lends the trace and the spans, to which it keeps. */
struct waits *waits_open(const struct trace *trace, const struct spans *called);
void waits_close(struct waits *waits);
/* Whether memory ran out at some point, after which answers were incomplete. */
bool waits_failed(const struct waits *waits);

enum call_kind waits_kind(struct waits *waits, uint32_t label);
/* The thread's waits that end after span.from_ns and begin before span.to_ns, in order. */
size_t waits_within(struct waits *waits, uint32_t thread, struct span span,
                    const struct slice **first);
/* Whether the thread told some stream to wait for an event within the span. */
bool waits_for_event(struct waits *waits, uint32_t thread, struct span span);

#endif
