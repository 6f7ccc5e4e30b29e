/* The CUPTI subscription: the claim on CUPTI, the watch for calls, and the way out. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_SUBSCRIBER_H
#define DSTOP_CAPTURE_AGENT_CUPTI_SUBSCRIBER_H

#include <stdbool.h>

#include "capture/agent/cupti/abi.h"

/* Gives CUPTI's result. Where CUPTI is `removable`, calls are heard even if they are not recorded.
 */
int subscriber_begin(const struct abi_functions *cupti, uint32_t version, bool with_calls,
                     bool removable);
/* Whether more than one thread has ever been heard to use CUDA. */
bool subscriber_heard_threads(void);
/* CUPTI is removed at the end of that one thread's next CUDA call that no load is near. The caller
 * must make no CUPTI call after this, until subscriber_cancel has given true. */
void subscriber_remove_later(void);
/* Calls a pending removal off. False while it is under way, and just after. */
bool subscriber_cancel(void);
/* The same, and it leaves CUPTI free for another profiler. */
bool subscriber_release(void);
/* As subscriber_cancel, with no call to CUPTI; and it gives one that is under way a short time to
 * finish. */
void subscriber_at_exit(void);
void subscriber_after_fork(void);

#endif
