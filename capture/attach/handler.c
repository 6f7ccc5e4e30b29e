/* Finds the kernel's signal frames without unwinding. */
#include "capture/attach/handler.h"

#include <string.h>
#include <unistd.h>

#include "capture/attach/machine.h"
#include "capture/attach/status.h"

enum {
    STACK_SEARCH_BYTES = 64 * 1024,
    FRAME_PROBE_BYTES = 1024,
};

/* A frame that saved the present mask is as a rule a dead one, left in memory that a later function
 * has not filled: a running handler has its own signal blocked, unless it asked not to. */
bool handler_on_stack(const struct layout *layout, uint64_t sp, uint64_t top, uint64_t mask,
                      bool strict)
{
    static unsigned char stack[STACK_SEARCH_BYTES + FRAME_PROBE_BYTES];
    uint64_t from = (sp & ~UINT64_C(7)) - 8, saved;
    ssize_t size =
        pread(layout->memory_fd, stack,
              top - from < STACK_SEARCH_BYTES ? top - from : STACK_SEARCH_BYTES, (off_t)from);
    if (size <= 0)
        return true;
    memset(stack + size, 0, FRAME_PROBE_BYTES);
    for (size_t at = 0; at < (size_t)size; at += 8)
        if (machine_is_frame(stack + at, from + at, &saved) && (strict || mask & ~saved))
            return true;
    return false;
}

/* Only a sleeping thread shows its stack pointer. */
bool handler_may_run(const struct layout *layout, int32_t tid, const struct wait_call *call)
{
    struct thread_status status;
    if (!status_read(tid, &status) || !(status.blocked & status.caught))
        return false;
    const struct layout_mapping *stack =
        call->number < 0 ? NULL : layout_mapping_at(layout, call->sp);
    return !stack || handler_on_stack(layout, call->sp, stack->to, status.blocked, false);
}
