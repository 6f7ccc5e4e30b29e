/* The agent's thread reads the flows when a window opens and when a fragment comes or goes, and
 * then says again and again that each exists, and in what state. So an application that had hung
 * before the window has its flows too. The target's threads only write their messages, in
 * messages.c. */
#include "capture/agent/holoscan/holoscan.h"

#include <string.h>

#include "capture/agent/core/link_record.h"
#include "capture/agent/core/timing.h"
#include "capture/agent/holoscan/flows.h"
#include "capture/agent/holoscan/fragments.h"
#include "capture/agent/holoscan/gxf.h"
#include "capture/agent/holoscan/ports.h"

#define FACTORY "operator"
#define MEDIA "message"

enum {
    /* A hang shows in the second report after it. A path counts as stuck after about a second. */
    REPORT_MS = 250
};

static const struct wire_status *window;
static struct flows flows;
/* The contexts that `flows` has, and what fragments_version then was. */
static struct fragments known;
static uint64_t known_version;
static int64_t due_ns;

static void look(const struct module *module)
{
    gxf_look(module);
    fragments_look(module);
}

static unsigned hook(struct module *module)
{
    bool is_holoscans = strstr(module->name, "libgxf_") == module->name ||
                        strstr(module->name, "libholoscan_core.") == module->name;
    if (!is_holoscans)
        return 0;
    if (gxf_found())
        gxf_hook(module);
    /* Holoscan 3.0 loads the classes of its ports before the functions that `gxf` has. */
    return ports_hook(module) ? SOURCE_IN_USE : 0;
}

static bool is_at_work(enum gxf_status status)
{
    return status == GXF_TICKING || status == GXF_START_PENDING;
}

static bool is_running(enum gxf_status status)
{
    return status >= GXF_STARTED && status <= GXF_IDLE;
}

/* Only the Greedy scheduler stops an operator as soon as it has finished. */
static bool has_finished(void *context, int64_t entity)
{
    return gxf_is_active(context, entity) && flows_has_finished(&flows, context, entity);
}

static enum wire_link_state state_of(const struct flow *flow)
{
    enum gxf_status from = gxf_status_of(flow->context, flow->from.entity);
    enum gxf_status to = gxf_status_of(flow->context, flow->to.entity);
    if (is_at_work(to))
        return WIRE_LINK_IN_TO;
    if (is_at_work(from))
        return WIRE_LINK_IN_FROM;
    if (has_finished(flow->context, flow->from.entity) ||
        has_finished(flow->context, flow->to.entity))
        return WIRE_LINK_ENDED;
    if (is_running(from) && is_running(to))
        return WIRE_LINK_PLAYING;
    return flow->has_played ? WIRE_LINK_ENDED : WIRE_LINK_STOPPED;
}

/* Each context counts its own entities, and an address leaves the top bits free. */
static uint64_t operator_id(const struct flow *flow, const struct flow_end *end)
{
    return (uintptr_t)flow->context ^ (uint64_t)end->entity << 47;
}

static void write_link(const struct flow *flow, enum wire_link_state state)
{
    const char *const texts[WIRE_LINK_TEXTS] = {[WIRE_FROM_NAME] = flow->from.name,
                                                [WIRE_FROM_FACTORY] = FACTORY,
                                                [WIRE_FROM_PAD] = flow->from.port_name,
                                                [WIRE_TO_NAME] = flow->to.name,
                                                [WIRE_TO_FACTORY] = FACTORY,
                                                [WIRE_TO_PAD] = flow->to.port_name,
                                                [WIRE_MEDIA] = MEDIA};
    link_record_write(
        &(struct wire_buffer){.head.id = WIRE_LINKED,
                              .from = operator_id(flow, &flow->from),
                              .to = operator_id(flow, &flow->to),
                              .port = messages_route_id(flow->from.port, flow->to.port),
                              .stamp = state,
                              .level = -1},
        texts);
}

static void forget(void)
{
    messages_clear_routes();
    flows.count = flows.condition_count = known.count = 0;
    known_version = 0;
}

static bool has_context(const struct fragments *fragments, const void *context)
{
    for (size_t i = 0; i < fragments->count; i++)
        if (fragments->contexts[i] == context)
            return true;
    return false;
}

/* A context that has gone takes all flows with it. The others' are then read again. */
static void end_flows_gone(const struct fragments *running)
{
    bool gone = false;
    for (size_t i = 0; i < flows.count; i++)
        if (!has_context(running, flows.items[i].context)) {
            write_link(&flows.items[i], WIRE_LINK_ENDED);
            gxf_forget(flows.items[i].context);
            gone = true;
        }
    if (gone)
        forget();
}

/* A link's record names it, so it is written before any message can be. */
static void report(const struct fragments *running)
{
    end_flows_gone(running);
    size_t routed = flows.count;
    for (size_t i = 0; i < running->count; i++)
        if (!has_context(&known, running->contexts[i]) && known.count < FRAGMENTS_MOST &&
            flows_add(&flows, running->contexts[i]))
            known.contexts[known.count++] = running->contexts[i];
    for (size_t i = 0; i < flows.count; i++) {
        struct flow *flow = &flows.items[i];
        enum wire_link_state state =
            i < routed && messages_take_moved(i) ? WIRE_LINK_PLAYING : state_of(flow);
        flow->has_played |= state == WIRE_LINK_PLAYING;
        write_link(flow, state);
        if (i >= routed)
            messages_add_route(flow->from.port, flow->to.port);
    }
}

static void step(void)
{
    /* Until then, some ports may lack their stand-ins. */
    if (!window || !window->elements_from_ns || !gxf_found())
        return;
    uint64_t version = fragments_version();
    int64_t now_ns = timing_now_ns();
    struct fragments running;
    if ((version == known_version && (version == 0 || now_ns < due_ns)) ||
        !fragments_hold(&running))
        return;
    report(&running);
    fragments_release();
    known_version = version;
    due_ns = now_ns + REPORT_MS * TIMING_MS_NS;
}

static void begin(struct wire_control *control, uint32_t sources)
{
    window = sources & WIRE_SOURCE_ELEMENTS ? &control->status : NULL;
}

static void stop(void)
{
    window = NULL;
    forget();
    gxf_forget(NULL);
}

static bool end(enum source_ending ending)
{
    (void)ending;
    stop();
    return true;
}

const struct agent_source holoscan_source = {.gives = WIRE_SOURCE_ELEMENTS,
                                             .look = look,
                                             .hook = hook,
                                             .begin = begin,
                                             .step = step,
                                             .end = end,
                                             .after_fork = stop};
