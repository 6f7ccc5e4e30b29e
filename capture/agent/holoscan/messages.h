/* Which transmitter leads to which receiver, and the records of the messages that pass. The agent's
 * thread writes the table, and the target's threads read it with no lock. */
#ifndef DSTOP_CAPTURE_AGENT_HOLOSCAN_MESSAGES_H
#define DSTOP_CAPTURE_AGENT_HOLOSCAN_MESSAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MESSAGES_MOST_ROUTES = 512
};

/* What stands for the route in records, as wire_buffer's `port`. */
uint64_t messages_route_id(const void *transmitter, const void *receiver);

/* For the agent's thread. A route's index is its place in the order of adding. */
void messages_clear_routes(void);
void messages_add_route(const void *transmitter, const void *receiver);
/* Whether a message was received on it since the last call. */
bool messages_take_moved(size_t index);

/* For any thread, in a window. A port that is on no route is passed over. */
void messages_published(const void *transmitter, int64_t message);
/* With `keeps_latest`, the receiver gives one message again and again until a newer one comes. */
void messages_received(const void *receiver, int64_t message, bool keeps_latest);

#endif
