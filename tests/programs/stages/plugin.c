/* The GStreamer element `work`, whose cost for each buffer is known.
 *   sleep, burn, gpu   microseconds asleep, on the CPU, and in a kernel that it launches
 *   sync               1: then wait for the GPU
 *   room               above 0: work on a thread of its own, as nvinfer does, with room for this
 * many hidden             1: wait with pthread conditions, which the agent does not see lists 1:
 * push each buffer in a list say                1: print a line after the tenth buffer */
#include <gst/gst.h>
#include <pthread.h>
#include <stdio.h>

#include "tests/programs/stages/batcher.h"
#include "tests/programs/stages/spend.h"

enum setting {
    SLEEP = 1,
    BURN,
    GPU,
    SYNC,
    ROOM,
    HIDDEN,
    LISTS,
    SAY,
    SETTINGS
};

struct work {
    GstElement element;
    GstPad *src;
    unsigned settings[SETTINGS], done;
    GThread *thread;
    GQueue waiting;
    GMutex lock;
    GCond changed;
    pthread_mutex_t hidden_lock;
    pthread_cond_t hidden_changed;
};

static void lock(struct work *work)
{
    if (work->settings[HIDDEN])
        pthread_mutex_lock(&work->hidden_lock);
    else
        g_mutex_lock(&work->lock);
}

static void await_change(struct work *work)
{
    if (work->settings[HIDDEN])
        pthread_cond_wait(&work->hidden_changed, &work->hidden_lock);
    else
        g_cond_wait(&work->changed, &work->lock);
}

static void unlock_changed(struct work *work)
{
    if (work->settings[HIDDEN]) {
        pthread_mutex_unlock(&work->hidden_lock);
        pthread_cond_broadcast(&work->hidden_changed);
    } else {
        g_mutex_unlock(&work->lock);
        g_cond_broadcast(&work->changed);
    }
}

static GstFlowReturn process(struct work *work, GstBuffer *buffer)
{
    spend_asleep(work->settings[SLEEP]);
    spend_on_cpu(work->settings[BURN]);
    if (work->settings[GPU])
        spend_on_gpu(work->settings[GPU]);
    if (work->settings[SYNC])
        spend_waiting_for_gpu();
    if (work->settings[SAY] && ++work->done == 10) {
        puts("flowing");
        fflush(stdout);
    }
    if (!work->settings[LISTS])
        return gst_pad_push(work->src, buffer);
    GstBufferList *list = gst_buffer_list_new();
    gst_buffer_list_add(list, buffer);
    return gst_pad_push_list(work->src, list);
}

static gpointer run(gpointer data)
{
    for (struct work *work = data;;) {
        lock(work);
        while (work->waiting.length == 0)
            await_change(work);
        GstBuffer *buffer = g_queue_pop_head(&work->waiting);
        unlock_changed(work);
        process(work, buffer);
    }
    return NULL;
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    (void)pad;
    struct work *work = (struct work *)parent;
    if (!work->settings[ROOM])
        return process(work, buffer);
    if (!work->thread)
        work->thread = g_thread_new("worker", run, work);
    lock(work);
    while (work->waiting.length >= work->settings[ROOM])
        await_change(work);
    g_queue_push_tail(&work->waiting, buffer);
    unlock_changed(work);
    return GST_FLOW_OK;
}

static void set(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    (void)spec;
    ((struct work *)object)->settings[id] = g_value_get_uint(value);
}

static GstPad *add_pad(struct work *work, const char *name, GstPadDirection direction)
{
    GstPad *pad = gst_pad_new(name, direction);
    GST_PAD_SET_PROXY_CAPS(pad);
    gst_element_add_pad(&work->element, pad);
    return pad;
}

static void init(GTypeInstance *instance, gpointer type_class)
{
    (void)type_class;
    struct work *work = (struct work *)instance;
    gst_pad_set_chain_function(add_pad(work, "sink", GST_PAD_SINK), chain);
    work->src = add_pad(work, "src", GST_PAD_SRC);
    pthread_mutex_init(&work->hidden_lock, NULL);
    pthread_cond_init(&work->hidden_changed, NULL);
}

static void init_class(gpointer type_class, gpointer data)
{
    static const char *const names[SETTINGS] = {
        [SLEEP] = "sleep", [BURN] = "burn",     [GPU] = "gpu",     [SYNC] = "sync",
        [ROOM] = "room",   [HIDDEN] = "hidden", [LISTS] = "lists", [SAY] = "say",
    };
    (void)data;
    ((GObjectClass *)type_class)->set_property = set;
    for (guint id = SLEEP; id < SETTINGS; id++)
        g_object_class_install_property(
            type_class, id,
            g_param_spec_uint(names[id], NULL, NULL, 0, G_MAXUINT, 0, G_PARAM_WRITABLE));
    gst_element_class_set_static_metadata(type_class, "Work", "Filter", "Takes a known time",
                                          "dstop");
}

static gboolean init_plugin(GstPlugin *plugin)
{
    GType type =
        g_type_register_static_simple(GST_TYPE_ELEMENT, "DstopWork", sizeof(GstElementClass),
                                      init_class, sizeof(struct work), init, 0);
    return gst_element_register(plugin, "work", GST_RANK_NONE, type) && batcher_register(plugin);
}

#define PACKAGE "dstop"
GST_PLUGIN_DEFINE(1, 0, work, "For dstop's tests", init_plugin, "1", "MIT/X11", "dstop", "dstop")
