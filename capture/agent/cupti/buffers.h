/* Lends CUPTI its buffers and takes them back, on whichever thread it calls from. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_BUFFERS_H
#define DSTOP_CAPTURE_AGENT_CUPTI_BUFFERS_H

#include <stdbool.h>

#include "capture/agent/cupti/abi.h"
#include "capture/protocol/wire.h"

/* Registers with CUPTI, and gives its result. */
int buffers_begin(const struct abi_functions *cupti, uint32_t version, struct wire_status *status);
/* Collects every buffer whose work has finished. Returns the time before which all is in the pool.
 */
int64_t buffers_flush(void);
/* Collects the rest, counts the work that had not finished, and ignores whatever comes later. */
void buffers_end(void);

#endif
