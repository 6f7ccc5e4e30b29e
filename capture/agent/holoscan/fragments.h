/* The GXF context of each fragment that Holoscan runs, found even if none of its threads ever moves
 * again. For the agent's thread. */
#ifndef DSTOP_CAPTURE_AGENT_HOLOSCAN_FRAGMENTS_H
#define DSTOP_CAPTURE_AGENT_HOLOSCAN_FRAGMENTS_H

#include <stdint.h>

#include "capture/agent/core/module.h"

enum {
    FRAGMENTS_MOST = 64
};

struct fragments {
    size_t count;
    void *contexts[FRAGMENTS_MOST];
};

void fragments_look(const struct module *module);
/* Changes when a fragment comes or goes, and is 0 while there is none. It takes no lock. */
uint64_t fragments_version(void);
/* False if they cannot be had at this moment. Otherwise no context is destroyed until
 * fragments_release, which must come soon. */
bool fragments_hold(struct fragments *fragments);
void fragments_release(void);

#endif
