/* What is missing differs. On x86-64 it is the frame pointer, by which unoptimised code finds its
 * frame and which the C library does not save. On aarch64 it is the link register, in which a leaf
 * such as the wait for a mutex keeps its return address. */
#include "capture/symbols/recovery.h"

#include "model/base/array.h"
#include "model/base/span.h"

enum {
    MOST_FUNCTION_BYTES = 64 << 10
};

struct function_code {
    uint64_t from; /* in the process */
    size_t size_bytes;
    const uint8_t *bytes;
    struct code_place place; /* of `from` */
};

static bool read_code(struct address_space *space, uint64_t address, void *to, size_t size_bytes)
{
    struct code_place place;
    const uint8_t *bytes = address_space_find(space, address, TIME_MAX, &place) && place.file
                               ? object_file_bytes(place.file, place.address, size_bytes)
                               : NULL;
    if (bytes)
        memcpy(to, bytes, size_bytes);
    return bytes != NULL;
}

static bool find_function(struct address_space *space, uint64_t address, struct function_code *code)
{
    uint64_t from, to;
    if (!address_space_find(space, address, TIME_MAX, &code->place) || !code->place.file ||
        !object_file_extent(code->place.file, code->place.address, &from, &to) ||
        to - from > MOST_FUNCTION_BYTES)
        return false;
    code->from = address - (code->place.address - from);
    code->place.address = from;
    code->size_bytes = to - from;
    code->bytes = object_file_bytes(code->place.file, from, code->size_bytes);
    return code->bytes != NULL;
}

#ifdef __aarch64__

enum {
    MOST_FRAME_WORDS = 64
};

#define BTI_C 0xd503245fU

static uint64_t sign_extended(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

/* Where a `bl` at this address leads, past any entry of the PLT; 0 for another instruction. */
static uint64_t callee_of(struct address_space *space, uint64_t address, uint32_t instruction)
{
    uint32_t entry[3];
    uint64_t target = address + sign_extended(instruction, 26) * 4;
    if (instruction >> 26 != 0x25 || !read_code(space, target, entry, sizeof entry))
        return 0;
    size_t at = entry[0] == BTI_C;
    uint32_t adrp = entry[at], ldr = entry[at + 1];
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return target;
    uint64_t pages = sign_extended((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    uint64_t slot = (((target + 4 * at) >> 12) + pages) * 4096 + (uint64_t)(ldr >> 10 & 0xfff) * 8;
    return address_space_peek(space, slot, &target) ? stack_copy_unsigned(target) : 0;
}

/* The return address of the function's call of the leaf, if it then keeps its own return address
 * this far up its frame; or 0. Of several calls any will do, unless their lines are known. */
static uint64_t find_call(struct address_space *space, uint64_t function, uint64_t leaf,
                          int64_t slot_offset)
{
    struct function_code code;
    uint64_t found = 0;
    if (!find_function(space, function, &code) || code.from != function)
        return 0;
    for (size_t at = 0; at + 4 <= code.size_bytes; at += 4) {
        uint32_t instruction;
        memcpy(&instruction, code.bytes + at, sizeof instruction);
        if (callee_of(space, function + at, instruction) != leaf)
            continue;
        const struct frame_rules *rules =
            object_file_rules(code.place.file, code.place.address + at);
        if (!rules || rules->cfa.base != REGISTER_STACK || rules->cfa.stored ||
            rules->registers[REGISTER_RETURN].base != BASE_CFA ||
            (int64_t)rules->cfa.offset + rules->registers[REGISTER_RETURN].offset != slot_offset ||
            (found && object_file_detail(code.place.file) == OBJECT_LINES))
            return 0;
        found = function + at + 4;
    }
    return found;
}

/* The leaf's caller has saved its own return address, and the call before that names it. */
bool recovery_find(struct address_space *space, const struct stack_copy *copy, uint64_t address,
                   const struct frame_rules *rules, struct register_file *registers)
{
    struct function_code leaf;
    uint64_t cfa, word;
    if (rules->registers[REGISTER_RETURN].base != REGISTER_RETURN ||
        registers->pc != copy->registers.pc ||
        !frame_rules_value(rules->cfa, registers, 0, copy, &cfa) ||
        !find_function(space, address, &leaf))
        return false;
    for (uint64_t i = 0; i < MOST_FRAME_WORDS && stack_copy_read(copy, cfa + 8 * i, &word); i++) {
        uint32_t instruction;
        uint64_t call = stack_copy_unsigned(word) - 4;
        if (call % 4 != 0 || !read_code(space, call, &instruction, sizeof instruction))
            continue;
        uint64_t back =
            find_call(space, callee_of(space, call, instruction), leaf.from, (int64_t)(8 * i));
        if (back)
            stack_copy_set(registers, REGISTER_RETURN, back);
        /* A return address further up belongs to a frame further out. */
        return back != 0;
    }
    return false;
}

#else

enum {
    MOST_PROLOGUE_BYTES = 64
};

static uint64_t relative(const uint8_t *bytes)
{
    int32_t offset;
    memcpy(&offset, bytes, sizeof offset);
    return (uint64_t)offset;
}

/* Whether the bytes anywhere read as taking a register from rsp, or aligning it, or setting it from
 * any register but rbp: the marks of alloca and its kin. */
static bool has_varying_frame(const struct function_code *code)
{
    for (const uint8_t *at = code->bytes; at + 3 <= code->bytes + code->size_bytes; at++)
        if (((at[0] & 0xfb) == 0x48 && (at[1] == 0x29 || at[1] == 0x89) && (at[2] & 0xc7) == 0xc4 &&
             memcmp(at, "\x48\x89\xec", 3) != 0) ||
            (at[0] == 0x48 && (at[1] & 0xfd) == 0x81 && at[2] == 0xe4))
            return true;
    return false;
}

/* What the prologue takes from rsp after `mov %rsp, %rbp`, beside its pushes; -1 with no such. */
static int64_t locals_bytes(const struct function_code *code)
{
    const uint8_t *end = code->bytes + code->size_bytes;
    const uint8_t *at = memmem(code->bytes, code->size_bytes, "\x48\x89\xe5", 3);
    if (!at)
        return -1;
    for (int i = 0; i < MOST_PROLOGUE_BYTES && at + 7 <= end; i++, at++) {
        if (memcmp(at, "\x48\x83\xec", 3) == 0)
            return (int8_t)at[3];
        if (memcmp(at, "\x48\x81\xec", 3) == 0)
            return (int64_t)relative(at + 3);
        if (memcmp(at, "\x48\x83\xc4\x80", 4) == 0)
            return 128;
    }
    return 0;
}

/* Whether the address is the function's, or that of its entry in a PLT. */
static bool leads_to(struct address_space *space, uint64_t address, uint64_t function)
{
    uint8_t entry[11];
    if (address == function || !read_code(space, address, entry, sizeof entry))
        return address == function;
    size_t at = memcmp(entry, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += entry[at] == 0xf2;
    return memcmp(entry + at, "\xff\x25", 2) == 0 &&
           address_space_peek(space, address + at + 6 + relative(entry + at + 2), &address) &&
           address == function;
}

/* The length of a call through a register or memory, by the two bytes after its opcode. */
static size_t indirect_call_bytes(uint8_t modrm, uint8_t sib)
{
    static const size_t displacement_bytes[] = {0, 1, 4, 0};
    unsigned mode = modrm >> 6, base = modrm & 7;
    bool has_sib = mode != 3 && base == 4;
    if ((modrm >> 3 & 7) != 2)
        return 0;
    bool absolute = mode == 0 && (has_sib ? sib & 7U : base) == 5;
    return (has_sib ? 3 : 2) + (absolute ? 4 : displacement_bytes[mode]);
}

static bool follows_call(struct address_space *space, uint64_t back, uint64_t function)
{
    uint8_t before[8];
    const uint8_t *end = before + 7;
    if (!read_code(space, back - 7, before, sizeof before))
        return false;
    if (end[-5] == 0xe8)
        return leads_to(space, back + relative(end - 4), function);
    for (const uint8_t *at = before; at + 2 <= end; at++)
        if (at[0] == 0xff && at + indirect_call_bytes(at[1], at[2]) == end)
            return true;
    return false;
}

/* A frame of fixed size lies at a known distance from the stack pointer. */
bool recovery_find(struct address_space *space, const struct stack_copy *copy, uint64_t address,
                   const struct frame_rules *rules, struct register_file *registers)
{
    struct function_code code;
    if (rules->cfa.base != REGISTER_FRAME || rules->cfa.stored || rules->cfa.offset != 16 ||
        registers->known >> REGISTER_FRAME & 1 || !find_function(space, address, &code) ||
        has_varying_frame(&code))
        return false;
    int64_t locals = locals_bytes(&code), pushed = 16;
    for (size_t i = 0; i < COUNT_OF(rules->registers); i++)
        if (rules->registers[i].base == BASE_CFA && -(int64_t)rules->registers[i].offset > pushed)
            pushed = -(int64_t)rules->registers[i].offset;
    /* Clang pushes a spare register to align the stack. */
    uint64_t frame =
        (registers->values[REGISTER_STACK] + (uint64_t)(locals + pushed - 16) + 15) / 16 * 16;
    uint64_t back;
    if (locals < 0 || !stack_copy_read(copy, frame + 8, &back) ||
        !follows_call(space, back, code.from))
        return false;
    stack_copy_set(registers, REGISTER_FRAME, frame);
    return true;
}

#endif
