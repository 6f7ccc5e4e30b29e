/* Decides whom to sample when. A round visits the threads that have run of late. A sweep lists and
 * visits all of them: now and then, and as soon as the process has used CPU time that the rounds do
 * not account for. Both are spaced by what they cost, over all processes together. */
#include "capture/native/native_sampler.h"

#include <stdlib.h>

#include "capture/native/native_thread.h"
#include "capture/process/proc.h"
#include "capture/process/thrift.h"
#include "capture/protocol/wire.h"
#include "model/base/clock.h"

#define ROUND_NS (9 * MS_NS)
#define LONGEST_POLL_NS (60 * MS_NS)
#define LONGEST_TURN_NS (25 * MS_NS) /* of one poll, which leaves the rest for the next */
#define SWEEP_NS (250 * MS_NS)
#define SLOW_SWEEP_NS SECOND_NS
#define BUSY_NS SECOND_NS /* for which a thread that has run stays in the rounds */
#define STRAY_CPU_NS (100 * US_NS)
#define OTHER_SOURCE_NS (2 * SECOND_NS)

/* The time between two, as a multiple of their cost. */
enum {
    ROUND_COST_FACTOR = 125,
    EARLY_SWEEP_COST_FACTOR = 250,
    SWEEP_COST_FACTOR = 1000
};

struct native_costs {
    int64_t round_ns, sweep_ns;
};

struct native_sampler {
    struct native_process shared;
    int32_t pid;
    struct stack_source other;
    uint32_t agent_name;
    clockid_t cpu_clock;
    proc_ids tids;
    size_t first; /* where the next round starts, so that all get a turn at the rings */
    struct native_costs costs;
    int64_t from_ns, round_ns, swept_ns;
    int64_t polled_ns[2]; /* the ends of the last poll, and of the one before */
    int64_t stray_ns;     /* the process's CPU time less its listed threads', at the last sweep */
    bool sweep_due;
    int64_t given_ns;    /* up to which the other source had given its samples, at the last poll */
    struct span written; /* the coverage as this left it */
    int64_t other_to_ns, other_ns; /* where Python's sampler last put its end, and when */
};

static struct native_costs all_costs;

/* Reading a library for the first time says little of what the next turn will cost. */
static void add_cost(int64_t *own_ns, int64_t *all_ns, int64_t cost_ns, int64_t usual_ns)
{
    int64_t change_ns = (min_ns(cost_ns, 2 * *own_ns + usual_ns) - *own_ns) / 4;
    *own_ns += change_ns;
    *all_ns += change_ns;
}

static int compare_tids(const void *left, const void *right)
{
    const int32_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static int compare_threads(const void *left, const void *right)
{
    const struct native_thread *a = left, *b = right;
    return compare_tids(&a->task.tid, &b->task.tid);
}

static void list_threads(struct native_sampler *sampler)
{
    struct native_process *shared = &sampler->shared;
    size_t known = shared->threads.count;
    if (!proc_threads(sampler->pid, &sampler->tids))
        return;
    for (size_t i = 0; i < sampler->tids.count; i++) {
        int32_t tid = sampler->tids.items[i];
        struct native_thread thread = {.task = {sampler->pid, tid}, .run = {tid}};
        if (known && bsearch(&thread, shared->threads.items, known, sizeof thread, compare_threads))
            continue;
        thread.thread = trace_thread(shared->trace, shared->process, tid);
        if (thread.thread == NO_ID || !ARRAY_PUSH(shared->threads, thread))
            shared->trace->failed = true;
    }
    if (shared->threads.count == known)
        return;
    qsort(shared->threads.items, shared->threads.count, sizeof *shared->threads.items,
          compare_threads);
    /* New threads need locked memory for their CPU lanes, which come first. */
    if (known && !native_ring_leave_room())
        for (size_t i = 0; i < shared->threads.count; i++)
            native_thread_rest(&shared->threads.items[i]);
}

/* Native samples before this stand. The other source's reads can be late, and it can take a poll
 * more to find an interpreter. */
static int64_t settled_ns(const struct native_sampler *sampler)
{
    return min_ns(sampler->polled_ns[1], sampler->given_ns);
}

static void choose_threads(struct native_sampler *sampler)
{
    struct native_process *shared = &sampler->shared;
    for (size_t i = 0; i < shared->threads.count; i++) {
        struct native_thread *thread = &shared->threads.items[i];
        bool agent = shared->trace->threads.items[thread->thread].name == sampler->agent_name;
        bool skipped = agent || sampler->other.has_thread(sampler->other.context, thread->task.tid);
        if (skipped && !thread->skipped) {
            native_runs_withdraw(&shared->runs, &thread->run, agent ? 0 : settled_ns(sampler));
            native_thread_rest(thread);
            thread->still = false;
        }
        thread->skipped = skipped;
    }
}

static void drop_ended(struct native_sampler *sampler)
{
    struct native_process *shared = &sampler->shared;
    size_t kept = 0;
    for (size_t i = 0; i < shared->threads.count; i++) {
        struct native_thread *thread = &shared->threads.items[i];
        if (!thread->ended && kept++ < i)
            shared->threads.items[kept - 1] = *thread;
        if (!thread->ended)
            continue;
        native_thread_collect(shared, thread);
        native_runs_end(&shared->runs, &thread->run,
                        min_ns(thread->run.last_ns + ROUND_NS / 2, clock_now_ns()));
        native_thread_rest(thread);
    }
    shared->threads.count = kept;
}

static bool is_busy(const struct native_thread *thread, int64_t now_ns)
{
    return !thread->met || now_ns - thread->ran_ns < BUSY_NS || !(thread->still || thread->skipped);
}

static void visit(struct native_sampler *sampler, struct native_thread *thread, int64_t now_ns)
{
    thread->task.keeps_files = now_ns - thread->ran_ns < BUSY_NS;
    native_thread_collect(&sampler->shared, thread);
    native_thread_visit(&sampler->shared, thread);
    if (!is_busy(thread, now_ns))
        native_thread_rest(thread);
}

/* `cpu_ns` was read first, so that a tick meanwhile makes this too little, and never too much. */
static int64_t stray_cpu_ns(const struct native_sampler *sampler, int64_t cpu_ns)
{
    for (size_t i = 0; i < sampler->shared.threads.count; i++)
        cpu_ns -= sampler->shared.threads.items[i].activity.cpu_ns;
    return cpu_ns;
}

static int64_t process_cpu_ns(const struct native_sampler *sampler)
{
    struct timespec used = {0};
    clock_gettime(sampler->cpu_clock, &used);
    return used.tv_sec * SECOND_NS + used.tv_nsec;
}

static bool has_met_all(const struct native_sampler *sampler)
{
    for (size_t i = 0; i < sampler->shared.threads.count; i++)
        if (!sampler->shared.threads.items[i].met)
            return false;
    return true;
}

static void take_round(struct native_sampler *sampler, int64_t now_ns)
{
    struct native_process *shared = &sampler->shared;
    int64_t cpu_ns = process_cpu_ns(sampler);
    size_t count = shared->threads.count;
    for (size_t i = 0; i < count; i++) {
        struct native_thread *thread = &shared->threads.items[(sampler->first + i) % count];
        if (!is_busy(thread, now_ns))
            continue;
        visit(sampler, thread, now_ns);
        if (clock_now_ns() - now_ns > LONGEST_TURN_NS) {
            sampler->first += i;
            break;
        }
    }
    sampler->first++;
    drop_ended(sampler);
    int64_t stray_ns = stray_cpu_ns(sampler, cpu_ns);
    if (sampler->swept_ns > sampler->round_ns)
        sampler->stray_ns = stray_ns;
    sampler->sweep_due |= stray_ns - sampler->stray_ns > STRAY_CPU_NS;
    sampler->round_ns = now_ns;
}

/* The busy ones are left to the rounds, or they would be sampled more often just as others wake. */
static void take_sweep(struct native_sampler *sampler, int64_t now_ns)
{
    struct native_process *shared = &sampler->shared;
    list_threads(sampler);
    choose_threads(sampler);
    for (size_t i = 0; i < shared->threads.count; i++) {
        struct native_thread *thread = &shared->threads.items[i];
        if (!is_busy(thread, now_ns))
            visit(sampler, thread, now_ns);
        if (now_ns - thread->run.first_ns > SWEEP_NS / 2)
            native_runs_split(&shared->runs, &thread->run);
    }
    sampler->swept_ns = now_ns;
    sampler->sweep_due = false;
}

static int64_t sweep_interval_ns(const struct native_sampler *sampler)
{
    int64_t early_ns = thrift_stretch_ns(all_costs.sweep_ns) * EARLY_SWEEP_COST_FACTOR;
    int64_t usual_ns = max_ns(thrift_stretch_ns(all_costs.sweep_ns) * SWEEP_COST_FACTOR, SWEEP_NS);
    return sampler->sweep_due ? early_ns : max_ns(early_ns, min_ns(usual_ns, SLOW_SWEEP_NS));
}

/* Python's sampler writes the same span just before, and the end that holds is the earlier. */
static void move_coverage(struct native_sampler *sampler, int64_t complete_ns, int64_t now_ns)
{
    struct native_process *shared = &sampler->shared;
    struct span *covered = &shared->trace->processes.items[shared->process].covered[SOURCE_STACKS];
    struct span own = {sampler->from_ns - shared->runs.zero_ns, complete_ns - shared->runs.zero_ns};
    if (covered->to_ns != sampler->written.to_ns) {
        sampler->other_to_ns = covered->to_ns;
        sampler->other_ns = now_ns;
    }
    if (now_ns - sampler->other_ns < OTHER_SOURCE_NS)
        own.to_ns = min_ns(own.to_ns, sampler->other_to_ns);
    if (span_length_ns(*covered) > 0)
        own.from_ns = min_ns(own.from_ns, covered->from_ns);
    own.to_ns = max_ns(own.to_ns, max_ns(own.from_ns, sampler->written.to_ns));
    sampler->written = *covered = own;
}

/* A read that hangs keeps the native threads' samples back only for a while. */
static void publish(struct native_sampler *sampler, int64_t now_ns)
{
    struct native_process *shared = &sampler->shared;
    int64_t due_ns = max_ns(settled_ns(sampler), now_ns - OTHER_SOURCE_NS);
    for (size_t i = 0; i < shared->threads.count; i++) {
        struct native_thread *thread = &shared->threads.items[i];
        if (!thread->still && thread->run.until_ns < sampler->round_ns)
            native_runs_end(&shared->runs, &thread->run, now_ns);
    }
    int64_t complete_ns = native_runs_release(&shared->runs, shared->process, due_ns);
    for (size_t i = 0; i < shared->threads.count; i++)
        if (shared->threads.items[i].run.stack)
            complete_ns = min_ns(complete_ns, shared->threads.items[i].run.first_ns);
    move_coverage(sampler, min_ns(complete_ns, sampler->round_ns), now_ns);
}

struct native_sampler *native_sampler_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                           struct stack_source other)
{
    struct native_sampler *sampler = process == NO_ID ? NULL : calloc(1, sizeof *sampler);
    struct resolver *resolver = sampler ? resolver_open(trace, process) : NULL;
    if (!resolver) {
        free(sampler);
        return NULL;
    }
    int64_t now_ns = clock_now_ns();
    *sampler = (struct native_sampler){
        .shared = {.trace = trace,
                   .process = process,
                   .resolver = resolver,
                   .runs = {trace, zero_ns}},
        .pid = trace->processes.items[process].pid,
        .other = other,
        .agent_name = trace_add_text(trace, WIRE_AGENT_NAME),
        .from_ns = now_ns,
        .polled_ns = {now_ns, now_ns},
    };
    if (clock_getcpuclockid(sampler->pid, &sampler->cpu_clock) != 0)
        sampler->cpu_clock = CLOCK_MONOTONIC; /* all time is then stray */
    return sampler;
}

void native_sampler_poll(struct native_sampler *sampler)
{
    struct native_process *shared = &sampler->shared;
    int64_t now_ns = clock_now_ns();
    int64_t interval_ns =
        max_ns(ROUND_NS, thrift_stretch_ns(all_costs.round_ns) * ROUND_COST_FACTOR);
    int64_t poll_ns = min_ns(now_ns - sampler->polled_ns[0], thrift_stretch_ns(LONGEST_POLL_NS));
    shared->reach_ns = interval_ns + poll_ns + max_ns(interval_ns, poll_ns) / 2;
    /* A steady ring's sample lasts until the next round, which is half a round on average. One late
     * poll says little. */
    int64_t usual_poll_ns = min_ns(poll_ns, sampler->polled_ns[0] - sampler->polled_ns[1]);
    shared->steady_ns = max_ns(interval_ns, usual_poll_ns) * 11 / 20;
    choose_threads(sampler);
    sampler->given_ns = sampler->other.given_to_ns(sampler->other.context);
    /* A thread's first sample is paid for only once, so it does not wait for the next round. */
    bool round_due = now_ns - sampler->round_ns >= interval_ns || !has_met_all(sampler);
    if (round_due && now_ns - sampler->swept_ns >= sweep_interval_ns(sampler)) {
        int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        take_sweep(sampler, now_ns);
        add_cost(&sampler->costs.sweep_ns, &all_costs.sweep_ns,
                 clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns, 20 * MS_NS);
    }
    if (round_due) {
        int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        take_round(sampler, clock_now_ns());
        publish(sampler, now_ns);
        add_cost(&sampler->costs.round_ns, &all_costs.round_ns,
                 clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns, 200 * US_NS);
    } else {
        move_coverage(sampler, sampler->written.to_ns + shared->runs.zero_ns, now_ns);
    }
    sampler->polled_ns[1] = sampler->polled_ns[0];
    sampler->polled_ns[0] = clock_now_ns();
}

void native_sampler_renumber(struct native_sampler *sampler, const struct renumbering *renumbering)
{
    struct native_process *shared = &sampler->shared;
    shared->process = forget_index(&renumbering->processes, shared->process);
    resolver_renumber(shared->resolver, renumbering);
    for (size_t i = 0; i < shared->threads.count; i++) {
        struct native_thread *thread = &shared->threads.items[i];
        thread->thread = forget_index(&renumbering->threads, thread->thread);
        thread->ended |= thread->thread == NO_ID;
    }
    drop_ended(sampler);
}

void native_sampler_close(struct native_sampler *sampler)
{
    if (!sampler)
        return;
    struct native_process *shared = &sampler->shared;
    int64_t now_ns = clock_now_ns();
    choose_threads(sampler);
    for (size_t i = 0; i < shared->threads.count; i++) {
        struct native_thread *thread = &shared->threads.items[i];
        native_thread_collect(shared, thread);
        if (thread->still)
            native_thread_visit(shared, thread);
        native_runs_end(&shared->runs, &thread->run, now_ns);
        native_thread_rest(thread);
    }
    if (shared->process != NO_ID) {
        native_runs_release(&shared->runs, shared->process, now_ns);
        move_coverage(sampler, now_ns, now_ns);
    }
    all_costs.round_ns -= sampler->costs.round_ns;
    all_costs.sweep_ns -= sampler->costs.sweep_ns;
    resolver_close(shared->resolver);
    free(shared->runs.held.items);
    free(shared->threads.items);
    free(sampler->tids.items);
    free(sampler);
}
