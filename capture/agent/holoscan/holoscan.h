/* Holoscan's flows, and the messages that pass on them. */
#ifndef DSTOP_CAPTURE_AGENT_HOLOSCAN_HOLOSCAN_H
#define DSTOP_CAPTURE_AGENT_HOLOSCAN_HOLOSCAN_H

#include "capture/agent/core/source.h"

extern const struct agent_source holoscan_source;

#endif
