/* Tells the agent how to know a native stack again: wire_sites's tree. */
#ifndef DSTOP_CAPTURE_DECODE_KNOWN_STACKS_H
#define DSTOP_CAPTURE_DECODE_KNOWN_STACKS_H

#include <stdbool.h>

#include "capture/protocol/wire.h"

/* dstop's own copy, since it trusts nothing that the target can write. Zeroed at first. */
struct known_stacks {
    uint16_t count; /* node 1 is the root, and 0 is not used */
    struct wire_node nodes[WIRE_NODES];
};

/* `tests` are the return addresses' words and values, innermost first. False if there is no room.
 */
bool known_stacks_add(struct known_stacks *tree, struct wire_sites *shared,
                      const struct wire_node *tests, size_t count, uint32_t site);
void known_stacks_clear(struct known_stacks *tree, struct wire_sites *shared);

#endif
