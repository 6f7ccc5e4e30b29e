/* A frame's link is greater than its caller's, so two stacks meet where the greater steps out. */
#include "model/analysis/work/callsites.h"

#include <string.h>

struct stack_fork callsites_fork(const struct trace *trace, uint32_t a, uint32_t b)
{
    struct stack_fork fork = {0};
    while (a != b) {
        if (a > b)
            a = trace_frame(trace, fork.a = a)->caller;
        else
            b = trace_frame(trace, fork.b = b)->caller;
    }
    fork.common = a;
    return fork;
}

/* "forward", "Net.forward" or "Net::forward(Tensor)". */
static bool is_forward(const char *function)
{
    static const char word[] = "forward";
    const char *at = strstr(function, word);
    return at && (at == function || strchr(".: ", at[-1])) && strchr("(<", at[sizeof word - 1]);
}

uint32_t callsites_network(const struct trace *trace, uint32_t stack)
{
    uint32_t network = 0;
    for (const struct stack_frame *frame; (frame = trace_frame(trace, stack));
         stack = frame->caller)
        network = is_forward(trace_text(trace, frame->function)) ? stack : network;
    return network;
}

uint32_t callsites_outside(const struct trace *trace, uint32_t stack)
{
    uint32_t network = callsites_network(trace, stack);
    uint32_t site = network ? sites_of(trace, trace_frame(trace, network)->caller) : 0;
    return site ? site : sites_of(trace, stack);
}

/* A forked worker keeps the frames of its parent, which lead only to where it was started. */
uint32_t callsites_caller(const struct trace *trace, uint32_t site)
{
    uint32_t link = trace_frame(trace, site)->caller, caller = sites_of(trace, link);
    for (; caller && link != caller; link = trace_frame(trace, link)->caller)
        if (strstr(trace_text(trace, trace_frame(trace, link)->file), "/multiprocessing/"))
            return 0;
    return caller;
}

bool callsites_resumes(const struct trace *trace, uint32_t before, uint32_t after)
{
    struct stack_fork fork = callsites_fork(trace, before, after);
    return sites_same_function(trace, fork.a, fork.b) &&
           trace_frame(trace, fork.b)->line > trace_frame(trace, fork.a)->line &&
           callsites_network(trace, fork.a) != 0;
}
