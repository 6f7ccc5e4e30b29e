/* Records which buffer passes from one element to the next, and when. Runs on the target's threads,
 * in a window. Nothing is attached to a buffer, and each must still be the caller's. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_PASSAGES_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_PASSAGES_H

#include "capture/agent/gstreamer/timing.h"

/* An element and one of its pads. The caller holds a reference to each. */
struct gstreamer_end {
    struct abi_object *element;
    struct abi_pad *pad;
    struct gstreamer_names names;
};

struct gstreamer_identity {
    uint64_t stamp, memory;
};

struct gstreamer_identity gstreamer_passages_identify(struct abi_buffer *buffer);
void gstreamer_passages_push(const struct gstreamer_end *from, const struct gstreamer_end *to,
                             struct abi_buffer *buffer);
/* What became of a buffer that was pushed. `port` is as in struct wire_buffer. */
void gstreamer_passages_add(enum wire_passage passage, const void *port,
                            struct gstreamer_identity identity);

#endif
