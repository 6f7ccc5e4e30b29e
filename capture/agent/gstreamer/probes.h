/* Times the pad probes that were added before the attach, or at any time after it. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_PROBES_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_PROBES_H

#include "capture/agent/gstreamer/abi.h"

/* The caller holds a reference to the pad, and not its lock. If that lock is busy, the next buffer
 * tries again. */
void gstreamer_probes_wrap(struct abi_pad *pad);

#endif
