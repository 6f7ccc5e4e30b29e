/* A call can take less time than a read, and a frame that has ended stays in memory as it was. So
 * a chain of sound frames is not yet a stack. It is believed if it is the one that the thread had
 * before, or if it shows no sign of having ended and a later read has each of its calls too. */
#include "capture/python/python_stack.h"

#include <string.h>

enum {
    MOST_READS = 12,
    READS_FOR_ONE = 4, /* giving up at once would favour the stacks that last longest */
    FRAME_HEADER_BYTES = 112,
    MOST_LINKS = 4 * PYTHON_MOST_FRAMES
};

static uint64_t field(const unsigned char *header, size_t offset)
{
    uint64_t word;
    memcpy(&word, header + offset, sizeof word);
    return word;
}

static bool add_frame(struct python_view view, struct python_codes *codes,
                      const unsigned char *header, struct python_stack *stack)
{
    const struct python_layout *layout = &view.runtime->version.layout;
    uint64_t address = field(header, layout->frame_code) & ~(uint64_t)PYTHON_CODE_TAG_BITS;
    int64_t offset_bytes =
        python_layout_offset(layout, address, field(header, layout->frame_instruction));
    struct python_code *code = python_codes_find(codes, view, address);
    if (!code || offset_bytes < -2 || offset_bytes >= code->instruction_bytes)
        return false;
    if (layout->frame_owner && header[layout->frame_owner] != PYTHON_OWNER_GENERATOR &&
        offset_bytes < code->begins_at_bytes)
        return true;
    return ARRAY_PUSH(stack->frames,
                      (struct python_frame){code, code->serial, (int32_t)offset_bytes,
                                            python_codes_line(code, layout->minor, offset_bytes)});
}

/* False where a link or a frame is not sound. */
static bool walk(struct python_view view, struct python_codes *codes, uint64_t thread_state,
                 struct python_stack *stack)
{
    const struct python_layout *layout = &view.runtime->version.layout;
    size_t header_bytes =
        (layout->frame_owner ? layout->frame_owner : layout->frame_instruction) + 8U;
    unsigned char header[FRAME_HEADER_BYTES];
    uint64_t frame = 0, passed = 0;
    bool is_entry = true;
    stack->frames.count = 0;
    stack->cut = false;
    if (!python_memory_read(view.memory, thread_state + layout->thread_frame, &frame, 8) ||
        (frame && layout->has_cframe &&
         !python_memory_read(view.memory, frame + layout->cframe_frame, &frame, 8)))
        return false;
    for (size_t links = 1; frame; links++) {
        if (frame == passed || frame % 8 || links > MOST_LINKS ||
            !python_memory_read(view.memory, frame, header, header_bytes))
            return false;
        passed = links & (links - 1) ? passed : frame; /* which finds a circle */
        is_entry = layout->frame_owner && header[layout->frame_owner] >= PYTHON_OWNER_ENTRY;
        if (!is_entry && stack->frames.count == PYTHON_MOST_FRAMES)
            return stack->cut = true;
        if (!is_entry && !add_frame(view, codes, header, stack))
            return false;
        frame = field(header, layout->frame_previous);
    }
    return is_entry || layout->minor < 12;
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

static bool is_same(const struct python_stack *a, const struct python_stack *b)
{
    return a->frames.count == b->frames.count && python_stack_shared(a, b) == a->frames.count &&
           (a->frames.count == 0 ||
            a->frames.items[0].offset_bytes == b->frames.items[0].offset_bytes);
}

/* A function that has returned stands at its return, and a generator that has yielded has no
 * caller. A thread can really rest in either state, but then every read shows it. */
static bool may_have_ended(struct python_view view, const struct python_stack *stack)
{
    if (stack->frames.count == 0)
        return false;
    const struct python_frame *innermost = &stack->frames.items[0];
    const uint8_t *returns = view.runtime->version.return_opcodes;
    uint8_t opcode = 0;
    if (innermost->offset_bytes >= 0)
        python_memory_read(view.memory,
                           innermost->code->instructions + (uint64_t)innermost->offset_bytes,
                           &opcode, 1);
    return opcode == returns[0] || opcode == returns[1] ||
           (!stack->cut && from_outermost(stack, 0)->code->is_generator);
}

static bool has_call(const struct python_stack *stack, const struct python_frame *caller,
                     const struct python_frame *called)
{
    for (size_t i = 1; i < stack->frames.count; i++)
        if (same_place(&stack->frames.items[i], caller) &&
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

bool python_stack_read(struct python_view view, struct python_codes *codes, uint64_t thread_state,
                       const struct python_stack *known, struct python_stack *stack,
                       struct python_stack *spare)
{
    python_memory_mark(view.memory);
    bool at_rest = walk(view, codes, thread_state, stack);
    if (at_rest && is_same(stack, known))
        return true;
    unsigned chances = at_rest && !may_have_ended(view, stack) ? READS_FOR_ONE : 0;
    for (unsigned reads = 1; reads < MOST_READS; reads++) {
        python_memory_again(view.memory);
        python_codes_doubt(codes);
        bool sound = walk(view, codes, thread_state, spare);
        bool live = sound && !may_have_ended(view, spare);
        if (live && chances > 0 && confirms(spare, stack))
            return true;
        at_rest = at_rest && sound && is_same(stack, spare);
        chances -= chances > 0;
        if (live && chances == 0) {
            struct python_stack newer = *spare;
            *spare = *stack;
            *stack = newer;
            chances = READS_FOR_ONE;
        }
    }
    return at_rest;
}
