/* Supplies locks that libcupti lacks, through its own imports from libc. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_LOCKING_H
#define DSTOP_CAPTURE_AGENT_CUPTI_LOCKING_H

#include "capture/agent/core/module.h"

/* Once, before the agent starts this libcupti. */
void locking_install(struct module *libcupti, uint32_t version);
/* Between these two, other threads stop as they enter CUPTI, for 20 ms at a time. */
void locking_exclude_others(void);
void locking_admit_others(void);

#endif
