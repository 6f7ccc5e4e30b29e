/* At each thread, the state that grew most over a normal frame's decides. A wait leads on to the
 * thread that ended it, and only the time of that wait is looked at there. */
#include "model/analysis/stalls/inquest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/stalls/rivals.h"
#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/states.h"
#include "model/analysis/threads/wait_stacks.h"
#include "model/naming/sites.h"

enum {
    MOST_LINKS = 16,
    /* With few cores, long work also waits long for one. The work is the cause if it is this many
     * times the usual, and a tenth of the delay. */
    WORK_TIMES = 3,
    WORK_PARTS = 10,
    /* A state that explains less than a quarter of the delay explains nothing. */
    EXPLAINS_PARTS = 4
};

struct inquest {
    const struct trace *trace;
    struct contrast contrast;
    struct reason *reason;
    uint32_t visited[MOST_LINKS];
    size_t links;
    bool failed;
};

/* What a thread did more of in a span than in a normal frame. */
struct growth {
    enum run_state state;
    int64_t length_ns, usual_ns;
    int64_t core_ns;          /* in which it waited for one */
    struct state_run longest; /* with its pieces joined */
};

static struct state_run longest_run(const struct trace *trace, uint32_t thread, struct span span,
                                    enum run_state state)
{
    struct state_cursor cursor = states_open(trace, thread, span);
    struct state_run longest = {.call = NO_ID}, last = {.state = RUN_STATES};
    for (struct state_run run; states_next(&cursor, &run); last = run) {
        if (last.state == run.state && last.span.to_ns == run.span.from_ns &&
            (run.call != NO_ID || (trace_label(trace, last.slice.label)->flags & LABEL_CUT_END)))
            run.span.from_ns = last.span.from_ns;
        if (run.state == state && span_length_ns(run.span) > span_length_ns(longest.span))
            longest = run;
    }
    return longest;
}

static bool find_growth(const struct inquest *inquest, uint32_t thread, struct span span,
                        struct growth *growth)
{
    int64_t odd_ns[RUN_STATES], usual_ns[RUN_STATES], seen_ns = 0;
    states_sum(inquest->trace, thread, span, odd_ns);
    states_sum(inquest->trace, thread, inquest->contrast.normal, usual_ns);
    enum run_state most = STATE_RUNNING;
    for (enum run_state state = 0; state < RUN_STATES; state++) {
        usual_ns[state] /= inquest->contrast.frames;
        seen_ns += odd_ns[state];
        if (odd_ns[state] - usual_ns[state] > odd_ns[most] - usual_ns[most])
            most = state;
    }
    if (most == STATE_CORE && odd_ns[STATE_RUNNING] / WORK_TIMES > usual_ns[STATE_RUNNING] &&
        odd_ns[STATE_RUNNING] - usual_ns[STATE_RUNNING] > odd_ns[STATE_CORE] / WORK_PARTS)
        most = STATE_RUNNING;
    *growth = (struct growth){most, odd_ns[most], usual_ns[most], odd_ns[STATE_CORE],
                              longest_run(inquest->trace, thread, span, most)};
    return seen_ns > span_length_ns(span) / 2;
}

/* The longest time for which the thread had no core at a stretch, in or out of a CUDA wait. */
static int64_t longest_without_core_ns(const struct trace *trace, uint32_t thread, struct span span)
{
    struct state_cursor cursor = states_open(trace, thread, span);
    int64_t longest_ns = 0, length_ns = 0;
    for (struct state_run run; states_next(&cursor, &run);) {
        bool waits = states_of(trace, run.slice) == STATE_CORE;
        length_ns = waits ? length_ns + span_length_ns(run.span) : 0;
        longest_ns = max_ns(longest_ns, length_ns);
    }
    return longest_ns;
}

/* A CUDA wait cannot return while its thread has no core. Many short turns say nothing: a thread
 * that spins on a crowded core has them however long the GPU takes. */
static void look_under_gpu_wait(const struct inquest *inquest, uint32_t thread, struct span span,
                                struct growth *growth)
{
    const struct trace *trace = inquest->trace;
    int64_t core_ns = longest_without_core_ns(trace, thread, growth->longest.span);
    if (core_ns <= (growth->length_ns - growth->usual_ns) / 2)
        return;
    struct reason on_gpu = {0};
    rivals_for_gpu(trace, trace->threads.items[thread].process, NO_ID,
                   (struct contrast){span, inquest->contrast.normal, inquest->contrast.frames},
                   &on_gpu);
    if (on_gpu.name[0])
        return;
    int64_t usual_ns[RUN_STATES];
    states_sum(trace, thread, inquest->contrast.normal, usual_ns);
    growth->state = STATE_CORE;
    growth->length_ns = growth->core_ns + core_ns;
    growth->usual_ns = usual_ns[STATE_CORE] / inquest->contrast.frames;
}

/* The line with most of the thread's time in one state. Work includes its waits for a core. */
static struct site_time site_in(struct inquest *inquest, uint32_t thread, struct span span,
                                enum run_state state)
{
    const struct trace *trace = inquest->trace;
    struct site_tally tally = {0};
    struct state_cursor cursor = states_open(trace, thread, span);
    struct span stretch = {span.from_ns, span.from_ns};
    for (struct state_run run; states_next(&cursor, &run);) {
        if (run.state != state && !(state == STATE_RUNNING && run.state == STATE_CORE))
            continue;
        if (run.span.from_ns != stretch.to_ns) {
            samples_tally_within(&tally, trace, thread, stretch);
            stretch.from_ns = run.span.from_ns;
        }
        stretch.to_ns = run.span.to_ns;
    }
    samples_tally_within(&tally, trace, thread, state == RUN_STATES ? span : stretch);
    site_times sites = {0};
    inquest->failed |= !samples_tally_finish(&tally, trace, &sites);
    const struct site_time *top = samples_top_site(trace, &sites);
    struct site_time found = top ? *top : (struct site_time){0};
    free(sites.items);
    return found;
}

/* Row 0 of the lane has the holds, and row 1 the collections inside them. */
static int64_t gil_lane_ns(const struct trace *trace, uint32_t thread, size_t depth,
                           struct span span)
{
    uint32_t id = trace->threads.items[thread].lanes[LANE_GIL];
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    return lane && depth < lane->rows.count ? row_busy_ns(lane->rows.items[depth], span) : 0;
}

static bool is_visited(const struct inquest *inquest, uint32_t thread)
{
    for (size_t i = 0; i < inquest->links; i++)
        if (inquest->visited[i] == thread)
            return true;
    return false;
}

/* By the samples of the GIL. Where there are too few, it is the thread that ended the wait, or else
 * the one that wanted a core for most of it. */
static uint32_t gil_holder(const struct trace *trace, uint32_t waiter, struct slice wait,
                           struct span span)
{
    uint32_t holder = NO_ID, runner = NO_ID, waker = states_waker(trace, waiter, wait);
    int64_t held_ns = span_length_ns(span) / WORK_PARTS, ran_ns = span_length_ns(span) / 2;
    for (uint32_t thread = trace_first_thread(trace, trace->threads.items[waiter].process);
         thread != NO_ID; thread = trace->threads.items[thread].next) {
        int64_t time_ns[RUN_STATES], own_ns = gil_lane_ns(trace, thread, 0, span);
        if (thread == waiter)
            continue;
        holder = own_ns > held_ns ? thread : holder;
        held_ns = max_ns(held_ns, own_ns);
        states_sum(trace, thread, span, time_ns);
        runner = time_ns[STATE_RUNNING] + time_ns[STATE_CORE] > ran_ns ? thread : runner;
        ran_ns = max_ns(ran_ns, time_ns[STATE_RUNNING] + time_ns[STATE_CORE]);
    }
    return holder != NO_ID ? holder : waker != NO_ID ? waker : runner;
}

/* For how much of a wait a thread was out of its habit. One that takes a turn in every frame counts
 * double, since others only happen to be doing something. */
static int64_t oddness_ns(const struct inquest *inquest, uint32_t thread, struct span wait,
                          struct growth growth)
{
    const struct trace *trace = inquest->trace;
    struct contrast contrast = inquest->contrast;
    int64_t frame_ns = max_ns(span_length_ns(contrast.normal) / contrast.frames, 1);
    bool cycles = (int64_t)states_turns(trace, thread, contrast.normal) * 2 >= contrast.frames;
    int64_t odd_ns;
    if (growth.state == STATE_SLEEP || growth.state == STATE_IO || growth.state == STATE_LOCK) {
        /* One that sleeps through this frame as through all others has no part in it. */
        struct span lately = {contrast.odd.from_ns - frame_ns, growth.longest.span.from_ns + 1};
        odd_ns = cycles || states_turns(trace, thread, lately) || lately.to_ns > wait.from_ns + 1
                     ? span_length_ns(growth.longest.span) - (cycles ? frame_ns : 0)
                     : 0;
    } else {
        double frames = (double)span_length_ns(wait) / (double)frame_ns;
        odd_ns = growth.length_ns -
                 (int64_t)fmin((double)growth.usual_ns * frames, (double)growth.length_ns);
        odd_ns += growth.state == STATE_RUNNING && odd_ns > frame_ns ? growth.core_ns : 0;
    }
    return cycles ? odd_ns : odd_ns / 2;
}

/* How long before the time a thread was last on a core; TIME_MAX if that is not known. */
static int64_t rested_ns(const struct trace *trace, uint32_t thread, int64_t time_ns)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_CPU);
    size_t after = row ? row_starting_from(row, time_ns) : 0;
    if (after == 0 || trace_label(trace, row_slice(row, after - 1).label)->kind != SLICE_CPU)
        return TIME_MAX;
    return max_ns(time_ns - row_slice(row, after - 1).end_ns, 0);
}

/* With no record of the wake-up: the thread of the process that was most out of its habit, and ran
 * just before the wait ended. If none ran, the oddest that waits for no other. */
static uint32_t likely_waker(const struct inquest *inquest, uint32_t waiter, struct state_run wait)
{
    const struct trace *trace = inquest->trace;
    bool ended = !(trace_label(trace, wait.slice.label)->flags & LABEL_CUT_END);
    uint32_t oddest = NO_ID, latest = NO_ID;
    int64_t oddest_ns = span_length_ns(wait.span) / EXPLAINS_PARTS, latest_ns = oddest_ns;
    for (uint32_t thread = trace_first_thread(trace, trace->threads.items[waiter].process);
         thread != NO_ID; thread = trace->threads.items[thread].next) {
        struct growth growth;
        if (is_visited(inquest, thread) || states_is_dstops(trace, thread) ||
            !find_growth(inquest, thread, wait.span, &growth))
            continue;
        int64_t odd_ns = oddness_ns(inquest, thread, wait.span, growth);
        if (ended && odd_ns > latest_ns &&
            rested_ns(trace, thread, wait.span.to_ns) <
                span_length_ns(wait.span) / EXPLAINS_PARTS) {
            latest = thread;
            latest_ns = odd_ns;
        }
        if (odd_ns > oddest_ns && growth.state != STATE_LOCK) {
            oddest = thread;
            oddest_ns = odd_ns;
        }
    }
    return latest != NO_ID ? latest : oddest;
}

/* The name of the wait inside an element that a thread is in, or NULL. */
static const char *element_wait(const struct trace *trace, uint32_t thread, struct span span)
{
    uint32_t id = trace->threads.items[thread].lanes[LANE_RANGES];
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    int64_t middle_ns = span.from_ns + span_length_ns(span) / 2;
    for (size_t i = 0; lane && i < lane->rows.count + lane->open.count; i++) {
        const struct row *row = i < lane->rows.count ? lane->rows.items[i] : NULL;
        size_t at = row ? row_open_from(row, middle_ns) : 0;
        if (row && at == row_count(row))
            continue;
        struct slice slice = row ? row_slice(row, at) : lane->open.items[i - lane->rows.count];
        const struct label *label = trace_label(trace, slice.label);
        if (slice.start_ns <= middle_ns && label->kind == SLICE_ELEMENT_WAIT)
            return trace_text(trace, label->name);
    }
    return NULL;
}

static bool is_output(const char *call)
{
    return strstr(call, "write") || strstr(call, "send") || strstr(call, "sync") ||
           strstr(call, "open") || strstr(call, "close");
}

static bool changes_mappings(const char *call)
{
    return strstr(call, "map") || !strcmp(call, "mprotect") || !strcmp(call, "madvise") ||
           !strcmp(call, "brk");
}

static void pass_through(struct reason *reason, enum stall_cause cause, uint32_t holder)
{
    if (reason->through == STALL_GIL || (reason->through == STALL_LOCK && cause == STALL_LOCK))
        return;
    reason->through = cause;
    reason->holder = holder;
    reason->holder_site = 0;
}

/* Of a wait on a lock, a queue, a descriptor or a timer. Gives the thread to go on to, or NO_ID. */
static uint32_t follow_wait(struct inquest *inquest, uint32_t thread, const struct growth *growth,
                            uint32_t stack)
{
    const struct trace *trace = inquest->trace;
    struct reason *reason = inquest->reason;
    struct slice wait = growth->longest.slice;
    const char *in_element = element_wait(trace, thread, growth->longest.span);
    enum wait_purpose purpose = wait_stacks_purpose(trace, stack);
    bool on_lock = growth->state == STATE_LOCK,
         on_clock = in_element && !strcmp(in_element, "clock");
    /* I/O in no call is a page fault. */
    bool faults = growth->state == STATE_IO && reason->call == 0;
    bool reads =
        growth->state == STATE_IO && !faults && !is_output(trace_text(trace, reason->call));
    /* A library's wait that times out is a scheduler or a poll with nothing to do. */
    bool timed_out = wait.arg == WAKER_INTERRUPT;
    if (inquest->links == 1)
        reason->fed = reads || (on_lock && (purpose == PURPOSE_INPUT || purpose == PURPOSE_EVENT));
    reason->end = on_clock || reads                     ? END_READ
                  : growth->state == STATE_SLEEP        ? END_SLEPT
                  : !on_lock                            ? END_BLOCKED
                  : timed_out && sites_of(trace, stack) ? END_SLEPT
                  : wait.arg == WAKER_OUTSIDE           ? END_OUTSIDE
                                                        : END_WAITED;
    bool maps = growth->state == STATE_OTHER && changes_mappings(trace_text(trace, reason->call));
    if ((maps || faults) && wait.arg == WAKER_OUTSIDE)
        reason->end = END_MAP;
    if (on_clock || (!on_lock && !maps && growth->state != STATE_IO))
        return NO_ID;
    uint32_t waker = states_waker(trace, thread, wait);
    if (wait.arg == WAKER_UNKNOWN && on_lock) {
        waker = likely_waker(inquest, thread, growth->longest);
        reason->inferred |= waker != NO_ID;
    }
    /* Python's `with lock:` is a call straight into C. */
    if (reason->end == END_WAITED && !timed_out && !in_element && stack &&
        (purpose == PURPOSE_MUTEX ||
         (purpose == PURPOSE_UNTOLD && !trace_frame(trace, stack)->module)))
        pass_through(reason, STALL_LOCK, waker);
    return waker;
}

/* Describes one thread's part. Gives the next thread, and narrows the span to the wait for it. */
static uint32_t examine(struct inquest *inquest, uint32_t thread, struct span *span)
{
    const struct trace *trace = inquest->trace;
    struct reason *reason = inquest->reason;
    struct growth growth;
    bool seen = find_growth(inquest, thread, *span, &growth);
    if (!seen && inquest->links > 0 && thread != reason->holder)
        return NO_ID;
    inquest->visited[inquest->links++] = thread;
    struct site_time at = site_in(inquest, thread, *span, seen ? growth.state : RUN_STATES);
    reason->thread = thread;
    reason->site = at.site;
    reason->end = END_UNSEEN;
    if (thread == reason->holder)
        reason->holder_site = at.site;
    if (!seen)
        return NO_ID;
    if (growth.state == STATE_GPU && growth.length_ns > growth.usual_ns)
        look_under_gpu_wait(inquest, thread, *span, &growth);
    reason->end_state = growth.state;
    reason->length_ns = growth.length_ns;
    reason->usual_ns = growth.usual_ns;
    reason->call = span_length_ns(growth.longest.span) == 0 ? 0
                   : growth.longest.call != NO_ID
                       ? trace_label(trace, growth.longest.call)->name
                       : trace_label(trace, growth.longest.slice.label)->name;
    if (inquest->links == 1) {
        reason->state = growth.state;
        reason->held_ns = growth.length_ns;
        reason->held_usual_ns = growth.usual_ns;
        reason->held_site = at.site;
    }
    reason->end = END_EVEN;
    if (growth.length_ns <= growth.usual_ns)
        return NO_ID;
    if (growth.state == STATE_RUNNING) {
        bool collects =
            gil_lane_ns(trace, thread, 1, *span) > (growth.length_ns - growth.usual_ns) / 2;
        reason->end = collects ? END_COLLECTS : END_RAN;
        return NO_ID;
    }
    if (growth.state == STATE_CORE) {
        reason->end = END_CORE;
        reason->rival = rivals_for_core(trace, thread, *span);
        if (reason->rival != NO_ID)
            reason->rival_site = site_in(inquest, reason->rival, *span, STATE_RUNNING).site;
        return NO_ID;
    }
    if (growth.state == STATE_GPU) {
        rivals_for_gpu(trace, trace->threads.items[thread].process, NO_ID,
                       (struct contrast){*span, inquest->contrast.normal, inquest->contrast.frames},
                       reason);
        return NO_ID;
    }
    /* Many short waits, as for a GIL that is handed over every 5 ms, are looked at together. */
    if (span_length_ns(growth.longest.span) > growth.length_ns / 2)
        *span = growth.longest.span;
    if (growth.state != STATE_GIL)
        return follow_wait(inquest, thread, &growth, at.stack);
    uint32_t holder = gil_holder(trace, thread, growth.longest.slice, *span);
    reason->end = END_WAITED;
    pass_through(reason, STALL_GIL, holder);
    return holder;
}

bool inquest_hold(const struct trace *trace, uint32_t thread, const struct pulse *pulse,
                  struct contrast contrast, struct reason *reason)
{
    *reason =
        (struct reason){.state = RUN_STATES, .holder = NO_ID, .thread = thread, .rival = NO_ID};
    if (pulse && pulse->model && rivals_held_model(trace, pulse->model, contrast)) {
        rivals_for_gpu(trace, pulse->model->process, pulse->gpu, contrast, reason);
        return true;
    }
    struct inquest inquest = {.trace = trace, .contrast = contrast, .reason = reason};
    struct span span = contrast.odd;
    for (uint32_t next = thread;
         next != NO_ID && inquest.links < MOST_LINKS && !is_visited(&inquest, next);)
        next = examine(&inquest, next, &span);
    if (reason->end == END_UNSEEN && inquest.links == 1 &&
        rivals_held_thread(trace, thread, contrast))
        rivals_for_gpu(trace, trace->threads.items[thread].process, NO_ID, contrast, reason);
    return !inquest.failed;
}
