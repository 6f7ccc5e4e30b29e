/* Puts the events of all CPUs in order, and gives each to its thread's machine. A look in /proc is
 * one more event, so it counts only for the wait that it fell into. */
#include "capture/sched/state_tracker.h"

#include <stdlib.h>
#include <string.h>

#include "capture/process/proc.h"
#include "capture/sched/state_machine.h"
#include "model/base/clock.h"

/* At each tick, states that have lasted for longer than the age are cut. Each thread adds a little
 * to the age, so that thousands of sleeping ones write few slices. */
#define CUT_TICK_NS (50 * MS_NS)
#define CUT_AGE_NS (200 * MS_NS)
#define CUT_AGE_FOR_THREAD_NS MS_NS
/* A thread that has exited still runs for a moment, and must not be taken for a new one. */
#define GONE_KEPT_NS SECOND_NS

enum {
    LOOK_COST_FACTOR = 100 /* looks are spaced to take a hundredth of a CPU */
};

struct tracked {
    int32_t tid;
    bool recorded;
    bool puzzling; /* since the last look, it has blocked for no known reason */
    /* Without records: the kernel's sum of its waits for a core, and the part not yet shown. */
    int64_t delay_ns, owed_ns;
    struct state_machine machine;
};

struct state_tracker {
    struct state_lanes lanes;
    uint32_t process;
    int64_t from_ns, cut_ns, next_look_ns;
    int64_t blind_ns;   /* any thread's records may be missing up to here */
    struct intern *ids; /* tid to thread */
    ARRAY(struct tracked) threads;
    size_t living;        /* at the last tick */
    switch_events events; /* not yet taken */
    bool sees_all, noted;
};

struct state_tracker *state_tracker_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                         bool sees_all)
{
    struct state_tracker *tracker = malloc(sizeof *tracker);
    if (!tracker)
        return NULL;
    *tracker = (struct state_tracker){
        .lanes = {.trace = trace, .pid = trace->processes.items[process].pid, .zero_ns = zero_ns},
        .process = process,
        .from_ns = clock_now_ns(),
        .ids = intern_open(),
        .sees_all = sees_all,
    };
    tracker->blind_ns = tracker->from_ns;
    if (tracker->ids)
        return tracker;
    free(tracker);
    return NULL;
}

void state_tracker_close(struct state_tracker *tracker)
{
    if (!tracker)
        return;
    state_lanes_release(&tracker->lanes);
    intern_close(tracker->ids);
    free(tracker->threads.items);
    free(tracker->events.items);
    free(tracker);
}

void state_tracker_set_gil(struct state_tracker *tracker, uint64_t address, uint64_t size_bytes)
{
    tracker->lanes.gil_address = address;
    tracker->lanes.gil_bytes = size_bytes;
}

/* Finds, or else adds. The pointer is good until the next call. */
static struct tracked *find_thread(struct state_tracker *tracker, int32_t tid)
{
    uint32_t id = intern_find(tracker->ids, &tid, sizeof tid);
    if (id != NO_ID)
        return &tracker->threads.items[id];
    uint32_t thread = trace_thread(tracker->lanes.trace, tracker->process, tid);
    if (thread == NO_ID || !ARRAY_RESERVE(tracker->threads, tracker->threads.count + 1) ||
        intern_add(tracker->ids, &tid, sizeof tid) == NO_ID) {
        tracker->lanes.trace->failed = true;
        return NULL;
    }
    struct tracked *added = &tracker->threads.items[tracker->threads.count++];
    *added = (struct tracked){
        .tid = tid, .recorded = true, .delay_ns = -1, .machine.lane.thread = thread};
    state_machine_blind(&tracker->lanes, &added->machine,
                        (struct span){tracker->blind_ns, tracker->blind_ns});
    return added;
}

static void look_at_recorded(struct state_tracker *tracker, struct tracked *thread)
{
    struct switch_event look = {.kind = SWITCH_SEEN, .tid = thread->tid};
    look.span.from_ns = clock_now_ns();
    look.blocking = blocking_read(tracker->lanes.pid, thread->tid);
    look.span.to_ns = clock_now_ns();
    thread->puzzling = false;
    tracker->lanes.trace->failed |= !ARRAY_PUSH(tracker->events, look);
}

/* /proc calls a thread runnable whether or not it has a core, but it sums the time without one. */
static enum stretch_phase share_core(const struct state_tracker *tracker, struct tracked *thread,
                                     int64_t length_ns)
{
    char text[128];
    proc_read(text, sizeof text, "/proc/%d/task/%d/schedstat", tracker->lanes.pid, thread->tid);
    int64_t delay_ns = strtoll(text + strcspn(text, " "), NULL, 10);
    if (thread->delay_ns >= 0)
        thread->owed_ns = min_ns(thread->owed_ns + delay_ns - thread->delay_ns, 4 * length_ns);
    thread->delay_ns = delay_ns;
    if (thread->owed_ns < length_ns / 2)
        return PHASE_RUNNING;
    thread->owed_ns -= length_ns;
    return PHASE_READY;
}

static void look_at_unrecorded(struct state_tracker *tracker, struct tracked *thread)
{
    struct stretch seen = {.blocking = blocking_read(tracker->lanes.pid, thread->tid),
                           .phase = PHASE_BLOCKED};
    seen.span = (struct span){thread->machine.now.span.to_ns, clock_now_ns()};
    if (seen.blocking.state == BLOCKING_RUNNABLE)
        seen.phase = share_core(tracker, thread, span_length_ns(seen.span));
    else if (seen.blocking.state == BLOCKING_GONE)
        seen.phase = PHASE_GONE;
    else if (seen.blocking.state == BLOCKING_UNKNOWN)
        seen.phase = PHASE_UNKNOWN;
    state_machine_assume(&tracker->lanes, &thread->machine, seen);
}

static void look_at(struct state_tracker *tracker, struct tracked *thread)
{
    if (thread->machine.now.phase == PHASE_GONE)
        return;
    if (!thread->recorded)
        look_at_unrecorded(tracker, thread);
    else if (thread->puzzling || state_machine_wonders(&thread->machine))
        look_at_recorded(tracker, thread);
}

static void pay_for_looks(struct state_tracker *tracker, int64_t began_cpu_ns)
{
    int64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns;
    tracker->next_look_ns =
        max_ns(tracker->next_look_ns, clock_now_ns()) + spent_ns * LOOK_COST_FACTOR;
}

static void look_around(struct state_tracker *tracker)
{
    int64_t began_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < tracker->threads.count; i++)
        look_at(tracker, &tracker->threads.items[i]);
    pay_for_looks(tracker, began_cpu_ns);
}

void state_tracker_watch(struct state_tracker *tracker, int32_t tid, bool recorded)
{
    struct tracked *thread = find_thread(tracker, tid);
    if (!thread)
        return;
    thread->recorded = recorded;
    if (!recorded || !tracker->sees_all)
        state_machine_blind(&tracker->lanes, &thread->machine,
                            (struct span){thread->machine.now.span.to_ns, clock_now_ns()});
    int64_t began_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    look_at(tracker, thread);
    if (!recorded)
        pay_for_looks(tracker, began_cpu_ns);
}

static int64_t order_ns(const struct switch_event *event)
{
    return event->kind == SWITCH_SEEN ? event->span.to_ns : event->span.from_ns;
}

static int compare_events(const void *left, const void *right)
{
    const struct switch_event *a = left, *b = right;
    if (order_ns(a) != order_ns(b))
        return order_ns(a) < order_ns(b) ? -1 : 1;
    if (a->kind != b->kind) /* a loss begins where the last record was */
        return a->kind == SWITCH_LOST   ? -1
               : b->kind == SWITCH_LOST ? 1
                                        : (int)a->kind - (int)b->kind;
    return (a->span.to_ns > b->span.to_ns) - (a->span.to_ns < b->span.to_ns);
}

static void take_loss(struct state_tracker *tracker, const struct switch_event *loss)
{
    for (size_t i = 0; i < tracker->threads.count; i++) {
        struct tracked *thread = &tracker->threads.items[i];
        if (thread->recorded && (loss->tid == 0 || loss->tid == thread->tid))
            state_machine_blind(&tracker->lanes, &thread->machine, loss->span);
    }
    if (loss->tid == 0)
        tracker->blind_ns = max_ns(tracker->blind_ns, loss->span.to_ns);
}

static void take_event(struct state_tracker *tracker, const struct switch_event *event)
{
    if (event->kind == SWITCH_LOST && span_length_ns(event->span) > 0)
        take_loss(tracker, event);
    if (event->kind == SWITCH_LOST || event->tid <= 0)
        return;
    struct tracked *thread = find_thread(tracker, event->tid);
    if (!thread || !thread->recorded)
        return;
    thread->puzzling |= event->kind == SWITCH_RUN && event->end == RUN_BLOCKED &&
                        event->blocking.state == BLOCKING_UNKNOWN;
    state_machine_take(&tracker->lanes, &thread->machine, event);
}

static void take_events(struct state_tracker *tracker, const switch_events *events,
                        int64_t complete_ns)
{
    switch_events *all = &tracker->events;
    for (size_t i = 0; i < events->count; i++) {
        enum switch_kind kind = events->items[i].kind;
        if (kind != SWITCH_NAMED && kind != SWITCH_ENDED &&
            (kind != SWITCH_BORN || tracker->sees_all))
            tracker->lanes.trace->failed |= !ARRAY_PUSH(*all, events->items[i]);
    }
    if (all->count == 0)
        return;
    qsort(all->items, all->count, sizeof *all->items, compare_events);
    size_t taken = 0;
    for (; taken < all->count && order_ns(&all->items[taken]) < complete_ns; taken++)
        take_event(tracker, &all->items[taken]);
    all->count -= taken;
    memmove(all->items, all->items + taken, all->count * sizeof *all->items);
}

static bool ended_before(const struct tracked *thread, int64_t time_ns)
{
    return thread->machine.now.phase == PHASE_GONE && thread->machine.now.span.to_ns < time_ns;
}

/* Those that the trace has forgotten go too. */
static void drop_threads(struct state_tracker *tracker, int64_t ended_ns)
{
    struct intern *ids = intern_open();
    size_t kept = 0;
    tracker->lanes.trace->failed |= !ids;
    if (!ids)
        return;
    for (size_t i = 0; i < tracker->threads.count; i++) {
        const struct tracked *thread = &tracker->threads.items[i];
        if (thread->machine.lane.thread != NO_ID && !ended_before(thread, ended_ns) &&
            intern_add(ids, &thread->tid, sizeof thread->tid) != NO_ID)
            tracker->threads.items[kept++] = *thread;
    }
    tracker->threads.count = kept;
    intern_close(tracker->ids);
    tracker->ids = ids;
}

/* Gives the time up to which every lane is written. */
static int64_t cut_old(struct state_tracker *tracker, int64_t complete_ns, bool all)
{
    int64_t age_ns = max_ns(CUT_AGE_NS, (int64_t)tracker->living * CUT_AGE_FOR_THREAD_NS);
    int64_t written_ns = complete_ns;
    size_t long_gone = 0;
    tracker->living = 0;
    for (size_t i = 0; i < tracker->threads.count; i++) {
        struct tracked *thread = &tracker->threads.items[i];
        struct state_machine *machine = &thread->machine;
        int64_t known_ns = thread->recorded ? complete_ns : machine->now.span.to_ns;
        if (all || complete_ns - state_machine_unwritten_ns(machine) > age_ns)
            state_machine_cut(&tracker->lanes, machine, known_ns);
        written_ns = min_ns(written_ns, state_machine_unwritten_ns(machine));
        tracker->living += machine->now.phase != PHASE_GONE;
        long_gone += ended_before(thread, complete_ns - GONE_KEPT_NS);
    }
    if (long_gone > tracker->threads.count / 2)
        drop_threads(tracker, complete_ns - GONE_KEPT_NS);
    return all ? complete_ns : written_ns;
}

void state_tracker_advance(struct state_tracker *tracker, const switch_events *events,
                           int64_t complete_ns, bool last)
{
    struct trace *trace = tracker->lanes.trace;
    take_events(tracker, events, complete_ns);
    if (last || clock_now_ns() >= tracker->next_look_ns)
        look_around(tracker);
    if (!last && complete_ns - tracker->cut_ns < CUT_TICK_NS)
        return;
    tracker->cut_ns = complete_ns;
    int64_t written_ns = max_ns(cut_old(tracker, complete_ns, last), tracker->from_ns);
    struct span *covered = &trace->processes.items[tracker->process].covered[SOURCE_STATES];
    *covered = (struct span){tracker->from_ns - tracker->lanes.zero_ns,
                             max_ns(covered->to_ns, written_ns - tracker->lanes.zero_ns)};
    if (tracker->lanes.thinned && !tracker->noted)
        trace_add_note(trace, NOTE_INFO, "states-thinned", tracker->process,
                       "a thread changed its state more than 5,000 times a second. Some of its "
                       "brief states are sampled, once a millisecond");
    tracker->noted = tracker->lanes.thinned;
}

void state_tracker_renumber(struct state_tracker *tracker, const struct renumbering *renumbering)
{
    tracker->process = forget_index(&renumbering->processes, tracker->process);
    for (size_t i = 0; i < tracker->threads.count; i++) {
        uint32_t *thread = &tracker->threads.items[i].machine.lane.thread;
        *thread = forget_index(&renumbering->threads, *thread);
    }
    drop_threads(tracker, TIME_MIN);
}
