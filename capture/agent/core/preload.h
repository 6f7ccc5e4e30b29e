/* A preloaded agent's side of mailbox.h, and its judgement of whether it may act unasked. Under a
 * seccomp filter that nobody has found harmless it makes no system call of its own. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_PRELOAD_H
#define DSTOP_CAPTURE_AGENT_CORE_PRELOAD_H

#include <stdbool.h>
#include <stdint.h>

/* Once, in a preloaded agent, before the program's own code runs. One that is not `able`
 * to record only makes that known. */
void preload_init(const char *agent_path, bool able);
/* Whether NVTX hands the agent each of its tables before the first call. */
bool preload_injected(void);
/* Makes the mailbox, or what stands in for it. Returns whether the agent may act unasked. One
 * thread at a time. */
bool preload_open(void);
/* The wire_source bits with which dstop is recording this process or its tree, or 0. */
uint32_t preload_wanted_sources(void);
/* Lets dstop see the mailbox. */
void preload_publish(void);
/* The program is about to install a filter: from now on the agent does nothing unasked, and
 * programs that this one starts do not get it. */
void preload_seal(void);
bool preload_sealed(void);
/* Returns whether the child may act unasked, as far as is known without a system call. */
bool preload_after_fork(void);

#endif
