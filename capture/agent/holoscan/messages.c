/* A record has only its route's id, which follows from the two ports. So a thread that reads the
 * table while it is written anew can lose a message, but never put it on another route. */
#include "capture/agent/holoscan/messages.h"

#include <stdatomic.h>

#include "capture/agent/core/link_record.h"

enum {
    /* Messages on their way to receivers that have several routes. Queues hold a few each. */
    IN_FLIGHT = 4096
};

struct message_route {
    const void *_Atomic transmitter, *_Atomic receiver;
    _Atomic int64_t latest; /* the last message that was received, where one is kept */
    atomic_bool shares_receiver, moved;
};

static struct message_route routes[MESSAGES_MOST_ROUTES];
static _Atomic size_t route_count;
/* A ring of messages, each times MESSAGES_MOST_ROUTES and plus its route's index; 0 once received.
 */
static _Atomic uint64_t in_flight[IN_FLIGHT];
static _Atomic size_t in_flight_end;

uint64_t messages_route_id(const void *transmitter, const void *receiver)
{
    return (uintptr_t)transmitter * UINT64_C(0x9e3779b97f4a7c15) ^ (uintptr_t)receiver;
}

void messages_clear_routes(void)
{
    route_count = 0;
    in_flight_end = 0;
}

void messages_add_route(const void *transmitter, const void *receiver)
{
    struct message_route *added = &routes[route_count];
    added->transmitter = transmitter;
    added->receiver = receiver;
    added->latest = 0;
    added->shares_receiver = added->moved = false;
    for (struct message_route *route = routes; route < added; route++)
        if (route->receiver == receiver)
            route->shares_receiver = added->shares_receiver = true;
    route_count++;
}

bool messages_take_moved(size_t index)
{
    return atomic_exchange(&routes[index].moved, false);
}

static void write_passage(enum wire_passage passage, uint64_t id, int64_t message)
{
    link_record_write(&(struct wire_buffer){.head.id = passage,
                                            .port = id,
                                            .stamp = (uint64_t)message,
                                            .memory = (uint64_t)message,
                                            .level = -1},
                      NULL);
}

void messages_published(const void *transmitter, int64_t message)
{
    for (size_t i = 0, count = route_count; i < count; i++) {
        if (routes[i].transmitter != transmitter)
            continue;
        if (routes[i].shares_receiver)
            in_flight[in_flight_end++ % IN_FLIGHT] = (uint64_t)message * MESSAGES_MOST_ROUTES + i;
        write_passage(WIRE_PUSHED, messages_route_id(transmitter, routes[i].receiver), message);
    }
}

/* NULL for a message that was published before the window. */
static struct message_route *route_taken_by(const void *receiver, int64_t message)
{
    size_t end = in_flight_end;
    for (size_t back = 1; back <= IN_FLIGHT && back <= end; back++) {
        _Atomic uint64_t *place = &in_flight[(end - back) % IN_FLIGHT];
        uint64_t entry = *place;
        struct message_route *route = &routes[entry % MESSAGES_MOST_ROUTES];
        if (entry / MESSAGES_MOST_ROUTES == (uint64_t)message && route->receiver == receiver &&
            atomic_compare_exchange_strong(place, &entry, 0))
            return route;
    }
    return NULL;
}

static struct message_route *route_into(const void *receiver, int64_t message)
{
    for (size_t i = 0, count = route_count; i < count; i++)
        if (routes[i].receiver == receiver)
            return routes[i].shares_receiver ? route_taken_by(receiver, message) : &routes[i];
    return NULL;
}

void messages_received(const void *receiver, int64_t message, bool keeps_latest)
{
    struct message_route *route = route_into(receiver, message);
    if (!route || (keeps_latest && atomic_exchange(&route->latest, message) == message))
        return;
    if (!route->moved)
        route->moved = true;
    write_passage(WIRE_TAKEN, messages_route_id(route->transmitter, receiver), message);
}
