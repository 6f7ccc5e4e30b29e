/* Reads a call's stack for where a network is called. A network is whatever runs inside a function
 * called `forward`, the user's own or a library's. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_CALLSITES_H
#define DSTOP_MODEL_ANALYSIS_WORK_CALLSITES_H

#include "model/naming/sites.h"

/* Where two stacks part: the innermost frame that both have, and the next of each. Any may be 0. */
struct stack_fork {
    uint32_t common, a, b;
};

struct stack_fork callsites_fork(const struct trace *trace, uint32_t a, uint32_t b);
/* The network's outermost frame, or 0. */
uint32_t callsites_network(const struct trace *trace, uint32_t stack);
/* The stack's site; within a network, the site that called the network. */
uint32_t callsites_outside(const struct trace *trace, uint32_t stack);
/* The next frame of the user's own code, outwards; 0 past the start of the thread or the worker. */
uint32_t callsites_caller(const struct trace *trace, uint32_t site);
/* Whether `after` is further on in the network that `before` is in. */
bool callsites_resumes(const struct trace *trace, uint32_t before, uint32_t after);

#endif
