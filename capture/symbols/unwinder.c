/* libdwfl's unwinder is not used: it falls back on frame pointers, which gives false frames where
 * there are none, and it works out each row of the information anew for every frame. */
#include "capture/symbols/unwinder.h"

#include "capture/symbols/recovery.h"

enum step_result {
    STEP_TAKEN,
    STEP_OUTERMOST,
    STEP_PAST_COPY,
    STEP_UNKNOWN,
};

/* Replaces the registers with the caller's. */
static enum step_result step(const struct frame_rules *rules, const struct stack_copy *copy,
                             struct register_file *registers)
{
    struct register_file caller;
    uint64_t cfa, top = copy->registers.values[REGISTER_STACK];
    if (rules->outermost)
        return STEP_OUTERMOST;
    if (!frame_rules_value(rules->cfa, registers, 0, copy, &cfa) ||
        cfa < registers->values[REGISTER_STACK])
        return STEP_UNKNOWN;
    caller.known = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct register_rule rule = rules->registers[number];
        /* An epilogue has popped what lies below the stack pointer back into its register. */
        if (rule.base == BASE_CFA && rule.stored && cfa + (uint64_t)rule.offset < top)
            rule = (struct register_rule){.base = (uint8_t)number};
        if (frame_rules_value(rule, registers, cfa, copy, &caller.values[number]))
            caller.known |= 1U << number;
    }
    if (!(caller.known >> REGISTER_RETURN & 1))
        return cfa - top > copy->size_bytes ? STEP_PAST_COPY : STEP_UNKNOWN;
    caller.pc = stack_copy_unsigned(caller.values[REGISTER_RETURN]);
    caller.known &= ~(1U << REGISTER_RETURN);
    stack_copy_set(&caller, REGISTER_STACK, cfa);
    *registers = caller;
    return caller.pc ? STEP_TAKEN : STEP_OUTERMOST;
}

/* `caller` is what the step by these rules gave. */
static uint64_t slot_of(const struct frame_rules *rules, const struct stack_copy *copy,
                        const struct register_file *caller)
{
    struct register_rule rule = rules->registers[REGISTER_RETURN];
    uint64_t slot = caller->values[REGISTER_STACK] + (uint64_t)rule.offset, word;
    return rule.base == BASE_CFA && rule.stored && stack_copy_read(copy, slot, &word) ? slot : 0;
}

size_t unwinder_walk_slots(struct address_space *space, const struct stack_copy *copy,
                           uint64_t *addresses, uint64_t *slots, size_t most, bool *whole)
{
    uint64_t slot = 0;
    struct register_file registers = copy->registers;
    enum step_result result = STEP_TAKEN;
    size_t count = 0, sure = 0; /* how many came before a register had to be recovered */
    for (bool interrupted = true; result == STEP_TAKEN && count < most;) {
        uint64_t address = registers.pc - !interrupted;
        struct code_place place;
        bool mapped = address_space_find(space, address, copy->time_ns, &place);
        const struct frame_rules *found =
            mapped && place.file ? object_file_rules(place.file, place.address) : NULL;
        if (slots)
            slots[count] = slot;
        if (mapped || count == 0)
            addresses[count++] = address + 1;
        if (!found) {
            /* On aarch64, glibc 2.31 gives no information for _start. */
            bool first = mapped && place.file && object_file_is_entry(place.file, place.address);
            result = first && !interrupted ? STEP_OUTERMOST : STEP_UNKNOWN;
            break;
        }
        struct frame_rules rules = *found;
        result = step(&rules, copy, &registers);
        if (result == STEP_UNKNOWN && recovery_find(space, copy, address, &rules, &registers)) {
            sure = sure ? sure : count;
            result = step(&rules, copy, &registers);
        }
        slot = slot_of(&rules, copy, &registers);
        interrupted = rules.signal;
    }
    *whole = result == STEP_OUTERMOST;
    /* What follows a recovered register is believed only if it all unwinds. */
    return sure && result == STEP_UNKNOWN ? sure : count;
}

size_t unwinder_walk(struct address_space *space, const struct stack_copy *copy,
                     uint64_t *addresses, size_t most, bool *whole)
{
    return unwinder_walk_slots(space, copy, addresses, NULL, most, whole);
}
