/* In a process with conditional graphs, keeps the making and the destroying of a graph apart from
 * other threads' graphs, and from CUPTI's own thread. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_GRAPH_LOCK_H
#define DSTOP_CAPTURE_AGENT_CUPTI_GRAPH_LOCK_H

#include <stdbool.h>

#include "capture/agent/core/module.h"
#include "capture/agent/cupti/abi.h"

/* Once, before CUPTI starts. */
void graph_lock_install(struct module *libcupti);
/* Before each subscription. */
void graph_lock_begin(void);
/* Whether this driver call needs the lock. */
bool graph_lock_learn(uint32_t id, const char *name);
/* At the start and the end of such a call, on the target's threads. */
void graph_lock_note(uint32_t id, const struct abi_callback_data *call);

#endif
