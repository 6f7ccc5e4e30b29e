/* Stands in for the two virtual functions through which every message leaves one operator and
 * reaches the next. */
#ifndef DSTOP_CAPTURE_AGENT_HOLOSCAN_PORTS_H
#define DSTOP_CAPTURE_AGENT_HOLOSCAN_PORTS_H

#include "capture/agent/core/module.h"

/* For the agent's thread. True if the module has a class of port. */
bool ports_hook(struct module *module);
/* Whether the messages of this transmitter or receiver are seen. */
bool ports_is_hooked(const void *port);

#endif
