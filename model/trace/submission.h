/* Follows an engine's job back to what its thread was in when it submitted it, and forward again.
 */
#ifndef DSTOP_MODEL_TRACE_SUBMISSION_H
#define DSTOP_MODEL_TRACE_SUBMISSION_H

#include "model/trace/correlation.h"

/* The innermost element; its lane is NO_ID where the job came from none that was recorded. */
struct placed submission_element(const struct trace *trace, struct slice job);
/* That element, or else the innermost range, or else the thread's state or time on a CPU. */
struct placed submission_origin(const struct trace *trace, struct slice job);
/* The first job that the thread submitted in the span, of those that began within a second of it.
 */
struct placed submission_first_job(const struct trace *trace, uint32_t thread, struct span span);

#endif
