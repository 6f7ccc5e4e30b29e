/* A muxer takes a buffer by popping it, or by peeking at it and then dropping it from the pad. An
 * appsink is pulled from by a signal or a method, which no slot sees. But each way ends in filling
 * a sample, under a mutex that lies just before the element in memory. */
#include "capture/agent/gstreamer/takes.h"

#include "capture/agent/core/writer.h"
#include "capture/agent/gstreamer/passages.h"

static const struct abi_calls *const gst = &gstreamer_calls;

/* The addresses are only ever compared or reported. */
static _Thread_local struct {
    const void *pad, *mutex;
    struct gstreamer_identity peeked;
} latest;

struct abi_buffer *gstreamer_takes_peek(struct abi_pad *pad)
{
    struct abi_buffer *buffer = gst->peek_buffer(pad);
    if (gate_on(WIRE_SOURCE_ELEMENTS) && buffer) {
        latest.pad = pad;
        latest.peeked = gstreamer_passages_identify(buffer);
    }
    return buffer;
}

struct abi_buffer *gstreamer_takes_pop(struct abi_pad *pad)
{
    struct abi_buffer *buffer = gst->pop_buffer(pad);
    if (gate_on(WIRE_SOURCE_ELEMENTS) && buffer)
        gstreamer_passages_add(WIRE_TAKEN, pad, gstreamer_passages_identify(buffer));
    return buffer;
}

int gstreamer_takes_drop(struct abi_pad *pad)
{
    int dropped = gst->drop_buffer(pad);
    if (gate_on(WIRE_SOURCE_ELEMENTS) && dropped) {
        /* Where another pad was looked at since, dstop goes by the order of the buffers. */
        struct gstreamer_identity oldest = {ABI_NO_TIME, 0};
        gstreamer_passages_add(WIRE_TAKEN, pad, latest.pad == pad ? latest.peeked : oldest);
        latest.pad = NULL;
    }
    return dropped;
}

void gstreamer_takes_lock(void *mutex)
{
    if (gate_on(WIRE_SOURCE_ELEMENTS))
        latest.mutex = mutex;
    gst->lock(mutex);
}

void gstreamer_takes_set_buffer(void *sample, struct abi_buffer *buffer)
{
    if (gate_on(WIRE_SOURCE_ELEMENTS) && buffer)
        gstreamer_passages_add(WIRE_PULLED, latest.mutex, gstreamer_passages_identify(buffer));
    gst->set_buffer(sample, buffer);
}

void gstreamer_takes_set_list(void *sample, void *list)
{
    if (gate_on(WIRE_SOURCE_ELEMENTS) && list && gst->list_length(list))
        gstreamer_passages_add(WIRE_PULLED, latest.mutex,
                               gstreamer_passages_identify(gst->list_get(list, 0)));
    gst->set_list(sample, list);
}
