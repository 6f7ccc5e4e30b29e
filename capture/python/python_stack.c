/* A call can take less time than a read, and a frame that has ended stays in memory as it was. So
 * a chain of sound frames is not yet a stack. It is believed if it is the one that the thread had
 * before, or if it shows no sign of having ended and later reads have each of its calls too. */
#include "capture/python/python_stack.h"

#include <string.h>

enum {
    MOST_READS = 24,
    CONFIRMATIONS = 3,
    CONFIRMATIONS_AT_REST = 2, /* where not even the instruction has moved */
    READS_FOR_ONE = 8,         /* giving up at once would favour the stacks that last longest */
    FRAME_HEADER_BYTES = 128,
    MOST_LINKS = 4 * PYTHON_MOST_FRAMES
};

enum chain_state {
    CHAIN_BROKEN,
    /* A frame has returned or yielded. A thread can rest there, but then every read shows it. */
    CHAIN_ENDED,
    CHAIN_LIVE
};

struct raw_frame {
    uint64_t code, instruction;
    bool is_generator;
};

struct raw_chain {
    struct raw_frame frames[PYTHON_MOST_FRAMES];
    size_t count;
    bool cut;
};

static uint64_t field(const unsigned char *header, size_t offset)
{
    uint64_t word;
    memcpy(&word, header + offset, sizeof word);
    return word;
}

/* A caller stands still for as long as its call lasts. */
static bool has_moved(struct python_view view, uint64_t frame, const unsigned char *header)
{
    const struct python_layout *layout = &view.runtime->version.layout;
    return python_memory_changed(view.memory, frame + layout->frame_instruction,
                                 field(header, layout->frame_instruction));
}

/* Only what this reads is fetched again, so the frames are as close in time as can be. */
static enum chain_state follow(struct python_view view, uint64_t thread_state,
                               struct raw_chain *chain)
{
    const struct python_version *version = &view.runtime->version;
    const struct python_layout *layout = &version->layout;
    size_t header_bytes = (layout->frame_owner ? layout->frame_owner : version->frame_state) + 1U;
    unsigned char header[FRAME_HEADER_BYTES], owner = PYTHON_OWNER_ENTRY;
    uint64_t frame = 0, passed = 0;
    bool ended = false;
    if (!python_memory_read(view.memory, thread_state + layout->thread_frame, &frame, 8) ||
        (frame && layout->has_cframe &&
         !python_memory_read(view.memory, frame + layout->cframe_frame, &frame, 8)))
        return CHAIN_BROKEN;
    chain->count = 0;
    for (size_t links = 1; frame; links++, frame = field(header, layout->frame_previous)) {
        if (frame == passed || frame % 8 || links > MOST_LINKS ||
            !python_memory_read(view.memory, frame, header, header_bytes))
            return CHAIN_BROKEN;
        passed = links & (links - 1) ? passed : frame; /* which finds a circle */
        owner = layout->frame_owner ? header[layout->frame_owner] : 0;
        ended |= version->frame_state && header[version->frame_state] != version->executing_state;
        if (owner >= PYTHON_OWNER_ENTRY)
            continue;
        if (chain->count == PYTHON_MOST_FRAMES)
            break;
        if (chain->count > 0 && has_moved(view, frame, header))
            return CHAIN_BROKEN;
        chain->frames[chain->count++] = (struct raw_frame){
            field(header, layout->frame_code) & ~(uint64_t)PYTHON_CODE_TAG_BITS,
            field(header, layout->frame_instruction), owner == PYTHON_OWNER_GENERATOR};
    }
    chain->cut = frame;
    if (!chain->cut && layout->minor >= 12 && owner < PYTHON_OWNER_ENTRY)
        return CHAIN_BROKEN;
    return ended || (!chain->cut && owner == PYTHON_OWNER_GENERATOR) ? CHAIN_ENDED : CHAIN_LIVE;
}

static bool stands_at_return(struct python_view view, const struct raw_frame *frame)
{
    const uint8_t *returns = view.runtime->version.return_opcodes;
    uint8_t opcode;
    return returns[0] && python_memory_read(view.memory, frame->instruction, &opcode, 1) &&
           (opcode == returns[0] || opcode == returns[1]);
}

static enum chain_state walk(struct python_view view, struct python_codes *codes,
                             uint64_t thread_state, struct python_stack *stack)
{
    const struct python_layout *layout = &view.runtime->version.layout;
    struct raw_chain chain;
    enum chain_state state = follow(view, thread_state, &chain);
    python_memory_end_mark(view.memory);
    if (state == CHAIN_BROKEN || !ARRAY_RESERVE(stack->frames, chain.count))
        return CHAIN_BROKEN;
    stack->frames.count = 0;
    stack->cut = chain.cut;
    for (size_t i = 0; i < chain.count; i++) {
        const struct raw_frame *raw = &chain.frames[i];
        int64_t offset_bytes = python_layout_offset(layout, raw->code, raw->instruction);
        struct python_code *code = python_codes_find(codes, view, raw->code);
        if (!code || offset_bytes < -2 || offset_bytes >= code->instruction_bytes)
            return CHAIN_BROKEN;
        if (layout->code_first_traceable && !raw->is_generator &&
            offset_bytes < code->begins_at_bytes)
            continue;
        if (stack->frames.count == 0 && stands_at_return(view, raw))
            state = CHAIN_ENDED;
        stack->frames.items[stack->frames.count++] =
            (struct python_frame){code, code->serial, (int32_t)offset_bytes,
                                  python_codes_line(code, layout->minor, offset_bytes)};
    }
    return state;
}

static const struct python_frame *from_outermost(const struct python_stack *stack, size_t depth)
{
    return &stack->frames.items[stack->frames.count - 1 - depth];
}

static bool same_place(const struct python_frame *a, const struct python_frame *b)
{
    return a->serial == b->serial && a->line == b->line;
}

size_t python_stack_shared(const struct python_stack *a, const struct python_stack *b)
{
    size_t depth = 0;
    while (a->cut == b->cut && depth < a->frames.count && depth < b->frames.count &&
           same_place(from_outermost(a, depth), from_outermost(b, depth)))
        depth++;
    return depth;
}

bool python_stack_is_same(const struct python_stack *a, const struct python_stack *b)
{
    return a->frames.count == b->frames.count && python_stack_shared(a, b) == a->frames.count &&
           (a->frames.count == 0 ||
            a->frames.items[0].offset_bytes == b->frames.items[0].offset_bytes);
}

static bool has_call(const struct python_stack *stack, const struct python_frame *caller,
                     const struct python_frame *called)
{
    for (size_t i = 1; i < stack->frames.count; i++)
        if (stack->frames.items[i].serial == caller->serial &&
            stack->frames.items[i].offset_bytes == caller->offset_bytes &&
            stack->frames.items[i - 1].serial == called->serial)
            return true;
    return false;
}

/* Call by call, since a recursion is seldom seen twice at one depth. */
static bool confirms(const struct python_stack *later, const struct python_stack *stack)
{
    if (stack->frames.count == 0 || later->frames.count == 0)
        return stack->frames.count == later->frames.count;
    if (stack->cut != later->cut ||
        (!stack->cut && from_outermost(stack, 0)->serial != from_outermost(later, 0)->serial))
        return false;
    size_t shared = python_stack_shared(stack, later);
    for (size_t depth = shared > 0 ? shared : 1; depth < stack->frames.count; depth++)
        if (!has_call(later, from_outermost(stack, depth - 1), from_outermost(stack, depth)))
            return false;
    return true;
}

/* Whether, where they part, one place calls another function or another place calls the same. A
 * tear looks like that beside the truth, and the truth is seen more often. */
static bool contradicts(const struct python_stack *later, const struct python_stack *stack)
{
    size_t shared = python_stack_shared(stack, later);
    size_t depth =
        stack->frames.count < later->frames.count ? stack->frames.count : later->frames.count;
    if (shared >= depth)
        return false;
    if (from_outermost(stack, shared)->serial != from_outermost(later, shared)->serial)
        return true;
    return shared + 1 < depth &&
           from_outermost(stack, shared + 1)->serial == from_outermost(later, shared + 1)->serial;
}

/* Reads on until some stack is believed. `state` is that of the first read, which is in `stack`. */
static bool settle(struct python_view view, struct python_codes *codes, uint64_t thread_state,
                   enum chain_state state, struct python_stack *stack, struct python_stack *spare)
{
    bool at_rest = state != CHAIN_BROKEN;
    int chances = state == CHAIN_LIVE ? READS_FOR_ONE : 0, confirmed = 0;
    for (unsigned reads = 1; reads < MOST_READS; reads++) {
        python_memory_twice(view.memory);
        state = walk(view, codes, thread_state, spare);
        at_rest = at_rest && state != CHAIN_BROKEN && python_stack_is_same(stack, spare);
        if (python_memory_is_mixed(view.memory) && chances > 0)
            continue;
        if (chances > 0 && state == CHAIN_LIVE && confirms(spare, stack)) {
            if (++confirmed == CONFIRMATIONS || (at_rest && confirmed == CONFIRMATIONS_AT_REST))
                return true;
            continue;
        }
        chances -= chances > 0;
        if (chances > 0 && state == CHAIN_LIVE && contradicts(spare, stack) && --confirmed < 0)
            chances = 0;
        if (state == CHAIN_LIVE && chances == 0) {
            struct python_stack newer = *spare;
            *spare = *stack;
            *stack = newer;
            chances = READS_FOR_ONE;
            confirmed = 0;
        }
    }
    return at_rest;
}

/* Code was read before the frames that run it. If it is the same after them, it was theirs. */
static bool has_same_codes(struct python_view view, struct python_codes *codes,
                           const struct python_stack *stack, size_t count)
{
    python_memory_mark(view.memory);
    for (unsigned fetched = 0; fetched < 2; fetched++) {
        if (fetched)
            python_memory_again(view.memory);
        for (size_t i = 0; i < count; i++) {
            const struct python_frame *frame = &stack->frames.items[i];
            if (!python_codes_recheck(codes, view, frame->code, fetched) ||
                frame->code->serial != frame->serial)
                return false;
        }
    }
    return true;
}

bool python_stack_read(struct python_view view, struct python_codes *codes, uint64_t thread_state,
                       const struct python_stack *known, struct python_stack *stack,
                       struct python_stack *spare)
{
    python_memory_mark(view.memory);
    enum chain_state state = walk(view, codes, thread_state, stack);
    if (state != CHAIN_BROKEN && python_stack_is_same(stack, known))
        return true;
    return settle(view, codes, thread_state, state, stack, spare) &&
           has_same_codes(view, codes, stack,
                          stack->frames.count - python_stack_shared(stack, known));
}
