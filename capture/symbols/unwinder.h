/* Unwinds a copy of a thread's stack by the call frame information of its code. A stack ends where
 * the next frame cannot be told for sure. The trace's thread only. */
#ifndef DSTOP_CAPTURE_SYMBOLS_UNWINDER_H
#define DSTOP_CAPTURE_SYMBOLS_UNWINDER_H

#include "capture/symbols/address_space.h"
#include "capture/symbols/stack_copy.h"

/* Gives return addresses as resolver_stack takes them, and their count. `whole` is set to whether
 * they reach the thread's first frame. */
size_t unwinder_walk(struct address_space *space, const struct stack_copy *copy,
                     uint64_t *addresses, size_t most, bool *whole);
/* Also gives the address of the word of the stack that held each, or 0 where a register did. */
size_t unwinder_walk_slots(struct address_space *space, const struct stack_copy *copy,
                           uint64_t *addresses, uint64_t *slots, size_t most, bool *whole);

#endif
