/* Stands between GStreamer's elements and libgstreamer, in their import slots. A push into an
 * element, or a pull from one, is that element's slice. Outside a window each stand-in is one test
 * and a jump. In one, it takes only locks that the call it wraps is about to take. */
#include "capture/agent/gstreamer/gstreamer.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "capture/agent/core/writer.h"
#include "capture/agent/gstreamer/passages.h"
#include "capture/agent/gstreamer/probes.h"
#include "capture/agent/gstreamer/takes.h"
#include "capture/agent/gstreamer/transit.h"

#define COUNT(fixed) (sizeof(fixed) / sizeof((fixed)[0]))
#define CORE "libgstreamer-1.0.so"
#define BASE "libgstbase-1.0.so"
#define GOBJECT "libgobject-2.0.so"
#define GLIB "libglib-2.0.so"

enum {
    MAX_GHOSTS = 64
};

static int (*libc_ppoll)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *);
static struct abi_calls *const gst = &gstreamer_calls;

/* These three return a reference, or NULL. */

static struct abi_object *element_of(struct abi_pad *pad)
{
    struct abi_object *parent = gst->get_parent(&pad->object);
    if (!parent || gst->is_a(parent, gst->element_type()))
        return parent;
    gst->unref(parent);
    return NULL;
}

static struct abi_pad *past_ghost(struct abi_pad *ghost)
{
    struct abi_pad *inner = gst->get_internal(ghost);
    if (!inner)
        return NULL;
    gstreamer_probes_wrap(inner);
    struct abi_pad *peer = gst->get_peer(inner);
    gst->unref(inner);
    return peer;
}

/* Ghost pads pass buffers on inside libgstreamer, where no slot sees it, so they are followed here.
 */
static struct abi_pad *pad_across(struct abi_pad *from)
{
    gstreamer_probes_wrap(from);
    struct abi_pad *pad = gst->get_peer(from);
    for (int ghosts = 0; pad; ghosts++) {
        gstreamer_probes_wrap(pad);
        if (ghosts == MAX_GHOSTS || !gst->is_a(pad, gst->proxy_pad_type()))
            break;
        struct abi_pad *next = past_ghost(pad);
        gst->unref(pad);
        pad = next;
    }
    return pad;
}

/* An object cannot be renamed while it has a parent, as every element of a pipeline has. The
 * element is a reference, or NULL. */
static struct gstreamer_end end_at(struct abi_pad *pad)
{
    struct abi_object *element = pad ? element_of(pad) : NULL;
    const struct abi_object *factory = element ? gst->get_factory(element) : NULL;
    return (struct gstreamer_end){element,
                                  pad,
                                  {element && element->name ? element->name : "",
                                   factory && factory->name ? factory->name : ""}};
}

static void cross(struct gstreamer_frame *frame, const struct gstreamer_end *from,
                  const struct gstreamer_end *to, struct abi_buffer *buffer)
{
    if (gstreamer_timing_is_outermost()) {
        gstreamer_timing_turn(from->element, from->names);
        if (from->element && buffer)
            gstreamer_transit_out(from->element, buffer, from->names);
    }
    if (buffer)
        gstreamer_transit_in(to->element, buffer);
    gstreamer_timing_enter(frame, WIRE_RANGE_ELEMENT, to->names);
    if (from->element && buffer) {
        gstreamer_passages_push(from, to, buffer);
        gstreamer_timing_set_entry((struct gstreamer_entry){to->element, to->pad});
    }
}

/* False when the pad leads nowhere. GStreamer answers a bad pad with a warning; so must we. */
static bool enter(struct gstreamer_frame *frame, struct abi_pad *pad, struct abi_buffer *buffer)
{
    if (!pad || !gst->is_a(pad, gst->pad_type()))
        return false;
    int saved = errno;
    struct gstreamer_end from = end_at(pad), to = end_at(pad_across(pad));
    if (to.element)
        cross(frame, &from, &to, buffer);
    void *const held[] = {from.element, to.pad, to.element};
    for (size_t i = 0; i < COUNT(held); i++)
        if (held[i])
            gst->unref(held[i]);
    errno = saved;
    return to.element != NULL;
}

static bool enter_wait(struct gstreamer_frame *frame, const char *name)
{
    if (!gate_on(WIRE_SOURCE_ELEMENTS) || !gstreamer_timing_may_wait())
        return false;
    gstreamer_timing_enter(frame, WIRE_RANGE_ELEMENT_WAIT, (struct gstreamer_names){name, ""});
    return true;
}

static int leave(const struct gstreamer_frame *frame, int result)
{
    gstreamer_timing_leave(frame);
    return result;
}

static int on_push(struct abi_pad *pad, struct abi_buffer *buffer)
{
    struct gstreamer_frame frame;
    if (!gate_on(WIRE_SOURCE_ELEMENTS) || !enter(&frame, pad, buffer))
        return gst->push(pad, buffer);
    return leave(&frame, gst->push(pad, buffer));
}

static int on_push_list(struct abi_pad *pad, void *list)
{
    struct gstreamer_frame frame;
    if (!gate_on(WIRE_SOURCE_ELEMENTS) ||
        !enter(&frame, pad, list && gst->list_length(list) ? gst->list_get(list, 0) : NULL))
        return gst->push_list(pad, list);
    return leave(&frame, gst->push_list(pad, list));
}

static int on_pull_range(struct abi_pad *pad, uint64_t offset, unsigned size,
                         struct abi_buffer **buffer)
{
    struct gstreamer_frame frame;
    if (!gate_on(WIRE_SOURCE_ELEMENTS) || !enter(&frame, pad, NULL))
        return gst->pull_range(pad, offset, size, buffer);
    return leave(&frame, gst->pull_range(pad, offset, size, buffer));
}

static int on_clock_wait(void *id, int64_t *jitter)
{
    struct gstreamer_frame frame;
    if (!enter_wait(&frame, "clock"))
        return gst->clock_wait(id, jitter);
    return leave(&frame, gst->clock_wait(id, jitter));
}

static void on_cond_wait(void *cond, void *mutex)
{
    struct gstreamer_frame frame;
    bool timed = enter_wait(&frame, "blocked");
    gst->cond_wait(cond, mutex);
    if (timed)
        gstreamer_timing_leave(&frame);
}

static int on_cond_wait_until(void *cond, void *mutex, int64_t end_us)
{
    struct gstreamer_frame frame;
    if (!enter_wait(&frame, "blocked"))
        return gst->cond_wait_until(cond, mutex, end_us);
    return leave(&frame, gst->cond_wait_until(cond, mutex, end_us));
}

static void *on_queue_pop(void *queue)
{
    struct gstreamer_frame frame;
    bool timed = enter_wait(&frame, "blocked");
    void *item = gst->queue_pop(queue);
    if (timed)
        gstreamer_timing_leave(&frame);
    return item;
}

static int on_ppoll(struct pollfd *descriptors, nfds_t count, const struct timespec *timeout,
                    const sigset_t *mask)
{
    struct gstreamer_frame frame;
    if (!enter_wait(&frame, "blocked"))
        return libc_ppoll(descriptors, count, timeout, mask);
    return leave(&frame, libc_ppoll(descriptors, count, timeout, mask));
}

/* Where a stand-in goes. libgstreamer polls for an empty buffer pool and for a camera's next frame.
 * Its own condition waits, and those of libgstvideo, are for worker threads, and so are work. */
enum place {
    PLACE_NONE = 0,
    PLACE_CORE = 1,
    PLACE_ELEMENTS = 2,
    PLACE_HELPERS = 4,
    PLACE_APP = 8,
};

static const struct symbol {
    const char *library, *name;
    void *pointer; /* to the function pointer */
    void *replacement;
    unsigned places;
} symbols[] = {
    {CORE, "gst_pad_push", &gstreamer_calls.push, on_push, PLACE_ELEMENTS | PLACE_HELPERS},
    {CORE, "gst_pad_push_list", &gstreamer_calls.push_list, on_push_list,
     PLACE_ELEMENTS | PLACE_HELPERS},
    {CORE, "gst_pad_pull_range", &gstreamer_calls.pull_range, on_pull_range,
     PLACE_ELEMENTS | PLACE_HELPERS},
    {CORE, "gst_clock_id_wait", &gstreamer_calls.clock_wait, on_clock_wait,
     PLACE_ELEMENTS | PLACE_HELPERS},
    {GLIB, "g_cond_wait", &gstreamer_calls.cond_wait, on_cond_wait, PLACE_ELEMENTS},
    {GLIB, "g_cond_wait_until", &gstreamer_calls.cond_wait_until, on_cond_wait_until,
     PLACE_ELEMENTS},
    {GLIB, "g_async_queue_pop", &gstreamer_calls.queue_pop, on_queue_pop, PLACE_ELEMENTS},
    {"libc.so", "ppoll", &libc_ppoll, on_ppoll, PLACE_CORE},
    {BASE, "gst_aggregator_pad_peek_buffer", &gstreamer_calls.peek_buffer, gstreamer_takes_peek,
     PLACE_ELEMENTS | PLACE_HELPERS},
    {BASE, "gst_aggregator_pad_pop_buffer", &gstreamer_calls.pop_buffer, gstreamer_takes_pop,
     PLACE_ELEMENTS | PLACE_HELPERS},
    {BASE, "gst_aggregator_pad_drop_buffer", &gstreamer_calls.drop_buffer, gstreamer_takes_drop,
     PLACE_ELEMENTS | PLACE_HELPERS},
    {GLIB, "g_mutex_lock", &gstreamer_calls.lock, gstreamer_takes_lock, PLACE_APP},
    {CORE, "gst_sample_set_buffer", &gstreamer_calls.set_buffer, gstreamer_takes_set_buffer,
     PLACE_APP},
    {CORE, "gst_sample_set_buffer_list", &gstreamer_calls.set_list, gstreamer_takes_set_list,
     PLACE_APP},
    {CORE, "gst_buffer_n_memory", &gstreamer_calls.memory_count, NULL, 0},
    {CORE, "gst_buffer_peek_memory", &gstreamer_calls.peek_memory, NULL, 0},
    {CORE, "gst_pad_get_current_caps", &gstreamer_calls.get_caps, NULL, 0},
    {CORE, "gst_caps_get_size", &gstreamer_calls.caps_size, NULL, 0},
    {CORE, "gst_caps_get_structure", &gstreamer_calls.caps_structure, NULL, 0},
    {CORE, "gst_structure_get_name", &gstreamer_calls.structure_name, NULL, 0},
    {CORE, "gst_pad_get_sticky_event", &gstreamer_calls.get_event, NULL, 0},
    {CORE, "gst_event_parse_segment", &gstreamer_calls.parse_segment, NULL, 0},
    {CORE, "gst_mini_object_unref", &gstreamer_calls.mini_unref, NULL, 0},
    {GOBJECT, "g_object_get", &gstreamer_calls.get_properties, NULL, 0},
    {CORE, "gst_pad_get_peer", &gstreamer_calls.get_peer, NULL, 0},
    {CORE, "gst_proxy_pad_get_internal", &gstreamer_calls.get_internal, NULL, 0},
    {CORE, "gst_object_get_parent", &gstreamer_calls.get_parent, NULL, 0},
    {CORE, "gst_element_get_factory", &gstreamer_calls.get_factory, NULL, 0},
    {CORE, "gst_object_unref", &gstreamer_calls.unref, NULL, 0},
    {CORE, "gst_buffer_list_length", &gstreamer_calls.list_length, NULL, 0},
    {CORE, "gst_buffer_list_get", &gstreamer_calls.list_get, NULL, 0},
    {CORE, "gst_element_get_type", &gstreamer_calls.element_type, NULL, 0},
    {CORE, "gst_pad_get_type", &gstreamer_calls.pad_type, NULL, 0},
    {CORE, "gst_proxy_pad_get_type", &gstreamer_calls.proxy_pad_type, NULL, 0},
    {GOBJECT, "g_type_check_instance_is_a", &gstreamer_calls.is_a, NULL, 0},
    {GLIB, "g_mutex_trylock", &gstreamer_calls.try_lock, NULL, 0},
    {GLIB, "g_mutex_unlock", &gstreamer_calls.unlock, NULL, 0},
};

/* Loaded twice, or again elsewhere: a module's slots could then be meant for the other copy. */
static bool has_second_copy;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void *address_of(const struct symbol *symbol)
{
    void *address;
    memcpy(&address, symbol->pointer, sizeof address);
    return address;
}

static void look(const struct module *module)
{
    for (const struct symbol *symbol = symbols; symbol < symbols + COUNT(symbols); symbol++) {
        if (!starts_with(module->name, symbol->library))
            continue;
        void *address = module_symbol(module, symbol->name);
        if (!address_of(symbol))
            memcpy(symbol->pointer, &address, sizeof address);
        else if (address != address_of(symbol))
            has_second_copy = true;
    }
}

static bool imports_gstreamer(const struct module *module)
{
    const Elf64_Rela *const tables[] = {module->slots, module->relocations};
    const size_t firsts[] = {0, module->relative_count};
    const size_t ends[] = {module->slot_count, module->relocation_count};
    for (size_t t = 0; t < COUNT(tables) && module->symbols && module->strings; t++)
        for (size_t i = firsts[t]; i < ends[t]; i++) {
            const Elf64_Sym *symbol = &module->symbols[ELF64_R_SYM(tables[t][i].r_info)];
            if (starts_with(module->strings + symbol->st_name, "gst_"))
                return true;
        }
    return false;
}

static unsigned place_of(const struct module *module)
{
    if (starts_with(module->name, CORE))
        return PLACE_CORE;
    if (starts_with(module->name, "libgstvideo-1.0.so"))
        return PLACE_HELPERS;
    if (starts_with(module->name, "libgstapp-1.0.so"))
        return PLACE_ELEMENTS | PLACE_APP;
    return imports_gstreamer(module) ? PLACE_ELEMENTS : PLACE_NONE;
}

static unsigned hook(struct module *module)
{
    /* A slot whose function is absent is left alone, but what the stand-ins call must be there. */
    for (const struct symbol *symbol = symbols; symbol < symbols + COUNT(symbols); symbol++)
        if (has_second_copy || (!address_of(symbol) && !symbol->replacement))
            return 0;
    unsigned place = place_of(module);
    struct redirect redirects[COUNT(symbols)];
    size_t count = 0;
    for (const struct symbol *symbol = symbols; symbol < symbols + COUNT(symbols); symbol++)
        if (symbol->places & place)
            redirects[count++] =
                (struct redirect){symbol->name, address_of(symbol), symbol->replacement, false};
    /* A stand-in that another core finds in a slot must find the pointers that it calls too. */
    atomic_thread_fence(memory_order_seq_cst);
    if (count > 0)
        module_redirect(module, redirects, count);
    return (place & PLACE_ELEMENTS) && module->witness ? SOURCE_IN_USE : 0;
}

const struct agent_source gstreamer_source = {
    .gives = WIRE_SOURCE_ELEMENTS, .look = look, .hook = hook};
