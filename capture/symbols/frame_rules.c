/* libdw runs the information's program, and gives DWARF expressions. Those that compilers and
 * linkers write all come down to a base and an offset; any other is unknown. */
#include "capture/symbols/frame_rules.h"

#include <dwarf.h>
#include <stdlib.h>

/* Bits of the registers that a function leaves as they were, unless it says otherwise. libdw's own
 * list lacks rbx. */
#ifdef __aarch64__
#define KEPT_REGISTERS 0x7ff80000U /* x19 to x30 */
#else
#define KEPT_REGISTERS 0xf048U /* rbx, rbp, and r12 to r15 */
#endif

static const struct register_rule unknown = {.base = BASE_UNKNOWN};

static struct register_rule from_register(uint64_t number, uint64_t offset)
{
    return number < REGISTER_COUNT && (int64_t)offset == (int32_t)offset
               ? (struct register_rule){(int32_t)offset, (uint8_t)number, false}
               : unknown;
}

/* The linker's one expression for all entries of x86-64's PLT, each of which pushes a word. */
static bool is_plt(const Dwarf_Op *ops, size_t count)
{
    return count == 9 && ops[0].atom == DW_OP_breg7 && ops[1].atom == DW_OP_breg16 &&
           ops[2].atom == DW_OP_lit15 && ops[5].atom == DW_OP_ge && ops[6].atom == DW_OP_lit3;
}

/* An expression for a register gives its place, and one for the CFA its value. */
static struct register_rule simplify(const Dwarf_Op *ops, size_t count, bool is_place)
{
    struct register_rule rule = unknown;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        int64_t sum = (int64_t)((uint64_t)rule.offset + op->number);
        if (op->atom == DW_OP_call_frame_cfa)
            rule = (struct register_rule){.base = BASE_CFA};
        else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            rule = from_register((uint64_t)(op->atom - DW_OP_breg0), op->number);
        else if (op->atom == DW_OP_bregx)
            rule = from_register(op->number, op->number2);
        else if (op->atom == DW_OP_regx && count == 1)
            return from_register(op->number, 0);
        else if (op->atom == DW_OP_plus_uconst && !rule.stored && sum == (int32_t)sum)
            rule.offset = (int32_t)sum;
        else if (op->atom == DW_OP_deref && !rule.stored)
            rule.stored = true;
        else if (op->atom == DW_OP_stack_value)
            is_place = false;
        else
            return unknown;
    }
    if (is_place && rule.stored)
        return unknown;
    rule.stored |= is_place;
    return rule;
}

static void read_registers(Dwarf_Frame *frame, struct frame_rules *rules)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        Dwarf_Op room[3], *ops;
        size_t count;
        rules->registers[number] = unknown;
        if (dwarf_frame_register(frame, (int)number, room, &ops, &count) != 0)
            continue;
        if (count > 0)
            rules->registers[number] = simplify(ops, count, true);
        else if (number == REGISTER_RETURN && ops)
            rules->outermost = true;
        else if (KEPT_REGISTERS >> number & 1)
            rules->registers[number] = from_register(number, 0);
    }
}

bool frame_rules_read(Dwarf_CFI *cfi, uint64_t address, struct frame_rules *rules)
{
    Dwarf_Frame *frame;
    Dwarf_Op *ops;
    size_t count;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    *rules = (struct frame_rules){0};
    bool found = dwarf_frame_info(frame, NULL, NULL, &rules->signal) == REGISTER_RETURN &&
                 dwarf_frame_cfa(frame, &ops, &count) == 0;
    if (found && is_plt(ops, count)) {
        bool pushed = address % 16 >= (uint64_t)(ops[4].atom - DW_OP_lit0);
        rules->cfa = from_register(REGISTER_STACK, ops[0].number + (pushed ? 8 : 0));
    } else if (found) {
        rules->cfa = simplify(ops, count, false);
    }
    if (found)
        read_registers(frame, rules);
    free(frame);
    /* Before 0.181, libdw takes aarch64's signing of a return address for SPARC's register window,
     * which would lie in the caller's frame. */
    struct register_rule back = rules->registers[REGISTER_RETURN];
    return found && rules->cfa.base != BASE_CFA && (back.base != BASE_CFA || back.offset < 0);
}

bool frame_rules_value(struct register_rule rule, const struct register_file *registers,
                       uint64_t cfa, const struct stack_copy *copy, uint64_t *value)
{
    if (rule.base == BASE_UNKNOWN ||
        (rule.base != BASE_CFA && !(registers->known >> rule.base & 1)))
        return false;
    *value = (rule.base == BASE_CFA ? cfa : registers->values[rule.base]) + (uint64_t)rule.offset;
    return !rule.stored || stack_copy_read(copy, *value, value);
}
