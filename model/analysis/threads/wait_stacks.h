/* What a stack says of the wait that it is in. The kernel sees a futex whether a thread waits at a
 * queue or for a mutex; the library function that the user's code called tells them apart. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_WAIT_STACKS_H
#define DSTOP_MODEL_ANALYSIS_THREADS_WAIT_STACKS_H

#include "model/trace/trace.h"

enum wait_purpose {
    PURPOSE_UNTOLD, /* a call straight into C, or a semaphore: it may be anything */
    PURPOSE_MUTEX,
    PURPOSE_ROOM,  /* to put something into a full queue or pipe */
    PURPOSE_INPUT, /* to take something out of an empty one */
    PURPOSE_EVENT, /* for a condition, a future or a thread's end */
};

enum wait_purpose wait_stacks_purpose(const struct trace *trace, uint32_t stack);
/* Whether the stack passes through the site's function. */
bool wait_stacks_share_function(const struct trace *trace, uint32_t site, uint32_t stack);

#endif
