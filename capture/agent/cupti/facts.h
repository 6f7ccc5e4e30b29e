/* Asks the driver about the devices and streams that were there before the window, for a CUPTI that
 * cannot list them: one before 11.7. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_FACTS_H
#define DSTOP_CAPTURE_AGENT_CUPTI_FACTS_H

#include <stdbool.h>

#include "capture/agent/cupti/abi.h"

/* Before the subscription. Until facts_end, the other functions have work to do. */
void facts_begin(const struct abi_functions *cupti);
void facts_end(void);
/* On the agent's thread, again and again: it writes them once the driver answers. */
void facts_write_devices(void);
/* Whether this call of the driver needs a callback, and facts_note. */
bool facts_learn(uint32_t id, const char *name);
/* On the target's threads. It leaves errno alone. */
void facts_note(uint32_t id, const struct abi_callback_data *call);

#endif
