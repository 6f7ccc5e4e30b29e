/* Times GStreamer's elements by redirecting import slots. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_GSTREAMER_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_GSTREAMER_H

#include "capture/agent/core/source.h"

extern const struct agent_source gstreamer_source;

#endif
