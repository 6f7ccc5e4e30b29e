/* Whether a thread is in a signal handler. Needs no allocator. */
#ifndef DSTOP_CAPTURE_ATTACH_HANDLER_H
#define DSTOP_CAPTURE_ATTACH_HANDLER_H

#include "capture/attach/layout.h"
#include "capture/attach/wait_calls.h"

/* By the signal frames between `sp` and `top`, and its mask. `strict` also counts a frame that is
 * probably a dead one. */
bool handler_on_stack(const struct layout *layout, uint64_t sp, uint64_t top, uint64_t mask,
                      bool strict);
/* Whether a thread that is not stopped may be in one. `call` is what wait_calls_peek gave. */
bool handler_may_run(const struct layout *layout, int32_t tid, const struct wait_call *call);

#endif
