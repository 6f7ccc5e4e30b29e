/* Before 12.0 Update 1, CUPTI reserves records for the kernels of a graph that was made before
 * tracing began, never fills them, and then waits for them for ever. Such a launch must not meet
 * kernel tracing. */
#include "capture/agent/cupti/graphs.h"

#include <errno.h>
#include <string.h>

#include "capture/agent/core/timing.h"

enum {
    HOLD_MS = 10000 /* it must outlast a load, because to go on is to hang */
};

static atomic_bool seen, holding, held;

bool graphs_is_call(const char *name)
{
    return name &&
           ((strstr(name, "Graph") && !strstr(name, "Graphics")) || strstr(name, "BeginCapture"));
}

void graphs_note(const struct abi_callback_data *call)
{
    if (!seen && graphs_is_call(call->function))
        seen = true;
    if (!holding || call->site == ABI_API_EXIT || !call->function ||
        !strstr(call->function, "GraphLaunch"))
        return;
    int saved = errno;
    held = true;
    for (int64_t since_ns = timing_now_ns(); holding && timing_pause(since_ns, HOLD_MS);)
        continue;
    errno = saved;
}

bool graphs_seen(void)
{
    return seen;
}

void graphs_hold_launches(bool on)
{
    held = false;
    holding = on;
}

bool graphs_launch_is_held(void)
{
    return holding && held;
}
