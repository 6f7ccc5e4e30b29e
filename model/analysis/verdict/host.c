/* Why a model's next work had not been launched: what its thread was blocked in, or doing. */
#include <string.h>

#include "model/analysis/verdict/blame.h"
#include "model/naming/frameworks.h"
#include "model/trace/correlation.h"

/* From one thread's letting go to another's going on. */
#define WAKE_NS (300 * US_NS)
#define JITTER_NS (20 * US_NS)
/* With no wait to mark it, a shorter pause is the host's own time between two launches. */
#define TURN_NS MS_NS

enum {
    WAITS_TRIED = 8,
    NEIGHBOURS = 4,
    MAX_RANGES = 32,
};

static const struct lane *lane_of(const struct trace *trace, uint32_t thread, enum lane_kind kind)
{
    uint32_t id = trace->threads.items[thread].lanes[kind];
    return id == NO_ID || trace->lanes.items[id].rows.count == 0 ? NULL : &trace->lanes.items[id];
}

/* The thread's last slice of that kind to start by the time. */
static bool slice_by(const struct trace *trace, uint32_t thread, enum lane_kind kind,
                     int64_t time_ns, struct slice *slice)
{
    const struct lane *lane = lane_of(trace, thread, kind);
    size_t after = lane ? row_starting_from(lane->rows.items[0], time_ns + 1) : 0;
    if (after > 0)
        *slice = row_slice(lane->rows.items[0], after - 1);
    return after > 0;
}

static void blame_on_slice(struct question *question, enum cause_id id, enum hold hold,
                           uint32_t thread, enum lane_kind kind, struct slice slice)
{
    question->answer.id = id;
    question->answer.hold = hold;
    question->answer.slice = slice;
    question->answer.lane = question->load->trace->threads.items[thread].lanes[kind];
}

/* How long the thread slept in the span, as near as the trace shows it. */
static int64_t asleep_ns(const struct trace *trace, uint32_t thread, struct span span)
{
    const struct lane *calls = lane_of(trace, thread, LANE_CALLS);
    const struct lane *waits = lane_of(trace, thread, LANE_OS);
    int64_t outside_ns =
        span_length_ns(span) - (calls ? row_busy_ns(calls->rows.items[0], span) : 0);
    if (outside_ns <= BURST_GAP_NS)
        return 0;
    if (waits)
        return min_ns(outside_ns, row_busy_ns(waits->rows.items[0], span));
    if (lane_of(trace, thread, LANE_CPU))
        return min_ns(outside_ns, span_length_ns(span) - correlation_cpu_ns(trace, thread, span));
    return outside_ns / 2;
}

/* Whether the next launch was ready to go when the thread came free, and not waiting for input. */
static bool follows_promptly(const struct question *question, struct span held)
{
    const struct work *next = question->answer.next;
    struct span between = {held.to_ns, next->call.from_ns};
    return asleep_ns(question->load->trace, next->thread, between) <=
           max_ns(span_length_ns(held) / 2, BURST_GAP_NS);
}

static enum cause_id cause_of_wait(const struct question *question, const struct slice *wait)
{
    enum call_kind kind = waits_kind(question->load->waits, wait->label);
    return kind == CALL_MEMORY ? CAUSE_IMPLICIT_SYNC
           : kind == CALL_COPY ? CAUSE_BLOCKING_COPY
                               : CAUSE_HOST_SYNC;
}

/* Whether the works around this one mostly found their stream empty, though launched in a rush. */
static bool is_launch_bound(const struct workload *load, const struct model_work *track,
                            size_t position)
{
    size_t first = position > NEIGHBOURS ? position - NEIGHBOURS : 0, seen = 0, late = 0;
    for (size_t at = first; at <= position + NEIGHBOURS && at < track->works.count; at++) {
        const struct work *work = workload_at(load, &track->works, at);
        const struct work *ahead = workload_previous(load, work);
        if (!ahead || ahead->thread == NO_ID || work->thread == NO_ID ||
            work->call.from_ns - ahead->call.to_ns > BURST_GAP_NS ||
            workload_waited(load, ahead, work))
            continue;
        seen++;
        late += work->computes && work_length_ns(ahead) < BURST_GAP_NS &&
                ahead->end_ns < work->start_ns && work->start_ns < work->call.to_ns + JITTER_NS &&
                ahead->end_ns < work->call.to_ns + 2 * US_NS;
    }
    return late >= 2 && late * 3 >= seen;
}

/* Both were launched before the thread waited, so that wait only ends their frame. */
static bool launched_together(const struct question *question)
{
    const struct workload *load = question->load;
    const struct work *last = question->last;
    const struct work_list *works = &question->runner->works;
    if (!last)
        return false;
    const struct work *first =
        workload_at(load, works, workload_after(load, works, last->start_ns));
    if (!first || first > question->answer.running)
        return true;
    return first->thread != NO_ID && first->call.from_ns < last->end_ns + BURST_GAP_NS &&
           !workload_waited(load, last, first);
}

/* Of the waits between now and the next launch, the one in which the runner ran longest. */
static const struct slice *wait_for_runner(const struct question *question)
{
    const struct blame *answer = &question->answer;
    const struct slice *waits, *best = NULL;
    size_t count = waits_within(
        question->load->waits, answer->next->thread,
        (struct span){answer->running->end_ns - 1, answer->next->call.from_ns}, &waits);
    int64_t best_ns = 0;
    for (size_t i = 0; i < count && i < WAITS_TRIED; i++) {
        int64_t ran_ns = spans_within_ns(&question->runner->busy,
                                         (struct span){waits[i].start_ns, waits[i].end_ns});
        if (ran_ns > best_ns) {
            best = &waits[i];
            best_ns = ran_ns;
        }
    }
    /* A wait that only catches the tail of a long run of launches holds little back. */
    return best && (best->end_ns - best->start_ns) * 10 >= best->end_ns - answer->time_ns ? best
                                                                                          : NULL;
}

static bool launch_blocked(const struct question *question, struct slice *call)
{
    const struct trace *trace = question->load->trace;
    const struct work *running = question->answer.running;
    bool flagged = trace->processes.items[trace->threads.items[running->thread].process].flags &
                   PROCESS_LAUNCH_BLOCKING;
    return running->call.to_ns >= running->end_ns &&
           (flagged || work_length_ns(running) > JITTER_NS) &&
           slice_by(trace, running->thread, LANE_CALLS, running->call.from_ns, call);
}

static bool blame_one_thread(struct question *question)
{
    const struct work *running = question->answer.running;
    const struct slice *wait = wait_for_runner(question);
    struct slice call;
    if (launch_blocked(question, &call)) {
        if (!follows_promptly(question, running->call))
            return false;
        blame_on_slice(question, CAUSE_HOST_SYNC, HOLD_FIRM, running->thread, LANE_CALLS, call);
    } else if (wait) {
        if (!follows_promptly(question, (struct span){wait->start_ns, wait->end_ns}))
            return false;
        blame_on_slice(question, cause_of_wait(question, wait),
                       launched_together(question) ? HOLD_NONE : HOLD_FIRM, running->thread,
                       LANE_CALLS, *wait);
    } else {
        if (!is_launch_bound(question->load, question->runner, question->running_at) ||
            !follows_promptly(question, running->call))
            return false;
        blame_on_work(question, CAUSE_LAUNCH_BOUND, HOLD_FIRM, running);
    }
    return true;
}

/* The victim's own work is done, yet its thread is in a wait that ends only with the runner's. */
static bool blame_shared_wait(struct question *question)
{
    const struct workload *load = question->load;
    const struct blame *answer = &question->answer;
    const struct slice *wait;
    if (!waits_within(load->waits, answer->next->thread,
                      (struct span){answer->time_ns, answer->time_ns + 1}, &wait) ||
        wait->end_ns < answer->running->end_ns ||
        (question->last && wait->end_ns - question->last->end_ns < WAKE_NS))
        return false;
    enum cause_id id = cause_of_wait(question, wait);
    const struct work *before = blame_runner_before(question, wait->end_ns);
    bool outlasted = before->end_ns > wait->end_ns && before->thread != NO_ID &&
                     before->call.to_ns < wait->start_ns && id != CAUSE_HOST_SYNC;
    if (outlasted || (id != CAUSE_IMPLICIT_SYNC && wait->end_ns - before->end_ns > WAKE_NS) ||
        !follows_promptly(question, (struct span){wait->start_ns, wait->end_ns}))
        return false;
    if (answer->next->stream == answer->running->stream && id != CAUSE_IMPLICIT_SYNC)
        blame_on_work(question, CAUSE_SHARED_STREAM, HOLD_FIRM, answer->running);
    else
        blame_on_slice(question, id, id == CAUSE_HOST_SYNC ? HOLD_FIRM : HOLD_CROWD,
                       answer->next->thread, LANE_CALLS, *wait);
    return true;
}

/* The victim's launch is stuck on the driver's lock, which the runner's thread holds in a wait. */
static bool blame_driver_lock(struct question *question)
{
    const struct blame *answer = &question->answer;
    const struct slice *wait;
    if (!span_holds(answer->next->call, answer->time_ns) || !answer->next->computes ||
        span_length_ns(answer->next->call) < BURST_GAP_NS ||
        !waits_within(question->load->waits, answer->running->thread,
                      (struct span){answer->time_ns, answer->time_ns + 1}, &wait) ||
        cause_of_wait(question, wait) == CAUSE_HOST_SYNC || answer->next->call.to_ns < wait->end_ns)
        return false;
    blame_on_slice(question, cause_of_wait(question, wait), HOLD_FIRM, answer->running->thread,
                   LANE_CALLS, *wait);
    return true;
}

struct moments {
    int64_t at_ns[MAX_RANGES + 3];
    size_t count;
};

static void add_range_edges(struct moments *moments, const struct trace *trace,
                            const struct work *work, bool ends)
{
    struct placed around[MAX_RANGES];
    size_t count = correlation_around(trace, work->thread, work->call, around, MAX_RANGES);
    for (size_t i = 0; i < count; i++)
        moments->at_ns[moments->count++] = ends ? around[i].slice.end_ns : around[i].slice.start_ns;
}

/* Whether the runner's turn ended with this work, so that its thread could let another go on. */
static bool ends_turn(const struct question *question, const struct work *work)
{
    const struct workload *load = question->load;
    const struct work_list *works = &question->runner->works;
    const struct work *after =
        workload_at(load, works, workload_after(load, works, work->start_ns));
    return !after || after->thread != work->thread || workload_waited(load, work, after) ||
           after->call.from_ns - work->end_ns >= TURN_NS;
}

/* Whether the victim's thread went on, woke or entered a range just as the runner's let go. */
static bool is_handoff(const struct question *question)
{
    const struct trace *trace = question->load->trace;
    const struct work *next = question->answer.next;
    const struct work *before = blame_runner_before(question, next->call.from_ns);
    if (!before || before->thread == NO_ID || before->end_ns > next->call.to_ns + JITTER_NS ||
        !ends_turn(question, before))
        return false;
    struct moments released = {{before->end_ns}, 1}, resumed = {{next->call.from_ns}, 1};
    struct slice slice;
    add_range_edges(&released, trace, before, true);
    add_range_edges(&resumed, trace, next, false);
    if (slice_by(trace, next->thread, LANE_OS, question->answer.time_ns, &slice))
        resumed.at_ns[resumed.count++] = slice.end_ns;
    if (slice_by(trace, next->thread, LANE_CPU, next->call.from_ns, &slice) &&
        trace_label(trace, slice.label)->kind == SLICE_CPU)
        resumed.at_ns[resumed.count++] = slice.start_ns;
    for (size_t i = 0; i < released.count; i++)
        for (size_t j = 0; j < resumed.count; j++)
            if (resumed.at_ns[j] >= question->answer.time_ns &&
                resumed.at_ns[j] >= released.at_ns[i] - JITTER_NS &&
                resumed.at_ns[j] <= released.at_ns[i] + WAKE_NS)
                return true;
    return false;
}

/* Shows the thread by its innermost range, or else its wait. Gives whether that is a lock. */
static bool show_thread(struct question *question, enum cause_id id, enum hold hold)
{
    const struct trace *trace = question->load->trace;
    uint32_t thread = question->answer.next->thread;
    int64_t time_ns = question->answer.time_ns;
    struct placed around[MAX_RANGES];
    struct slice wait;
    bool waiting = slice_by(trace, thread, LANE_OS, time_ns, &wait) && wait.end_ns > time_ns;
    const char *name = waiting ? trace_text(trace, trace_label(trace, wait.label)->name) : "";
    bool locked = strstr(name, "_lock") || strstr(name, "rwlock");
    size_t count =
        correlation_around(trace, thread, (struct span){time_ns, time_ns + 1}, around, MAX_RANGES);
    while (count > 0 && frameworks_traits(trace, around[count - 1].slice.label) & RANGE_IN_TO_OUT)
        count--;
    if (count > 0 && !locked)
        blame_on_slice(question, id, hold, thread, trace->lanes.items[around[count - 1].lane].kind,
                       around[count - 1].slice);
    else if (waiting)
        blame_on_slice(question, id, hold, thread, LANE_OS, wait);
    else
        blame_on_work(question, id, hold, question->answer.next);
    return locked;
}

/* The thread has its input, since it entered the range that launches, and yet it sleeps. */
static bool sleeps_at_the_door(const struct question *question)
{
    const struct trace *trace = question->load->trace;
    const struct blame *answer = &question->answer;
    struct span rest = {answer->time_ns, answer->next->call.from_ns};
    return label_is_range(trace_label(trace, answer->slice.label)) &&
           answer->slice.end_ns >= answer->next->call.to_ns && question->last &&
           answer->slice.start_ns > question->last->end_ns + span_length_ns(rest) + WAKE_NS &&
           asleep_ns(trace, answer->next->thread, rest) * 10 > span_length_ns(rest) * 7;
}

static bool blame_two_threads(struct question *question)
{
    const struct work *next = question->answer.next, *last = question->last;
    if (blame_shared_wait(question) || blame_driver_lock(question))
        return true;
    bool mid_burst = last && last->thread != NO_ID &&
                     next->call.from_ns - last->call.to_ns <= BURST_GAP_NS &&
                     !workload_waited(question->load, last, next);
    if (mid_burst && next->stream == question->answer.running->stream) {
        blame_on_work(question, CAUSE_SHARED_STREAM, HOLD_FIRM, question->answer.running);
    } else if (mid_burst && !trace_streams_share(question->load->trace, next->stream,
                                                 question->answer.running->stream)) {
        blame_on_work(question, CAUSE_TIME_SLICING, HOLD_CROWD, question->answer.running);
    } else if (mid_burst && is_launch_bound(question->load, question->victim, question->next_at)) {
        blame_on_work(question, CAUSE_LAUNCH_BOUND, HOLD_CROWD, next);
    } else if (!mid_burst && is_handoff(question)) {
        if (show_thread(question, CAUSE_HOST_SERIAL, HOLD_HANDOFF) || sleeps_at_the_door(question))
            question->answer.hold = HOLD_FIRM;
    } else {
        return false;
    }
    return true;
}

void blame_host(struct question *question)
{
    const struct blame *answer = &question->answer;
    if (question->last && question->last->end_ns > answer->time_ns)
        blame_on_work(question, CAUSE_STARVED, HOLD_NONE, question->last);
    else if (!(answer->next->thread == answer->running->thread ? blame_one_thread(question)
                                                               : blame_two_threads(question)))
        show_thread(question, CAUSE_STARVED, HOLD_NONE);
}
