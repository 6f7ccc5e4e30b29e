/* Walks along the state lane, and never across time that is unknown. */
#include "tui/viewer/state/whole_wait.h"

#include <stdio.h>

#include "model/analysis/threads/states.h"

enum {
    STATES_SEARCHED = 10000
};

static bool is_runnable(const struct trace *trace, struct slice slice)
{
    enum run_state state = states_of(trace, slice);
    return state == STATE_RUNNING || state == STATE_CORE;
}

static bool adjoins_next(const struct row *row, size_t at)
{
    return at + 1 < row_count(row) && row_slice(row, at).end_ns == row_slice(row, at + 1).start_ns;
}

/* The wait of which that slice is a part. */
static struct waking join_parts(const struct trace *trace, uint32_t thread, const struct row *row,
                                size_t at)
{
    struct slice wait = states_whole(trace, row, at);
    uint32_t first = row_slice(row, row_starting_from(row, wait.start_ns)).label;
    unsigned cut = (trace_label(trace, first)->flags & (unsigned)LABEL_CUT_START) |
                   (trace_label(trace, wait.label)->flags & (unsigned)LABEL_CUT_END);
    return (struct waking){
        .wait = {trace->threads.items[thread].lanes[LANE_STATE], 0, wait},
        .cut = cut,
        .waker = states_waker(trace, thread, wait),
        .otherwise = cut & LABEL_CUT_END           ? "in the time that is known"
                     : wait.arg == WAKER_UNKNOWN   ? "something that was not recorded"
                     : wait.arg == WAKER_INTERRUPT ? "a timer or a device"
                                                   : "a thread outside the recording",
    };
}

struct waking whole_wait_find(const struct trace *trace, uint32_t thread, struct slice state)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    struct waking none = {.wait = {.lane = NO_ID}, .waker = NO_ID};
    size_t at = row ? row_open_from(row, state.start_ns) : 0, steps = 0;
    if (!row || at == row_count(row) || row_slice(row, at).start_ns > state.end_ns)
        return none;
    for (; is_runnable(trace, row_slice(row, at)); at--)
        if (at == 0 || !adjoins_next(row, at - 1) || ++steps > STATES_SEARCHED)
            return none;
    return join_parts(trace, thread, row, at);
}

const char *whole_wait_party(const struct trace *trace, uint32_t thread, char buffer[CAPTION_BYTES])
{
    const char *name = states_thread_name(trace, thread);
    if (!name[0])
        return caption_thread(trace, thread, buffer);
    snprintf(buffer, CAPTION_BYTES, "%.200s %d", name, trace->threads.items[thread].tid);
    return buffer;
}

struct placed whole_wait_join(const struct trace *trace, struct placed at)
{
    const struct lane *lane = at.lane == NO_ID ? NULL : &trace->lanes.items[at.lane];
    if (!lane || lane->kind != LANE_STATE || is_runnable(trace, at.slice))
        return at;
    struct placed wait = whole_wait_find(trace, lane->owner, at.slice).wait;
    return wait.lane != NO_ID ? wait : at;
}
