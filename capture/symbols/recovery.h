/* Of a blocked thread, /proc gives only the pc and the stack pointer. Where unwinding needs another
 * register, this works it out from the machine code, and checks it against the call on the stack.
 */
#ifndef DSTOP_CAPTURE_SYMBOLS_RECOVERY_H
#define DSTOP_CAPTURE_SYMBOLS_RECOVERY_H

#include "capture/symbols/address_space.h"

/* `address` is within the instruction that the frame is at, and `rules` are that one's. Adds the
 * missing register to `registers`. False where it cannot be told. */
bool recovery_find(struct address_space *space, const struct stack_copy *copy, uint64_t address,
                   const struct frame_rules *rules, struct register_file *registers);

#endif
