/* The dynamic loader's list of modules, reached without ever waiting long for it.
 *
 * dl_iterate_phdr will not do. It shows modules that are not yet relocated, it cannot time out, and
 * a child that is forked meanwhile inherits its lock. The lock used here is the one that dlopen
 * holds from start to end, and glibc frees it in a child. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_LOADER_H
#define DSTOP_CAPTURE_AGENT_CORE_LOADER_H

#include "capture/agent/core/module.h"

/* Once, while the agent is being loaded. False for a loader whose lock cannot be found. */
bool loader_init(void);
/* How many modules have ever been loaded. Needs no lock. */
uint64_t loader_adds(void);
/* False if it was not free within the time. A thread may take it again, and call dlopen. */
bool loader_lock(int64_t most_ms);
void loader_unlock(void);
/* These two need the lock. */
const struct link_map *loader_first(void);
void loader_describe(struct module *module, const struct link_map *map);

/* A child that is forked while the agent is inside dlopen or a library of NVIDIA's inherits them
 * half done. So such a call is put off while a fork is under way, and then this gives false; and a
 * fork gives one that has begun a few milliseconds to end. Neither side holds anything. */
bool loader_enter_library(void);
void loader_leave_library(void);
void loader_before_fork(void);
void loader_after_fork(bool in_child);

#endif
