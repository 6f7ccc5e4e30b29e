/* Hooks the modules that have been loaded since the last call. The agent's lock is held. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_HOOKS_H
#define DSTOP_CAPTURE_AGENT_CORE_HOOKS_H

#include <stdbool.h>
#include <stdint.h>

/* `sources` are wire_source bits. Gives false once another tool is known to hold NVTX. */
bool hooks_update(uint32_t sources);

#endif
