/* An application's flows, each from one operator's output port to another's input port, as GXF's
 * connections give them. For the agent's thread, while it holds the fragments. */
#ifndef DSTOP_CAPTURE_AGENT_HOLOSCAN_FLOWS_H
#define DSTOP_CAPTURE_AGENT_HOLOSCAN_FLOWS_H

#include "capture/agent/holoscan/gxf.h"
#include "capture/agent/holoscan/messages.h"

enum {
    FLOWS_NAME_BYTES = 128,
    FLOWS_PORT_BYTES = 48,
    FLOWS_MOST_CONDITIONS = 3 * MESSAGES_MOST_ROUTES
};

struct flow_end {
    int64_t entity;
    const void *port; /* GXF's transmitter or receiver */
    char name[FLOWS_NAME_BYTES], port_name[FLOWS_PORT_BYTES];
};

struct flow {
    void *context;
    struct flow_end from, to;
    bool has_played;
};

/* One by which an operator may finish. */
struct flow_condition {
    const void *context, *object;
    int64_t entity;
    gxf_check *check;
};

struct flows {
    size_t count, condition_count;
    struct flow items[MESSAGES_MOST_ROUTES];
    struct flow_condition conditions[FLOWS_MOST_CONDITIONS];
};

/* Adds all of the context's flows, or none: with one missing, an operator in the middle would pass
 * for a source or a sink. False if it has added none. */
bool flows_add(struct flows *flows, void *context);

/* Whether an active operator will never run again. */
bool flows_has_finished(const struct flows *flows, const void *context, int64_t entity);

#endif
