/* A thread's pushes lie end to end in its own stack of the door. A start takes any free place,
 * whose number goes into its id. dstop can write to the door, so each size is checked before it is
 * used. */
#include "capture/agent/nvtx/open.h"

#define HEAD_BYTES offsetof(struct door_range, texts)
#define SPAN_ID (UINT64_C(1) << 63)

enum {
    PLACE_BITS = 8,
    NO_PLACE = (1 << PLACE_BITS) - 1,
    STACK_ID_BITS = 48
};

static struct door *own_door(void)
{
    return atomic_load_explicit(&gate.door, memory_order_relaxed);
}

static size_t size_of(const struct range_texts *texts)
{
    return (HEAD_BYTES + texts->size_bytes + 7) & ~(size_t)7;
}

static inline void fill(struct door_range *range, uint64_t id, uint32_t stack,
                        const struct range_texts *texts, uint32_t epoch)
{
    atomic_store_explicit(&range->id, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    range->epoch = epoch;
    range->stack = stack;
    range->size_bytes = (uint16_t)size_of(texts);
    range->kind = (uint8_t)texts->name->kind;
    ranges_copy(range->texts, texts);
    atomic_store_explicit(&range->id, id, memory_order_release);
}

static bool take_stack(struct thread_state *state)
{
    struct door *door = own_door();
    for (uint64_t i = 0; i < DOOR_STACKS; i++) {
        struct door_stack *stack = &door->stacks[i];
        int32_t nobody = 0;
        if (!stack->tid && atomic_compare_exchange_strong(&stack->tid, &nobody, state->tid)) {
            stack->last_id |= i << STACK_ID_BITS;
            state->stack = stack;
            state->top = 0;
            return true;
        }
    }
    return false;
}

void open_push(struct thread_state *state, uint32_t domain, const struct range_texts *texts,
               uint32_t epoch)
{
    struct door_stack *stack =
        state->unkept || !(state->stack || take_stack(state)) ? NULL : state->stack;
    size_t used = stack ? atomic_load_explicit(&stack->used, memory_order_relaxed) & ~7U : 0;
    if (!stack || used + size_of(texts) > DOOR_STACK_BYTES) {
        state->unkept++;
        own_door()->unkept++;
        return;
    }
    struct door_range *range = (struct door_range *)(stack->ranges + used);
    range->outer = (uint16_t)state->top;
    state->top = (uint32_t)used;
    fill(range, ++stack->last_id, domain, texts, epoch);
    atomic_store_explicit(&stack->used, (uint32_t)(used + size_of(texts)), memory_order_release);
}

static void write_end(const struct door_range *range, enum wire_type type, uint32_t tid,
                      uint64_t id, size_t room_bytes)
{
    size_t size_bytes = range->size_bytes;
    if (size_bytes <= HEAD_BYTES || size_bytes > room_bytes)
        return;
    struct writer *writer = writer_own();
    struct wire_range *record =
        writer_begin(writer, type, offsetof(struct wire_range, texts) + size_bytes - HEAD_BYTES);
    if (!record)
        return;
    record->head.id = tid;
    record->value = id;
    record->kind = range->kind;
    memcpy(record->texts, range->texts, size_bytes - HEAD_BYTES);
    record->head.time_ns = timing_now_ns();
    writer_end(writer);
}

static struct door_range *range_at(struct door_stack *stack, uint32_t offset)
{
    return (struct door_range *)(stack->ranges + offset);
}

static uint32_t outer_of(struct door_stack *stack, uint32_t offset)
{
    uint32_t outer = range_at(stack, offset)->outer & ~7U;
    return outer < offset ? outer : 0;
}

static uint64_t id_at(struct door_stack *stack, uint32_t offset)
{
    return atomic_load_explicit(&range_at(stack, offset)->id, memory_order_relaxed);
}

/* Each domain has its own order, so a range can end below the top. Its room is then freed later. */
bool open_pop(struct thread_state *state, uint32_t domain, uint32_t epoch)
{
    struct door_stack *stack = state->stack;
    if (state->unkept) {
        state->unkept--;
        own_door()->unkept--;
        return false;
    }
    if (!stack || atomic_load_explicit(&stack->used, memory_order_relaxed) == 0)
        return false;
    uint32_t at = state->top;
    for (; !id_at(stack, at) || range_at(stack, at)->stack != domain; at = outer_of(stack, at))
        if (at == 0)
            return false;
    struct door_range *range = range_at(stack, at);
    uint64_t id = id_at(stack, at);
    bool earlier = epoch && range->epoch != epoch;
    atomic_store_explicit(&range->id, 0, memory_order_relaxed);
    if (earlier)
        write_end(range, WIRE_EARLIER_PUSH, (uint32_t)state->tid, id, DOOR_STACK_BYTES - at);
    for (at = state->top; !id_at(stack, at); at = state->top) {
        atomic_store_explicit(&stack->used, at, memory_order_release);
        if (at == 0)
            break;
        state->top = outer_of(stack, at);
    }
    return earlier;
}

uint64_t open_start(uint64_t serial, const struct range_texts *texts, uint32_t epoch)
{
    struct door *door = own_door();
    const struct thread_state *state = threads_own();
    bool fits = state && size_of(texts) <= sizeof door->spans->range;
    for (uint64_t place = 0; fits && place < DOOR_SPANS; place++) {
        struct door_span *span = &door->spans[place];
        if (span->taken || atomic_exchange(&span->taken, 1))
            continue;
        uint64_t id = SPAN_ID | serial << PLACE_BITS | place;
        fill((struct door_range *)span->range, id, (uint32_t)state->tid, texts, epoch);
        return id;
    }
    door->unkept++;
    return SPAN_ID | serial << PLACE_BITS | NO_PLACE;
}

bool open_end(uint64_t id, uint32_t epoch)
{
    struct door *door = own_door();
    uint64_t place = id & NO_PLACE;
    if (id & SPAN_ID && place == NO_PLACE && door->unkept > 0)
        door->unkept--;
    if (!(id & SPAN_ID) || place >= DOOR_SPANS)
        return false;
    struct door_span *span = &door->spans[place];
    struct door_range *range = (struct door_range *)span->range;
    if (range->id != id)
        return false;
    bool earlier = epoch && range->epoch != epoch;
    atomic_store_explicit(&range->id, 0, memory_order_relaxed);
    if (earlier)
        write_end(range, WIRE_EARLIER_START, range->stack, id, sizeof span->range);
    atomic_store_explicit(&span->taken, 0, memory_order_release);
    return earlier;
}

void open_end_thread(struct thread_state *state)
{
    struct door *door = own_door();
    if (!door)
        return;
    door->unkept -= state->unkept;
    if (state->stack) {
        state->stack->used = 0;
        state->stack->tid = 0;
    }
}
