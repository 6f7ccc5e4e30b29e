/* A buffer is known by its timestamp and its first block of memory, which a shallow copy shares.
 * The only locks taken are a pad's and a queue's own, which the push is about to take. */
#include "capture/agent/gstreamer/passages.h"

#include <stdatomic.h>
#include <string.h>

#include "capture/agent/core/link_record.h"
#include "capture/agent/core/timing.h"

enum {
    /* A queue's level is read at most once in 2^22 ns, which is about 4 ms. */
    LEVEL_SHIFT = 22,
    LEVEL_SLOTS = 251,
    THOUSAND = 1000
};

static const struct abi_calls *const gst = &gstreamer_calls;
static _Atomic uint64_t levels_read[LEVEL_SLOTS];

struct gstreamer_identity gstreamer_passages_identify(struct abi_buffer *buffer)
{
    void *memory = gst->memory_count(buffer) ? gst->peek_memory(buffer, 0) : NULL;
    return (struct gstreamer_identity){buffer->pts, (uintptr_t)(memory ? memory : buffer)};
}

/* The name is interned for good, so it outlasts the caps. */
static const char *media_of(struct abi_pad *pad)
{
    void *caps = gst->get_caps(pad);
    if (!caps)
        return NULL;
    const char *name =
        gst->caps_size(caps) ? gst->structure_name(gst->caps_structure(caps, 0)) : NULL;
    gst->mini_unref(caps);
    return name;
}

/* An encoder may shift its timestamps, and its segment with them. */
static uint64_t origin_of(struct abi_pad *pad)
{
    void *event = gst->get_event(pad, ABI_EVENT_SEGMENT, 0);
    if (!event)
        return 0;
    const struct abi_segment *segment = NULL;
    gst->parse_segment(event, &segment);
    uint64_t origin = segment ? segment->start : 0;
    gst->mini_unref(event);
    return origin;
}

static uint32_t fuller(uint32_t fill, uint64_t level, uint64_t limit)
{
    double share = limit ? (double)level / (double)limit : 0;
    uint32_t own = share >= 1 ? THOUSAND : (uint32_t)(share * THOUSAND);
    return own > fill ? own : fill;
}

static void read_level(const struct gstreamer_end *to, struct wire_buffer *record)
{
    if (strcmp(to->names.factory, "queue") != 0)
        return;
    _Atomic uint64_t *slot = &levels_read[(uintptr_t)to->element % LEVEL_SLOTS];
    uint64_t turn = (uintptr_t)to->element << 16 ^ (uint64_t)timing_now_ns() >> LEVEL_SHIFT;
    if (atomic_exchange_explicit(slot, turn, memory_order_relaxed) == turn)
        return;
    unsigned buffers = 0, bytes = 0, most_buffers = 0, most_bytes = 0;
    uint64_t time_ns = 0, most_ns = 0;
    gst->get_properties(to->element, "current-level-buffers", &buffers, "current-level-bytes",
                        &bytes, "current-level-time", &time_ns, "max-size-buffers", &most_buffers,
                        "max-size-bytes", &most_bytes, "max-size-time", &most_ns, NULL);
    record->level = (int32_t)(buffers & INT32_MAX);
    record->fill =
        fuller(fuller(fuller(0, buffers, most_buffers), bytes, most_bytes), time_ns, most_ns);
}

void gstreamer_passages_push(const struct gstreamer_end *from, const struct gstreamer_end *to,
                             struct abi_buffer *buffer)
{
    struct gstreamer_identity identity = gstreamer_passages_identify(buffer);
    struct wire_buffer record = {.head.id = WIRE_PUSHED,
                                 .from = (uintptr_t)from->element,
                                 .to = (uintptr_t)to->element,
                                 .port = (uintptr_t)to->pad,
                                 .stamp = identity.stamp,
                                 .memory = identity.memory,
                                 .origin = origin_of(from->pad),
                                 .level = -1};
    const char *const texts[WIRE_LINK_TEXTS] = {
        [WIRE_FROM_NAME] = from->names.name,      [WIRE_FROM_FACTORY] = from->names.factory,
        [WIRE_FROM_PAD] = from->pad->object.name, [WIRE_TO_NAME] = to->names.name,
        [WIRE_TO_FACTORY] = to->names.factory,    [WIRE_TO_PAD] = to->pad->object.name,
        [WIRE_MEDIA] = media_of(from->pad)};
    read_level(to, &record);
    link_record_write(&record, texts);
}

void gstreamer_passages_add(enum wire_passage passage, const void *port,
                            struct gstreamer_identity identity)
{
    link_record_write(&(struct wire_buffer){.head.id = passage,
                                            .port = (uintptr_t)port,
                                            .stamp = identity.stamp,
                                            .memory = identity.memory,
                                            .level = -1},
                      NULL);
}
