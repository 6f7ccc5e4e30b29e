/* Turns CUPTI's activity records into wire records, on the recording's clock. One caller at a time.
 */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_ACTIVITY_H
#define DSTOP_CAPTURE_AGENT_CUPTI_ACTIVITY_H

#include <stdbool.h>

#include "capture/agent/cupti/abi.h"

void activity_begin(const struct abi_functions *cupti, uint32_t version);
/* Compares CUPTI's clock with ours again, and notices a step of the wall clock. */
void activity_read_clock(void);
/* `since_ns` is the earliest that the record can have begun. False for GPU work whose times are not
 * known. */
bool activity_write(const void *record, int64_t since_ns);
/* Whether any work has belonged to a CUDA graph. */
bool activity_saw_graph(void);

#endif
