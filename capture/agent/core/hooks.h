/* Keeps every loaded module hooked while a window is open. For the thread that runs it. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_HOOKS_H
#define DSTOP_CAPTURE_AGENT_CORE_HOOKS_H

#include "capture/agent/core/source.h"

struct hooks_report {
    uint32_t in_use; /* wire_source bits of modules that may have made events before their hooks */
    uint32_t in_use_count;
    uint32_t unseen_count; /* modules that were loaded and are gone again */
    unsigned findings;     /* source_finding bits of any module, also in earlier windows */
};

/* Starts the counts for a new window. */
void hooks_begin(void);
/* Hooks what is new, for a few milliseconds at most. True when every module has its hooks; the
 * report then tells what was found since that was last so. */
bool hooks_update(source_list table, uint32_t sources, struct hooks_report *report);
void hooks_after_fork(void);

#endif
