/* How a caller's registers follow from those at one instruction: a row of call frame information,
 * in a form that is quick to apply. */
#ifndef DSTOP_CAPTURE_SYMBOLS_FRAME_RULES_H
#define DSTOP_CAPTURE_SYMBOLS_FRAME_RULES_H

#include <elfutils/libdw.h>

#include "capture/symbols/stack_copy.h"

/* Beside the numbers of registers. */
enum rule_base {
    BASE_CFA = REGISTER_COUNT, /* the canonical frame address: the caller's stack pointer */
    BASE_UNKNOWN,
};

/* The base plus the offset, or else the word that is stored there. */
struct register_rule {
    int32_t offset;
    uint8_t base;
    bool stored;
};

struct frame_rules {
    bool outermost;
    bool signal; /* the caller was interrupted, and so has no return address but a pc */
    struct register_rule cfa, registers[REGISTER_COUNT];
};

/* False where the information, which may be NULL, does not cover the address. */
bool frame_rules_read(Dwarf_CFI *cfi, uint64_t address, struct frame_rules *rules);
/* False where that needs a register that is not known, or a word that was not copied. */
bool frame_rules_value(struct register_rule rule, const struct register_file *registers,
                       uint64_t cfa, const struct stack_copy *copy, uint64_t *value);

#endif
