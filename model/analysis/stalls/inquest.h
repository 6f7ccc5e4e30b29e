/* Follows the thread that was held up, through the GIL, locks and queues, to what held it. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_INQUEST_H
#define DSTOP_MODEL_ANALYSIS_STALLS_INQUEST_H

#include "model/analysis/stalls/pulse.h"
#include "model/analysis/stalls/reason.h"

/* `thread` may be NO_ID. `pulse` is what was late, or NULL. False when memory runs out. */
bool inquest_hold(const struct trace *trace, uint32_t thread, const struct pulse *pulse,
                  struct contrast contrast, struct reason *reason);

#endif
