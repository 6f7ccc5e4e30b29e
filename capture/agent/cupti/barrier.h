/* Knows which of the driver's calls are under way, and can hold new ones back. CUPTI must not be
 * switched off or removed beside some of them. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_BARRIER_H
#define DSTOP_CAPTURE_AGENT_CUPTI_BARRIER_H

#include <stdbool.h>

#include "capture/agent/cupti/abi.h"

/* At each subscription. Calls that began before it are not known. */
void barrier_begin(uint32_t version);
/* Before the first subscription: launches and graphs are held back too, whatever the version. */
void barrier_watch_launches(void);
/* Whether this call of the driver needs a callback, and barrier_note at both of its ends. */
bool barrier_learn(uint32_t id, const char *name);
/* On the target's threads. At the start of a call it waits while the barrier is closed. */
void barrier_note(uint32_t id, const struct abi_callback_data *call);
/* Whether some thread is loading or unloading code, or making or ending a context, or has just
 * done so. */
bool barrier_is_loading(void);
/* True when kernel tracing can be switched off, until barrier_open. False leaves it open. */
bool barrier_close(void);
void barrier_open(void);

#endif
