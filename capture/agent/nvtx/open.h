/* Keeps the ranges that are open in the mailbox, in and out of windows, so that a window can show
 * one that began before it. For a process that has a mailbox. Any thread; it never waits.
 *
 * `epoch` is the open window's if that records the call, and otherwise 0. */
#ifndef DSTOP_CAPTURE_AGENT_NVTX_OPEN_H
#define DSTOP_CAPTURE_AGENT_NVTX_OPEN_H

#include "capture/agent/core/ranges.h"

#define OPEN_HEAD_BYTES offsetof(struct mailbox_range, texts)

/* Returns the range's id. `serial` is unique. */
uint64_t open_start(uint64_t serial, const struct range_texts *texts, uint32_t epoch);
/* This and open_pop return true if the range began before the window, and then write its end. */
bool open_end(uint64_t id, uint32_t epoch);
void open_end_thread(struct thread_state *state);

/* These two are the rare paths of open_push and open_pop. */
bool open_take_stack(struct thread_state *state);
void open_write_end(const struct mailbox_range *range, enum wire_type type, uint32_t tid,
                    uint64_t id, size_t room_bytes);

static inline size_t open_size(const struct range_texts *texts)
{
    return (OPEN_HEAD_BYTES + texts->size_bytes + 7) & ~(size_t)7;
}

static inline void open_fill(struct mailbox_range *range, uint64_t id, uint32_t stack,
                             const struct range_texts *texts, uint32_t epoch)
{
    atomic_store_explicit(&range->id, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    range->epoch = epoch;
    range->stack = stack;
    range->size_bytes = (uint16_t)open_size(texts);
    range->kind = (uint8_t)texts->name->kind;
    ranges_copy(range->texts, texts);
    atomic_store_explicit(&range->id, id, memory_order_release);
}

static inline __attribute__((always_inline)) void open_push(struct thread_state *state,
                                                            uint32_t domain,
                                                            const struct range_texts *texts,
                                                            uint32_t epoch)
{
    struct mailbox_stack *stack =
        state->unkept || !(state->stack || open_take_stack(state)) ? NULL : state->stack;
    size_t used = stack ? atomic_load_explicit(&stack->used, memory_order_relaxed) & ~7U : 0;
    if (!stack || used + open_size(texts) > MAILBOX_STACK_BYTES) {
        state->unkept++;
        gate_mailbox()->unkept++;
        return;
    }
    struct mailbox_range *range = (struct mailbox_range *)(stack->ranges + used);
    range->outer = (uint16_t)state->top;
    state->top = (uint32_t)used;
    open_fill(range, ++stack->last_id, domain, texts, epoch);
    atomic_store_explicit(&stack->used, (uint32_t)(used + open_size(texts)), memory_order_release);
}

static inline struct mailbox_range *open_range_at(struct mailbox_stack *stack, uint32_t offset)
{
    return (struct mailbox_range *)(stack->ranges + offset);
}

static inline uint32_t open_outer(struct mailbox_stack *stack, uint32_t offset)
{
    uint32_t outer = open_range_at(stack, offset)->outer & ~7U;
    return outer < offset ? outer : 0;
}

static inline uint64_t open_id_at(struct mailbox_stack *stack, uint32_t offset)
{
    return atomic_load_explicit(&open_range_at(stack, offset)->id, memory_order_relaxed);
}

/* Each domain has its own order, so a range can end below the top. Its room is then freed later. */
static inline bool open_pop(struct thread_state *state, uint32_t domain, uint32_t epoch)
{
    struct mailbox_stack *stack = state->stack;
    if (state->unkept) {
        state->unkept--;
        gate_mailbox()->unkept--;
        return false;
    }
    if (!stack || atomic_load_explicit(&stack->used, memory_order_relaxed) == 0)
        return false;
    uint32_t at = state->top;
    for (; !open_id_at(stack, at) || open_range_at(stack, at)->stack != domain;
         at = open_outer(stack, at))
        if (at == 0)
            return false;
    struct mailbox_range *range = open_range_at(stack, at);
    uint64_t id = open_id_at(stack, at);
    bool earlier = epoch && range->epoch != epoch;
    atomic_store_explicit(&range->id, 0, memory_order_relaxed);
    if (earlier)
        open_write_end(range, WIRE_EARLIER_PUSH, (uint32_t)state->tid, id,
                       MAILBOX_STACK_BYTES - at);
    for (at = state->top; !open_id_at(stack, at); at = state->top) {
        atomic_store_explicit(&stack->used, at, memory_order_release);
        if (at == 0)
            break;
        state->top = open_outer(stack, at);
    }
    return earlier;
}

#endif
