/* Only library frames are asked: the user's own `get` may do anything. */
#include "model/analysis/threads/wait_stacks.h"

#include <string.h>

#include "model/naming/sites.h"

struct purpose_row {
    const char *word;
    enum wait_purpose purpose;
};

/* Whole names, less the class. */
static const struct purpose_row python_functions[] = {
    {"put", PURPOSE_ROOM},       {"send", PURPOSE_ROOM},      {"send_bytes", PURPOSE_ROOM},
    {"get", PURPOSE_INPUT},      {"recv", PURPOSE_INPUT},     {"recv_bytes", PURPOSE_INPUT},
    {"poll", PURPOSE_INPUT},     {"__next__", PURPOSE_INPUT}, {"wait", PURPOSE_EVENT},
    {"wait_for", PURPOSE_EVENT}, {"join", PURPOSE_EVENT},     {"result", PURPOSE_EVENT},
    {"select", PURPOSE_EVENT},   {"accept", PURPOSE_EVENT},   {"_shutdown", PURPOSE_EVENT},
    {"run", PURPOSE_EVENT},      {"acquire", PURPOSE_UNTOLD}, {"__enter__", PURPOSE_UNTOLD},
};

/* Parts of names. */
static const struct purpose_row native_functions[] = {
    {"mutex_lock", PURPOSE_MUTEX},
    {"mutex_timedlock", PURPOSE_MUTEX},
    {"lll_lock_wait", PURPOSE_MUTEX},
    {"pthread_rwlock", PURPOSE_MUTEX},
    {"flock", PURPOSE_MUTEX},
    {"_cond_", PURPOSE_EVENT},
    {"condition_variable", PURPOSE_EVENT},
    {"join", PURPOSE_EVENT},
    {"barrier_wait", PURPOSE_EVENT},
    {"poll", PURPOSE_EVENT},
    {"accept", PURPOSE_EVENT},
    {"sigwait", PURPOSE_EVENT},
    {"pause", PURPOSE_EVENT},
    {"wait4", PURPOSE_EVENT},
    {"write", PURPOSE_ROOM},
};

static const struct purpose_row *row_of(const struct trace *trace, const struct stack_frame *frame)
{
    const char *name = trace_text(trace, frame->function);
    for (size_t i = 0; frame->module && i < COUNT_OF(native_functions); i++)
        if (strstr(name, native_functions[i].word))
            return &native_functions[i];
    name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    for (size_t i = 0; !frame->module && i < COUNT_OF(python_functions); i++)
        if (strcmp(name, python_functions[i].word) == 0)
            return &python_functions[i];
    return NULL;
}

/* The outermost that tells decides: a queue's `get` is made of a condition's `wait`. */
enum wait_purpose wait_stacks_purpose(const struct trace *trace, uint32_t stack)
{
    uint32_t site = sites_of(trace, stack);
    enum wait_purpose purpose = PURPOSE_UNTOLD;
    for (uint32_t link = stack; link != site; link = trace_frame(trace, link)->caller) {
        const struct purpose_row *row = row_of(trace, trace_frame(trace, link));
        purpose = row ? row->purpose : purpose;
    }
    return purpose;
}

bool wait_stacks_share_function(const struct trace *trace, uint32_t site, uint32_t stack)
{
    const struct stack_frame *own = trace_frame(trace, site);
    if (!own || !own->function)
        return false;
    for (uint32_t link = stack; trace_frame(trace, link); link = trace_frame(trace, link)->caller)
        if (sites_same_function(trace, site, link))
            return true;
    return false;
}
