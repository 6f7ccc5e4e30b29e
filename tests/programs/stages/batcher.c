/* For each buffer at sink_0 it pushes a new one, with the timestamp of the latest at sink_1: a
 * match by timestamps would be wrong for both. One that is called "waits" needs a buffer at each
 * input. */
#include "tests/programs/stages/batcher.h"

struct batcher {
    GstElement element;
    GstPad *src, *first;
    _Atomic GstClockTime stamp;
    GAsyncQueue *arrivals;
};

static GstFlowReturn collect(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    struct batcher *batcher = (struct batcher *)parent;
    if (g_str_equal(GST_OBJECT_NAME(parent), "waits") && pad == batcher->first)
        g_async_queue_pop(batcher->arrivals);
    else if (g_str_equal(GST_OBJECT_NAME(parent), "waits"))
        g_async_queue_push(batcher->arrivals, pad);
    GstBuffer *batch = pad == batcher->first ? gst_buffer_copy_deep(buffer) : NULL;
    if (batch)
        GST_BUFFER_PTS(batch) = batcher->stamp++;
    else
        batcher->stamp = GST_BUFFER_PTS(buffer);
    gst_buffer_unref(buffer);
    return batch ? gst_pad_push(batcher->src, batch) : GST_FLOW_OK;
}

static gboolean take_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    struct batcher *batcher = (struct batcher *)parent;
    if (pad == batcher->first)
        return gst_pad_push_event(batcher->src, event);
    gst_event_unref(event);
    return TRUE;
}

static GstPad *add_port(struct batcher *batcher, const char *name, GstPadDirection direction)
{
    GstPad *pad = gst_pad_new(name, direction);
    if (direction == GST_PAD_SINK) {
        gst_pad_set_chain_function(pad, collect);
        gst_pad_set_event_function(pad, take_event);
    }
    gst_element_add_pad(&batcher->element, pad);
    return pad;
}

static void init_batcher(GTypeInstance *instance, gpointer type_class)
{
    (void)type_class;
    struct batcher *batcher = (struct batcher *)instance;
    batcher->arrivals = g_async_queue_new();
    batcher->first = add_port(batcher, "sink_0", GST_PAD_SINK);
    add_port(batcher, "sink_1", GST_PAD_SINK);
    batcher->src = add_port(batcher, "src", GST_PAD_SRC);
}

static void describe(gpointer type_class, gpointer data)
{
    (void)data;
    gst_element_class_set_static_metadata(type_class, "Batcher", "Muxer", "Makes batches", "dstop");
}

gboolean batcher_register(GstPlugin *plugin)
{
    GType type =
        g_type_register_static_simple(GST_TYPE_ELEMENT, "DstopBatcher", sizeof(GstElementClass),
                                      describe, sizeof(struct batcher), init_batcher, 0);
    return gst_element_register(plugin, "nvstreammux", GST_RANK_NONE, type);
}
