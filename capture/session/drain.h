/* A thread that only empties the agents' pools into memory and renews their leases, so that neither
 * a slow disk nor a slow terminal can lose a record or end a window. */
#ifndef DSTOP_CAPTURE_SESSION_DRAIN_H
#define DSTOP_CAPTURE_SESSION_DRAIN_H

#include "capture/session/connection.h"

struct drain;

struct drain *drain_open(void);
/* Every connection must have been removed. */
void drain_close(struct drain *drain);
bool drain_add(struct drain *drain, struct connection *connection);
/* The batches read so far, oldest first. With `last`, it reads once more and removes the
 * connection. */
struct connection_batch *drain_take(struct drain *drain, struct connection *connection, bool last);

#endif
