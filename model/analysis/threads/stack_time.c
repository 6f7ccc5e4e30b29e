/* The first and the last sample of a slice have known times, as have those that saw the GIL change
 * hands. So a stretch of one state is the slice's own if one of those met it, if the first and the
 * last both met its like, or if it is too long to be missed. */
#include "model/analysis/threads/stack_time.h"

#define LEAST_SURE_NS (20 * MS_NS)
#define LONGEST_PERIOD_NS (10 * SECOND_NS) /* of samples; a file may hold anything */
/* The most unseen time in one state that a sample takes on, both before and after it. */
#define MOST_CARRIED_NS (30 * MS_NS)

enum {
    LOOK_BACK = 8 /* states */
};

static bool is_held_up(enum run_state state)
{
    return state == STATE_CORE || state == STATE_GIL;
}

/* A thread that waits for a core or for the GIL is still where it ran or was blocked just before.
 */
static enum run_state state_behind(const struct state_cursor *cursor, const struct state_run *run)
{
    enum run_state state = states_of(cursor->trace, run->slice);
    size_t at = is_held_up(state) ? row_starting_from(cursor->states, run->slice.start_ns) : 0;
    for (int i = 0; i < LOOK_BACK && at > 0 && is_held_up(state); i++)
        state = states_of(cursor->trace, row_slice(cursor->states, --at));
    return state;
}

/* STATE_UNKNOWN where the samples are known to have met no such state. */
static enum run_state pursuit(const struct state_cursor *cursor, const struct state_run *run,
                              uint16_t flags)
{
    enum run_state state = state_behind(cursor, run);
    if (flags & (state == STATE_RUNNING ? LABEL_SEEN_BLOCKED : LABEL_SEEN_RUNNING))
        return STATE_UNKNOWN;
    return run->call == NO_ID ? state : STATE_GPU;
}

static enum run_state pursuit_at(const struct trace *trace, uint32_t thread, int64_t time_ns,
                                 uint16_t flags)
{
    struct state_cursor cursor = states_open(trace, thread, (struct span){time_ns, time_ns + 1});
    struct state_run run;
    return states_next(&cursor, &run) ? pursuit(&cursor, &run, flags) : STATE_UNKNOWN;
}

struct piece_cursor stack_time_open(const struct trace *trace, uint32_t thread, struct slice slice,
                                    struct span span)
{
    struct piece_cursor cursor = {.holds = trace_thread_row(trace, thread, LANE_GIL),
                                  .run = {.span = {TIME_MIN, TIME_MIN}},
                                  .left = span_clip(slice_span(slice), span),
                                  .sampled = stack_time_sampled(slice),
                                  .flags = trace_label(trace, slice.label)->flags};
    int64_t last_ns = cursor.sampled.to_ns - 1;
    cursor.sure_ns = max_ns(LEAST_SURE_NS, 2 * min_ns(slice.end_ns - last_ns, LONGEST_PERIOD_NS));
    cursor.steady = pursuit_at(trace, thread, slice.start_ns, cursor.flags);
    if (last_ns > slice.start_ns &&
        cursor.steady != pursuit_at(trace, thread, last_ns, cursor.flags))
        cursor.steady = STATE_UNKNOWN;
    /* Wider than the span, so that a stretch is judged the same however the span cuts it. */
    cursor.states =
        states_open(trace, thread,
                    (struct span){max_ns(slice.start_ns, cursor.left.from_ns - cursor.sure_ns),
                                  min_ns(slice.end_ns + 1, cursor.left.to_ns + cursor.sure_ns)});
    return cursor;
}

static bool is_own(const struct piece_cursor *cursor)
{
    enum run_state state = pursuit(&cursor->states, &cursor->run, cursor->flags);
    struct span sampled = cursor->sampled, part = span_clip(cursor->run.span, sampled);
    int64_t length_ns = span_length_ns(part);
    bool met = length_ns > 0 && (part.from_ns == sampled.from_ns || part.to_ns == sampled.to_ns);
    met = met || (cursor->holds && row_starting_from(cursor->holds, part.from_ns) <
                                       row_starting_from(cursor->holds, part.to_ns));
    return state != STATE_UNKNOWN &&
           (met || state == cursor->steady || length_ns >= cursor->sure_ns);
}

bool stack_time_next(struct piece_cursor *cursor, struct stack_piece *piece)
{
    struct span *left = &cursor->left, *run = &cursor->run.span;
    if (span_length_ns(*left) == 0)
        return false;
    while (run->to_ns <= left->from_ns)
        if (!states_next(&cursor->states, &cursor->run))
            *run = (struct span){TIME_MAX, TIME_MAX};
    if (run->from_ns > left->from_ns)
        *piece = (struct stack_piece){
            {left->from_ns, min_ns(run->from_ns, left->to_ns)}, STATE_UNKNOWN, true};
    else
        *piece = (struct stack_piece){span_clip(*run, *left), cursor->run.state, is_own(cursor)};
    left->from_ns = piece->span.to_ns;
    return true;
}

int64_t stack_time_own_ns(const struct trace *trace, uint32_t thread, struct slice slice,
                          struct span span)
{
    struct piece_cursor cursor = stack_time_open(trace, thread, slice, span);
    int64_t own_ns = 0;
    for (struct stack_piece piece; stack_time_next(&cursor, &piece);)
        own_ns += piece.own ? span_length_ns(piece.span) : 0;
    return own_ns;
}

struct share_pass {
    stack_time_taker *take;
    void *context;
    uint32_t seen[RUN_STATES + 1];     /* the last stack in each state */
    int64_t unseen_ns[RUN_STATES + 1]; /* since then */
};

static void settle(struct share_pass *pass, enum run_state state, uint32_t next)
{
    const uint32_t stacks[] = {pass->seen[state], next};
    int64_t *unseen_ns = &pass->unseen_ns[state];
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        int64_t carried_ns = stacks[i] ? min_ns(*unseen_ns, MOST_CARRIED_NS) : 0;
        if (carried_ns > 0)
            pass->take(pass->context, stacks[i], state, carried_ns);
        *unseen_ns -= carried_ns;
    }
    if (*unseen_ns > 0)
        pass->take(pass->context, 0, state, *unseen_ns);
    *unseen_ns = 0;
    pass->seen[state] = next;
}

/* A native thread that starts to run has no slice until perf's sample comes. */
static int64_t running_after_ns(const struct trace *trace, uint32_t thread, const struct row *row,
                                size_t index, struct span span)
{
    struct slice slice = row_slice(row, index);
    struct span gap = {slice.end_ns,
                       index + 1 < row_count(row) ? row_slice(row, index + 1).start_ns : TIME_MAX};
    int64_t times_ns[RUN_STATES];
    bool native = trace_label(trace, slice.label)->flags & LABEL_SEEN_EITHER;
    gap = span_clip(gap, span);
    return native && span_length_ns(gap) > 0 && states_sum(trace, thread, gap, times_ns)
               ? times_ns[STATE_RUNNING]
               : 0;
}

void stack_time_share(const struct trace *trace, uint32_t thread, struct span span,
                      stack_time_taker *take, void *context)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
    struct share_pass pass = {.take = take, .context = context};
    size_t at = row ? row_open_from(row, span.from_ns) : 0;
    for (size_t end = row ? row_starting_from(row, span.to_ns) : 0; at < end; at++) {
        struct slice slice = row_slice(row, at);
        uint32_t stack = trace_label(trace, slice.label)->stack;
        struct piece_cursor cursor = stack_time_open(trace, thread, slice, span);
        for (struct stack_piece piece; stack_time_next(&cursor, &piece);) {
            if (piece.own) {
                settle(&pass, piece.state, stack);
                take(context, stack, piece.state, span_length_ns(piece.span));
            } else {
                pass.unseen_ns[piece.state] += span_length_ns(piece.span);
            }
        }
        pass.unseen_ns[STATE_RUNNING] += running_after_ns(trace, thread, row, at, span);
    }
    for (enum run_state state = 0; state < RUN_STATES; state++)
        settle(&pass, state, 0);
}
