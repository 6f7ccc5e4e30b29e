/* The sample is what tells two models apart that follow each other in one stream. Its gaps are
 * random, so that no frame's length can fall in step with them. */
#include "capture/agent/sites/site_choice.h"

#include <string.h>

#include "model/naming/cuda_calls.h"

enum {
    PAUSE_NS = 200000,
    LONGEST_GAP = 127,
    /* The longest gap starts at 2 and grows by one with this many launches, so that a thread which
     * launches little is sampled too. */
    RAMP_LAUNCHES = 32,
};

enum call_role site_choice_role(const char *name)
{
    enum call_kind kind = cuda_calls_kind(name);
    if (kind == CALL_QUERY)
        return ROLE_QUERY;
    if (kind == CALL_IGNORED)
        return ROLE_NONE;
    if (kind != CALL_OTHER || strstr(name, "GraphLaunch"))
        return ROLE_BREAK;
    if (strstr(name, "Launch") && !strstr(name, "HostFunc"))
        return ROLE_KERNEL;
    return strstr(name, "Memset") || strstr(name, "lloc") ? ROLE_PRELUDE : ROLE_NONE;
}

static uint32_t next_gap(struct site_choice *choice)
{
    uint32_t longest = 2 + choice->launches / RAMP_LAUNCHES;
    choice->random = choice->random * 1664525U + 1013904223U;
    return (choice->random >> 16) % (longest < LONGEST_GAP ? longest : LONGEST_GAP);
}

bool site_choice_kernel(struct site_choice *choice, int64_t now_ns, uintptr_t stream,
                        bool in_new_range)
{
    bool first = !choice->in_frame || in_new_range || stream != choice->stream ||
                 now_ns - choice->launch_ns > PAUSE_NS;
    choice->in_frame = true;
    choice->querying = false;
    choice->stream = stream;
    choice->launch_ns = now_ns;
    choice->launches += choice->launches < LONGEST_GAP * RAMP_LAUNCHES;
    if (choice->countdown-- > 0)
        return first;
    choice->countdown = next_gap(choice);
    return true;
}

bool site_choice_other(struct site_choice *choice, enum call_role role)
{
    bool repeated = choice->querying;
    choice->querying = role == ROLE_QUERY;
    if (role == ROLE_NONE || role == ROLE_PRELUDE)
        return role == ROLE_PRELUDE && !choice->in_frame;
    choice->in_frame = false;
    return role == ROLE_BREAK || !repeated;
}
