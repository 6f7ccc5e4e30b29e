/* Sends dstop what it needs to know of a new stack, in records that fit a block. Any thread. */
#ifndef DSTOP_CAPTURE_AGENT_SITES_SITE_PARTS_H
#define DSTOP_CAPTURE_AGENT_SITES_SITE_PARTS_H

#include "capture/agent/core/writer.h"

struct site_piece {
    const void *bytes;
    size_t size_bytes;
};

/* Sends the pieces as one message. False if the process has sent too much of late, or the pool is
 * half full: stacks must never crowd out the calls themselves. */
bool site_parts_send(struct writer *writer, enum wire_message kind, uint64_t key,
                     const struct site_piece *pieces, size_t count);

#endif
