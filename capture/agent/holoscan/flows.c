/* Connections are found by asking for the type of one id after another. GxfEntityFindAll will not
 * do: it also lists messages, which may be freed while they are searched, and it logs an error when
 * there are many. */
#include "capture/agent/holoscan/flows.h"

#include <string.h>

#include "capture/agent/holoscan/ports.h"

/* In the name of the entity that Holoscan puts behind a port with several receivers. */
#define BROADCAST_MARK "_broadcast_"

enum {
    /* A graph's ids come first and lie close together. After them, only messages that are still in
     * use have components. */
    LONGEST_GAP = 4096,
    LAST_ID = 65536,
    MOST_CONNECTIONS = 2 * MESSAGES_MOST_ROUTES,
    MOST_BROADCASTS = MESSAGES_MOST_ROUTES / 2
};

struct gxf_port {
    int64_t component, entity;
};

struct gxf_connection {
    struct gxf_port from, to;
};

struct gxf_graph {
    void *context;
    size_t connection_count, broadcast_count;
    struct gxf_connection connections[MOST_CONNECTIONS];
    int64_t broadcasts[MOST_BROADCASTS]; /* entities */
};

static bool read_port(void *context, int64_t connection, const char *parameter,
                      struct gxf_port *port)
{
    return gxf.handle(context, connection, parameter, &port->component) == GXF_SUCCESS &&
           gxf.component_entity(context, port->component, &port->entity) == GXF_SUCCESS;
}

static bool add_connection(struct gxf_graph *graph, int64_t component)
{
    if (graph->connection_count == MOST_CONNECTIONS)
        return false;
    struct gxf_connection *connection = &graph->connections[graph->connection_count++];
    return read_port(graph->context, component, "source", &connection->from) &&
           read_port(graph->context, component, "target", &connection->to);
}

/* A broadcast of the application's own stays an operator: it may deal its messages out in turn. */
static bool add_broadcast(struct gxf_graph *graph, int64_t component)
{
    int64_t entity;
    const char *name;
    if (graph->broadcast_count == MOST_BROADCASTS ||
        gxf.component_entity(graph->context, component, &entity) != GXF_SUCCESS ||
        gxf.entity_name(graph->context, entity, &name) != GXF_SUCCESS)
        return false;
    if (strstr(name, BROADCAST_MARK))
        graph->broadcasts[graph->broadcast_count++] = entity;
    return true;
}

static bool add_condition(struct flows *flows, void *context, int64_t component,
                          struct gxf_type type, gxf_check *check)
{
    void *object = NULL;
    int64_t entity;
    if (flows->condition_count == FLOWS_MOST_CONDITIONS ||
        gxf.component_entity(context, component, &entity) != GXF_SUCCESS ||
        gxf.component_object(context, component, type, &object) != GXF_SUCCESS || !object)
        return false;
    flows->conditions[flows->condition_count++] =
        (struct flow_condition){context, object, entity, check};
    return true;
}

static bool read_graph(struct gxf_graph *graph, struct flows *flows)
{
    for (int64_t id = 1, last_found = 0; id <= LAST_ID && id - last_found <= LONGEST_GAP; id++) {
        struct gxf_type type;
        const char *name;
        if (gxf.component_type(graph->context, id, &type) != GXF_SUCCESS)
            continue;
        last_found = id;
        if (gxf.type_name(graph->context, type, &name) != GXF_SUCCESS ||
            (strcmp(name, "nvidia::gxf::Connection") == 0 && !add_connection(graph, id)) ||
            (strcmp(name, "nvidia::gxf::Broadcast") == 0 && !add_broadcast(graph, id)) ||
            (gxf_check_for(name) &&
             !add_condition(flows, graph->context, id, type, gxf_check_for(name))))
            return false;
    }
    return true;
}

static bool is_broadcast(const struct gxf_graph *graph, int64_t entity)
{
    for (size_t i = 0; i < graph->broadcast_count; i++)
        if (graph->broadcasts[i] == entity)
            return true;
    return false;
}

static void copy_name(char *to, size_t size_bytes, const char *name)
{
    size_t length = strnlen(name, size_bytes - 1);
    memcpy(to, name, length);
    to[length] = '\0';
}

/* Holoscan 3's GXF looks a component's name up with no lock, also for itself at every tick on every
 * worker. That can miss while a message is made; the flows are then read again later. */
static bool describe(void *context, struct gxf_port port, struct flow_end *end)
{
    struct gxf_type type;
    void *object = NULL;
    const char *name, *port_name;
    if (gxf.component_type(context, port.component, &type) != GXF_SUCCESS ||
        gxf.component_object(context, port.component, type, &object) != GXF_SUCCESS || !object ||
        !ports_is_hooked(object) || gxf.entity_name(context, port.entity, &name) != GXF_SUCCESS ||
        gxf.component_name(context, port.component, &port_name) != GXF_SUCCESS)
        return false;
    end->entity = port.entity;
    end->port = object;
    copy_name(end->name, sizeof end->name, name);
    copy_name(end->port_name, sizeof end->port_name, port_name);
    return true;
}

static bool add_flow(struct flows *flows, void *context, struct gxf_port from, struct gxf_port to)
{
    if (flows->count == MESSAGES_MOST_ROUTES)
        return false;
    struct flow *flow = &flows->items[flows->count++];
    *flow = (struct flow){.context = context};
    return describe(context, from, &flow->from) && describe(context, to, &flow->to);
}

/* A connection into a broadcast is a flow to each operator behind it. */
static bool add_flows(struct flows *flows, const struct gxf_graph *graph,
                      const struct gxf_connection *connection)
{
    if (!is_broadcast(graph, connection->to.entity))
        return add_flow(flows, graph->context, connection->from, connection->to);
    for (size_t i = 0; i < graph->connection_count; i++) {
        const struct gxf_connection *branch = &graph->connections[i];
        if (branch->from.entity == connection->to.entity &&
            !add_flow(flows, graph->context, connection->from, branch->to))
            return false;
    }
    return true;
}

bool flows_add(struct flows *flows, void *context)
{
    struct gxf_graph graph = {.context = context};
    size_t before = flows->count, conditions_before = flows->condition_count;
    bool whole = read_graph(&graph, flows);
    for (size_t i = 0; whole && i < graph.connection_count; i++)
        if (!is_broadcast(&graph, graph.connections[i].from.entity))
            whole = add_flows(flows, &graph, &graph.connections[i]);
    if (whole && flows->count > before)
        return true;
    flows->count = before;
    flows->condition_count = conditions_before;
    return false;
}

bool flows_has_finished(const struct flows *flows, const void *context, int64_t entity)
{
    for (size_t i = 0; i < flows->condition_count; i++) {
        const struct flow_condition *condition = &flows->conditions[i];
        int32_t answer;
        int64_t until_ns;
        if (condition->context == context && condition->entity == entity &&
            condition->check(condition->object, 0, &answer, &until_ns) == GXF_SUCCESS &&
            answer == GXF_NEVER)
            return true;
    }
    return false;
}
