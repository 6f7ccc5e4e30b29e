/* Follows buffers through the elements that hand them to another thread. Any thread; no locks. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_TRANSIT_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_TRANSIT_H

#include "capture/agent/gstreamer/timing.h"

/* The buffer must still be the caller's. */
void gstreamer_transit_in(const void *element, const struct abi_buffer *buffer);
/* The element is about to push the buffer from a thread of its own. */
void gstreamer_transit_out(const void *element, const struct abi_buffer *buffer,
                           struct gstreamer_names names);

#endif
