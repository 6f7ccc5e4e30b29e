/* Gets the libcupti that dstop chooses into the process. One caller at a time. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_LIBRARY_H
#define DSTOP_CAPTURE_AGENT_CUPTI_LIBRARY_H

#include <stdbool.h>

#include "capture/agent/cupti/abi.h"
#include "capture/protocol/wire.h"

/* Takes the next step, for a window whose status is WIRE_CUPTI_WANTED or WIRE_CUPTI_BORROWING.
 * NULL until the library is loaded, which it then stays. */
const struct abi_functions *library_advance(struct wire_control *control);
bool library_loaded(void);
/* Whether it is older than 12.0 Update 1, or the driver may be. This can start CUPTI. */
bool library_hangs_on_earlier_graphs(int driver_version);
/* Closes the descriptor of a library that was to be lent. */
void library_forget_loan(void);
/* Tells dstop why there will be no GPU records. `code` is CUPTI's, or 0. */
void library_fail(struct wire_status *status, int code, const char *problem);

#endif
