/* Times GStreamer's elements by redirecting import slots. The agent's thread calls these while a
 * window that wants elements is open, under the rules of module.h: first gstreamer_look for each
 * new module, then gstreamer_hook for each. A module may be shown more than once. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_GSTREAMER_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_GSTREAMER_H

#include "capture/agent/core/module.h"

void gstreamer_look(const struct module *module);
void gstreamer_hook(const struct module *module);

#endif
