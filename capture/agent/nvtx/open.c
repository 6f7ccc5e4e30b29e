/* A thread's pushes lie end to end in its own stack of the mailbox. A start takes any free place,
 * whose number goes into its id. dstop can write to the mailbox, so each size is checked before it
 * is used. */
#include "capture/agent/nvtx/open.h"

#define SPAN_ID (UINT64_C(1) << 63)

enum {
    PLACE_BITS = 8,
    NO_PLACE = (1 << PLACE_BITS) - 1,
    STACK_ID_BITS = 48
};

bool open_take_stack(struct thread_state *state)
{
    struct mailbox *mailbox = gate_mailbox();
    for (uint64_t i = 0; i < MAILBOX_STACKS; i++) {
        struct mailbox_stack *stack = &mailbox->ranges[i];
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

void open_write_end(const struct mailbox_range *range, enum wire_type type, uint32_t tid,
                    uint64_t id, size_t room_bytes)
{
    size_t size_bytes = range->size_bytes;
    if (size_bytes <= OPEN_HEAD_BYTES || size_bytes > room_bytes)
        return;
    struct writer *writer = writer_own();
    struct wire_range *record = writer_begin(
        writer, type, offsetof(struct wire_range, texts) + size_bytes - OPEN_HEAD_BYTES);
    if (!record)
        return;
    record->head.id = tid;
    record->value = id;
    record->kind = range->kind;
    memcpy(record->texts, range->texts, size_bytes - OPEN_HEAD_BYTES);
    record->head.time_ns = timing_now_ns();
    writer_end(writer);
}

uint64_t open_start(uint64_t serial, const struct range_texts *texts, uint32_t epoch)
{
    struct mailbox *mailbox = gate_mailbox();
    const struct thread_state *state = threads_own();
    bool fits = state && open_size(texts) <= sizeof mailbox->spans->range;
    for (uint64_t place = 0; fits && place < MAILBOX_SPANS; place++) {
        struct mailbox_span *span = &mailbox->spans[place];
        if (span->taken || atomic_exchange(&span->taken, 1))
            continue;
        uint64_t id = SPAN_ID | serial << PLACE_BITS | place;
        open_fill((struct mailbox_range *)span->range, id, (uint32_t)state->tid, texts, epoch);
        return id;
    }
    mailbox->unkept++;
    return SPAN_ID | serial << PLACE_BITS | NO_PLACE;
}

bool open_end(uint64_t id, uint32_t epoch)
{
    struct mailbox *mailbox = gate_mailbox();
    uint64_t place = id & NO_PLACE;
    if (id & SPAN_ID && place == NO_PLACE && mailbox->unkept > 0)
        mailbox->unkept--;
    if (!(id & SPAN_ID) || place >= MAILBOX_SPANS)
        return false;
    struct mailbox_span *span = &mailbox->spans[place];
    struct mailbox_range *range = (struct mailbox_range *)span->range;
    if (range->id != id)
        return false;
    bool earlier = epoch && range->epoch != epoch;
    atomic_store_explicit(&range->id, 0, memory_order_relaxed);
    if (earlier)
        open_write_end(range, WIRE_EARLIER_START, range->stack, id, sizeof span->range);
    atomic_store_explicit(&span->taken, 0, memory_order_release);
    return earlier;
}

void open_end_thread(struct thread_state *state)
{
    struct mailbox *mailbox = gate_mailbox();
    if (!mailbox)
        return;
    mailbox->unkept -= state->unkept;
    if (state->stack) {
        state->stack->used = 0;
        state->stack->tid = 0;
    }
}
