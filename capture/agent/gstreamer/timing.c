/* A thread's state belongs to one epoch, so nothing is carried from one window into the next, and
 * frames that began outside a window are never closed. */
#include "capture/agent/gstreamer/timing.h"

#include <string.h>

#include "capture/agent/core/ranges.h"
#include "capture/agent/core/writer.h"

enum {
    NO_FRAME = -1,
    MAX_NAME_BYTES = 1000
};

struct element_timing {
    uint32_t epoch;
    int innermost;     /* a wire_range_kind, or NO_FRAME */
    const void *owner; /* the element that made the last outermost push; only ever compared */
    int64_t left_ns, left_cpu_ns; /* when that push returned; 0 before it has */
    struct gstreamer_entry entry;
};

static _Thread_local struct element_timing own_state;

static struct element_timing *state_now(void)
{
    struct element_timing *state = &own_state;
    uint32_t epoch = writer_epoch();
    /* A new thread's zeros must not pass for a state. */
    if (state->epoch != epoch + 1)
        *state = (struct element_timing){.epoch = epoch + 1, .innermost = NO_FRAME};
    return state;
}

static int64_t cpu_now_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Both ends are rounded, not the difference, so that nested times add up without a bias. */
static uint32_t between_us(int64_t from_ns, int64_t to_ns)
{
    int64_t length_us = to_ns / 1000 - from_ns / 1000;
    return length_us < 0 ? 0 : length_us > UINT32_MAX ? UINT32_MAX : (uint32_t)length_us;
}

void gstreamer_timing_enter(struct gstreamer_frame *frame, enum wire_range_kind kind,
                            struct gstreamer_names names)
{
    struct element_timing *state = state_now();
    *frame = (struct gstreamer_frame){state->epoch, kind, state->innermost, 0, state->entry};
    state->entry = (struct gstreamer_entry){0};
    state->innermost = (int)kind;
    ranges_element_push(kind, names.name, names.factory);
    frame->cpu_ns = cpu_now_ns();
}

void gstreamer_timing_leave(const struct gstreamer_frame *frame)
{
    struct element_timing *state = state_now();
    if (state->epoch != frame->epoch)
        return;
    state->innermost = frame->outer;
    state->entry = frame->outer_entry;
    if (!gate_on(WIRE_SOURCE_ELEMENTS))
        return;
    int64_t cpu_ns = cpu_now_ns();
    ranges_element_pop(between_us(frame->cpu_ns, cpu_ns));
    if (frame->outer == NO_FRAME && frame->kind == WIRE_RANGE_ELEMENT) {
        state->left_ns = timing_now_ns();
        state->left_cpu_ns = cpu_ns;
    }
}

void gstreamer_timing_set_entry(struct gstreamer_entry entry)
{
    state_now()->entry = entry;
}

struct gstreamer_entry gstreamer_timing_entry(void)
{
    return state_now()->entry;
}

bool gstreamer_timing_is_outermost(void)
{
    return state_now()->innermost == NO_FRAME;
}

bool gstreamer_timing_may_wait(void)
{
    const struct element_timing *state = state_now();
    return state->innermost == WIRE_RANGE_ELEMENT ||
           (state->innermost == NO_FRAME && state->left_ns != 0);
}

/* Whose the time was is known only at its end, so the push is written late, with its true time. */
static bool push_earlier(struct gstreamer_names names, int64_t start_ns)
{
    static const char category[] = "own thread";
    size_t name_bytes = strnlen(names.name, MAX_NAME_BYTES);
    size_t factory_bytes = strnlen(names.factory, MAX_NAME_BYTES);
    size_t text_bytes = name_bytes + 1 + factory_bytes + 1 + sizeof category;
    struct writer *writer = writer_own();
    struct wire_range *record =
        writer_begin(writer, WIRE_PUSH, offsetof(struct wire_range, texts) + text_bytes);
    if (!record)
        return false;
    record->head.id = WIRE_ELEMENT_STACK;
    record->head.time_ns = start_ns;
    record->value = 0;
    record->kind = WIRE_RANGE_ELEMENT;
    memset(record->texts, 0, text_bytes);
    memcpy(record->texts, names.name, name_bytes);
    memcpy(record->texts + name_bytes + 1, names.factory, factory_bytes);
    memcpy(record->texts + text_bytes - sizeof category, category, sizeof category);
    writer_end(writer);
    return true;
}

void gstreamer_timing_turn(const void *element, struct gstreamer_names names)
{
    struct element_timing *state = state_now();
    if (element && element == state->owner && state->left_ns != 0 &&
        push_earlier(names, state->left_ns))
        ranges_element_pop(between_us(state->left_cpu_ns, cpu_now_ns()));
    state->owner = element;
    state->left_ns = 0;
}
