/* A blocked thread's stack is read from its memory, and counts only if the thread got no turn on a
 * CPU from before its registers were read until after its stack was. */
#include "capture/native/native_thread.h"

#include <errno.h>
#include <inttypes.h>

#include "capture/symbols/unwinder.h"
#include "model/base/clock.h"

/* A requested sample that comes within this still follows on from the one before. */
#define GRACE_NS (2 * MS_NS)
#define LATE_REACH_NS (250 * US_NS)
#define RETRY_NS SECOND_NS
#define STALE_REQUEST_NS (100 * MS_NS)
/* A steady ring costs its thread a little at each turn on a CPU, so it is for turns this long. */
#define STEADY_TURN_NS (200 * US_NS)
#define LONGEST_BURST_NS (2 * SECOND_NS)

enum {
    MOST_STEADY_TURNS = 16, /* between two visits */
    PAGE_BYTES = 4 << 10,
    MOST_STACK_BYTES = 256 << 10,
    /* A trace keeps its frames for good, and recursion can make new ones without end. */
    MOST_TRACE_FRAMES = 1 << 19,
    SHORT_STACK_ADDRESSES = 4
};

struct unwound_stack {
    uint64_t addresses[RESOLVER_MOST_ADDRESSES];
    size_t count;
    bool whole;
};

static char stack_bytes[MOST_STACK_BYTES + PAGE_BYTES];

static void unwind(struct native_process *process, const struct stack_copy *copy,
                   struct unwound_stack *stack)
{
    stack->count = unwinder_walk(resolver_space(process->resolver), copy, stack->addresses,
                                 COUNT_OF(stack->addresses), &stack->whole);
}

static void add_sample(struct native_process *process, struct native_thread *thread,
                       struct unwound_stack *stack, uint16_t seen, int64_t time_ns,
                       int64_t reach_ns)
{
    if (trace_frame_count(process->trace) > MOST_TRACE_FRAMES &&
        stack->count > SHORT_STACK_ADDRESSES) {
        stack->count = SHORT_STACK_ADDRESSES;
        stack->whole = false;
        trace_add_note(process->trace, NOTE_INFO, "native-stacks-short", process->process,
                       "it has had so many different stacks that later samples keep only their "
                       "innermost frames. Record for a shorter time");
    }
    uint32_t link = resolver_stack(process->resolver, stack->addresses, stack->count,
                                   stack->whole ? 0 : resolver_cut(process->resolver), time_ns);
    if (link == NO_ID)
        native_runs_end(&process->runs, &thread->run, time_ns);
    else
        native_runs_add(&process->runs, &thread->run, link, seen, time_ns, reach_ns);
}

void native_thread_collect(struct native_process *process, struct native_thread *thread)
{
    struct stack_copy copy;
    struct unwound_stack stack;
    for (int i = 0; i < NATIVE_RING_SAMPLES && thread->ring &&
                    native_ring_take(thread->ring, stack_bytes, &copy);
         i++) {
        unwind(process, &copy, &stack);
        /* A request that is met only after a sleep may be so in a brief turn, and says little of
         * what follows. */
        bool late =
            !native_ring_is_steady(thread->ring) && thread->blocked_ns > thread->requested_ns;
        add_sample(process, thread, &stack, LABEL_SEEN_RUNNING, copy.time_ns,
                   late ? LATE_REACH_NS : process->reach_ns);
        thread->still = false;
    }
}

static void close_ring(struct native_thread *thread)
{
    native_ring_close(thread->ring);
    thread->ring = NULL;
}

void native_thread_rest(struct native_thread *thread)
{
    close_ring(thread);
    native_task_close_files(&thread->task);
}

/* A process may always have one ring. Past that, it gives up the one that it used longest ago. */
static bool make_room(struct native_process *process, int64_t now_ns)
{
    struct native_thread *oldest = NULL;
    if (!native_ring_are_plenty())
        return true;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct native_thread *other = &process->threads.items[i];
        if (other->ring && (!oldest || other->requested_ns < oldest->requested_ns))
            oldest = other;
    }
    if (!oldest)
        return true;
    native_thread_collect(process, oldest);
    if (native_ring_is_waiting(oldest->ring) && now_ns - oldest->requested_ns < STALE_REQUEST_NS)
        return false;
    close_ring(oldest);
    return true;
}

static void open_ring(struct native_process *process, struct native_thread *thread, int64_t now_ns,
                      int64_t period_ns)
{
    if (now_ns - process->refused_ns < RETRY_NS || !make_room(process, now_ns))
        return;
    thread->ring = native_ring_open(thread->task.tid, period_ns);
    if (thread->ring || errno == ESRCH)
        return;
    process->refused_ns = now_ns;
    bool scarce = errno == ENOMEM || errno == EMFILE || errno == ENFILE;
    trace_add_note(process->trace, NOTE_INFO, "native-running", process->process,
                   "native threads have no sampled stacks while they run: %s",
                   scarce ? "that needs more locked memory or open files than this user may have. "
                            "Run dstop with sudo, or raise ulimit -l and ulimit -n"
                          : "perf_event_open was refused. Run dstop with sudo, or start its "
                            "container with --cap-add PERFMON");
}

static void sample_running(struct native_process *process, struct native_thread *thread)
{
    int64_t now_ns = clock_now_ns();
    if (native_ring_is_steady(thread->ring) && now_ns - thread->blocked_ns > LONGEST_BURST_NS)
        close_ring(thread);
    if (!thread->ring)
        open_ring(process, thread, now_ns, 0);
    bool steady = native_ring_is_steady(thread->ring);
    if (thread->ring && !steady)
        native_ring_request(thread->ring);
    if (thread->run.stack && !(steady && thread->run.seen == LABEL_SEEN_RUNNING))
        thread->run.until_ns = min_ns(thread->run.until_ns, now_ns + (thread->ring ? GRACE_NS : 0));
    thread->requested_ns = thread->ran_ns = now_ns;
}

/* Requests sample short bursts unfairly: dstop may get its CPU only as a burst ends, and a request
 * that comes late is met by the next burst's start. So the thread's own CPU time sets the pace. */
static void follow_bursts(struct native_process *process, struct native_thread *thread,
                          struct native_activity before)
{
    int64_t turns = (int64_t)(thread->activity.turns - before.turns);
    if (native_ring_is_steady(thread->ring) || before.turns == 0 || turns <= 0 ||
        turns > MOST_STEADY_TURNS / 2 ||
        (thread->activity.cpu_ns - before.cpu_ns) / turns < STEADY_TURN_NS)
        return;
    close_ring(thread);
    if (!native_ring_are_plenty())
        open_ring(process, thread, clock_now_ns(), process->steady_ns);
}

static void note_hidden(struct native_process *process, struct native_thread *thread)
{
    native_runs_end(&process->runs, &thread->run, clock_now_ns());
    thread->still = true;
    trace_add_note(process->trace, NOTE_INFO, "native-blocked", process->process,
                   "native threads have no sampled stacks while they wait: dstop may not read the "
                   "process's memory. Run dstop with sudo, or start its container with --cap-add "
                   "SYS_PTRACE");
}

static void count_torn(struct native_process *process)
{
    if (!trace_recount_due(process->torn_noted, ++process->torn))
        return;
    process->torn_noted = process->torn;
    trace_add_note(process->trace, NOTE_INFO, "native-torn", process->process,
                   "native stacks that were dropped, because their thread woke while they were "
                   "read: %" PRIu64,
                   process->torn);
}

/* Reads only as far as unwinding has asked for. Beyond a stack may lie memory that a read would
 * disturb, such as CUDA's managed memory. False where dstop has no right to read. */
static bool read_blocked(struct native_process *process, struct native_thread *thread,
                         struct stack_copy *copy, struct native_activity *after,
                         struct unwound_stack *stack)
{
    uint64_t top = copy->registers.values[REGISTER_STACK];
    if (thread->deepest - top >= MOST_STACK_BYTES)
        thread->deepest = top;
    for (;;) {
        uint64_t missed = 0;
        size_t wanted = (thread->deepest | (PAGE_BYTES - 1)) + 1 - top;
        copy->size_bytes = native_task_read_stack(&thread->task, top, stack_bytes, wanted);
        if (copy->size_bytes == 0 && errno != ESRCH && errno != EFAULT)
            return false;
        if (!native_task_activity(&thread->task, after) || after->turns != thread->activity.turns)
            return true;
        struct stack_copy asking = *copy;
        asking.missed = &missed;
        unwind(process, &asking, stack);
        if (copy->size_bytes < wanted || missed < top + wanted || missed - top >= MOST_STACK_BYTES)
            return true;
        thread->deepest = missed;
    }
}

static void sample_blocked(struct native_process *process, struct native_thread *thread,
                           struct stack_copy *copy)
{
    struct native_activity after = {.turns = UINT64_MAX};
    struct unwound_stack stack = {0};
    if (!read_blocked(process, thread, copy, &after, &stack)) {
        note_hidden(process, thread);
    } else if (after.turns != thread->activity.turns || stack.count == 0) {
        count_torn(process);
        sample_running(process, thread);
    } else {
        native_thread_collect(process, thread); /* one from just before it blocked */
        add_sample(process, thread, &stack, LABEL_SEEN_BLOCKED, copy->time_ns, process->reach_ns);
        thread->blocked_ns = copy->time_ns;
        thread->activity = after;
        thread->still = true;
    }
}

void native_thread_visit(struct native_process *process, struct native_thread *thread)
{
    struct native_activity before = thread->activity;
    struct stack_copy copy = {.bytes = stack_bytes, .time_ns = clock_now_ns()};
    thread->ended = !native_task_activity(&thread->task, &thread->activity);
    bool same = thread->activity.turns == before.turns && thread->activity.cpu_ns == before.cpu_ns;
    if (thread->met && !same)
        thread->ran_ns = copy.time_ns;
    thread->met = true;
    if (thread->ended || thread->skipped)
        return;
    if (native_ring_is_steady(thread->ring) &&
        thread->activity.turns - before.turns > MOST_STEADY_TURNS)
        close_ring(thread);
    if (thread->still && same) {
        if (thread->run.stack)
            native_runs_extend(&thread->run, copy.time_ns, process->reach_ns);
        return;
    }
    thread->still = false;
    enum native_state state = native_task_state(&thread->task, &copy.registers);
    copy.time_ns = clock_now_ns();
    if (state == NATIVE_RUNNING)
        sample_running(process, thread);
    else if (state == NATIVE_BLOCKED)
        sample_blocked(process, thread, &copy);
    else if (state == NATIVE_HIDDEN)
        note_hidden(process, thread);
    else
        thread->ended = true;
    if (thread->still)
        follow_bursts(process, thread, before);
}
