/* Stand-ins that see a muxer, or the application at an appsink, take a buffer that was waiting. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_TAKES_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_TAKES_H

#include "capture/agent/gstreamer/abi.h"

/* For GstAggregator's subclasses. */
struct abi_buffer *gstreamer_takes_peek(struct abi_pad *pad);
struct abi_buffer *gstreamer_takes_pop(struct abi_pad *pad);
int gstreamer_takes_drop(struct abi_pad *pad);
/* For libgstapp. */
void gstreamer_takes_lock(void *mutex);
void gstreamer_takes_set_buffer(void *sample, struct abi_buffer *buffer);
void gstreamer_takes_set_list(void *sample, void *list);

#endif
