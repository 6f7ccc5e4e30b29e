/* Keeps the list of a process's threads, and gives each either exact runs or sampled bins, never
 * both for the same time. covered[SOURCE_CPU] ends where the slower of the two has got to. Times
 * here are clock_now_ns()'s until they enter the trace. The trace's thread only. */
#include "capture/sched/cpu.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "capture/sched/state_tracker.h"
#include "capture/sched/switches.h"
#include "capture/sched/wakeups.h"
#include "model/base/clock.h"
#include "model/base/units.h"

/* The kernel's account of a running thread moves only at a tick, of up to 10 ms. */
#define BIN_LEAST_NS (50 * MS_NS)
#define BIN_MOST_NS (400 * MS_NS)
#define CHECK_NS SECOND_NS

enum {
    LOST_SOURCES = 1 << SOURCE_CPU | 1 << SOURCE_STATES | 1 << SOURCE_WAKEUPS,
    SWEEP_COST_FACTOR = 50 /* sweeps are spaced to take a fiftieth of a CPU */
};

enum cpu_tracking {
    WATCH_NONE,
    WATCH_EXACT,
    WATCH_SAMPLED
};

struct task {
    int32_t tid;
    uint32_t thread;
    uint32_t name; /* the system's; a different one in the trace is the program's own, and stays */
    enum cpu_tracking watch;
    bool ran;           /* since its name was read */
    int64_t sampled_ns; /* where its next bin starts; 0 when it has had none */
    int64_t counted_ns; /* the CPU time that is accounted for; -1 when that is not known */
};

struct cpu {
    struct trace *trace;
    uint32_t process, exact_label, sampled_label;
    int32_t pid;
    int64_t zero_ns, from_ns, swept_ns, checked_ns, bin_ns;
    struct switches *switches; /* NULL once perf is known to be of no use */
    switch_events events;
    struct state_tracker *states;
    struct intern *ids; /* tid to task */
    ARRAY(struct task) tasks;
    proc_ids tids;
    bool sampling, births, noted_wakeups;
    char online[128]; /* the CPUs that were online at the start */
};

static void set_name(struct cpu *cpu, struct task *task, uint32_t name)
{
    struct thread *thread = &cpu->trace->threads.items[task->thread];
    if (thread->name == 0 || thread->name == task->name)
        thread->name = name;
    task->name = name;
}

static void read_name(struct cpu *cpu, struct task *task)
{
    char name[64];
    ssize_t length = proc_read(name, sizeof name, "/proc/%d/task/%d/comm", cpu->pid, task->tid);
    task->ran = false;
    if (length <= 0)
        return;
    name[length - 1] = '\0';
    set_name(cpu, task, trace_add_text(cpu->trace, name));
}

/* Finds, or else adds. */
static uint32_t find_task(struct cpu *cpu, int32_t tid)
{
    uint32_t id = intern_find(cpu->ids, &tid, sizeof tid);
    if (id != NO_ID)
        return id;
    struct task task = {.tid = tid, .thread = trace_thread(cpu->trace, cpu->process, tid)};
    if (task.thread != NO_ID && ARRAY_RESERVE(cpu->tasks, cpu->tasks.count + 1))
        id = intern_add(cpu->ids, &tid, sizeof tid);
    if (id == NO_ID) {
        cpu->trace->failed = true;
        return NO_ID;
    }
    read_name(cpu, &task);
    cpu->tasks.items[cpu->tasks.count++] = task;
    return id;
}

static struct span in_trace(const struct cpu *cpu, struct span span)
{
    return (struct span){max_ns(span.from_ns, cpu->from_ns) - cpu->zero_ns,
                         span.to_ns - cpu->zero_ns};
}

static void add_slice(struct cpu *cpu, struct task *task, struct span span, uint32_t label,
                      uint32_t arg)
{
    span = in_trace(cpu, span);
    task->ran = true;
    if (span_length_ns(span) > 0)
        trace_add_slice(cpu->trace, trace_lane(cpu->trace, LANE_CPU, task->thread),
                        (struct slice){span.from_ns, span.to_ns, label, arg});
}

static void add_loss(struct cpu *cpu, uint32_t thread, struct span span, uint64_t count)
{
    span = in_trace(cpu, span);
    if (span.from_ns <= span.to_ns)
        trace_add_loss(cpu->trace, (struct loss){cpu->process, thread, LOST_SOURCES, span, count});
}

/* CPU time that does not fit in the bin, because a tick came late, goes into the next. */
static void add_bin(struct cpu *cpu, struct task *task, int64_t now_ns)
{
    int64_t total_ns = proc_cpu_time_ns(cpu->pid, task->tid);
    struct span bin = {max_ns(task->sampled_ns, cpu->from_ns), now_ns};
    task->sampled_ns = now_ns;
    if (task->counted_ns < 0 || total_ns < task->counted_ns) {
        task->counted_ns = total_ns;
        return;
    }
    int64_t used_us = min_ns(total_ns - task->counted_ns, span_length_ns(bin)) / US_NS;
    used_us = min_ns(used_us, INT32_MAX);
    task->counted_ns += used_us * US_NS;
    if (used_us > 0)
        add_slice(cpu, task, bin, cpu->sampled_label, (uint32_t)used_us);
}

static void find_running(struct cpu *cpu, int32_t tid)
{
    char text[1024];
    proc_read(text, sizeof text, "/proc/%d/task/%d/stat", cpu->pid, tid);
    if (proc_stat_field(text, 3)[0] == 'R')
        switches_find_running(cpu->switches, tid, (int)strtol(proc_stat_field(text, 39), NULL, 10));
}

static void note_sampling(struct cpu *cpu, const char *which, const char *why)
{
    cpu->sampling = true;
    trace_add_note(cpu->trace, NOTE_INFO, "cpu-sampled", cpu->process,
                   "CPU time of %s is sampled in bins of %s or more, which miss a thread's last "
                   "moments and threads that end sooner: %s",
                   which, units_time(BIN_LEAST_NS).text, why);
}

static enum cpu_tracking start_watching(struct cpu *cpu, int32_t tid)
{
    if (!cpu->switches)
        return WATCH_SAMPLED;
    if (switches_see_all(cpu->switches) || switches_add(cpu->switches, tid)) {
        find_running(cpu, tid);
        return WATCH_EXACT;
    }
    int cause = errno;
    if (cause == ESRCH)
        return WATCH_NONE;
    if (cause == ENOMEM || cause == EMFILE || cause == ENFILE)
        note_sampling(cpu, "some threads",
                      "they need more locked memory or open files than this user may have. Run "
                      "dstop with sudo, or raise ulimit -l and ulimit -n");
    else if (!cpu->sampling)
        note_sampling(cpu, "its threads", cpu_refusal(cause));
    return WATCH_SAMPLED;
}

/* A thread that is met late has used all its CPU time since the sweep before. */
static void meet(struct cpu *cpu, struct task *task)
{
    bool known = task->sampled_ns != 0 || task->counted_ns < 0;
    if (!switches_see_all(cpu->switches)) {
        if (!known) {
            task->sampled_ns = cpu->swept_ns;
            task->counted_ns = cpu->swept_ns ? 0 : -1;
        }
        add_bin(cpu, task, clock_now_ns());
    }
    task->watch = start_watching(cpu, task->tid);
    if (task->watch != WATCH_NONE)
        state_tracker_watch(cpu->states, task->tid, task->watch == WATCH_EXACT);
    cpu->births |= task->watch == WATCH_EXACT; /* it may have started one just before */
}

static void sweep(struct cpu *cpu)
{
    int64_t now_ns = clock_now_ns(), spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    cpu->births = false;
    proc_threads(cpu->pid, &cpu->tids);
    for (size_t i = 0; i < cpu->tids.count; i++) {
        uint32_t id = find_task(cpu, cpu->tids.items[i]);
        if (id != NO_ID && cpu->tasks.items[id].watch == WATCH_NONE)
            meet(cpu, &cpu->tasks.items[id]);
        else if (id != NO_ID && cpu->tasks.items[id].watch == WATCH_SAMPLED)
            add_bin(cpu, &cpu->tasks.items[id], clock_now_ns());
    }
    spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - spent_ns;
    cpu->bin_ns = min_ns(max_ns(spent_ns * SWEEP_COST_FACTOR, BIN_LEAST_NS), BIN_MOST_NS);
    cpu->swept_ns = now_ns;
}

static void take_birth(struct cpu *cpu, struct task *task, const struct switch_event *event)
{
    uint32_t parent = intern_find(cpu->ids, &event->parent_tid, sizeof event->parent_tid);
    if (task->name == 0 && parent != NO_ID)
        set_name(cpu, task, cpu->tasks.items[parent].name);
    if (task->watch != WATCH_NONE || switches_see_all(cpu->switches))
        return;
    task->sampled_ns = event->span.from_ns;
    task->counted_ns = 0;
    cpu->births = true;
    if (proc_cpu_time_ns(cpu->pid, task->tid) < 0)
        trace_add_note(cpu->trace, NOTE_INFO, "cpu-brief-threads", cpu->process,
                       "some threads ended before they could be watched, so their CPU time is not "
                       "known. Run dstop with sudo to watch each thread from its start");
}

static void take_event(struct cpu *cpu, const struct switch_event *event)
{
    uint32_t id = event->tid > 0 ? find_task(cpu, event->tid) : NO_ID;
    if (event->kind == SWITCH_LOST)
        add_loss(cpu, id == NO_ID ? NO_ID : cpu->tasks.items[id].thread, event->span, event->lost);
    if (id == NO_ID)
        return;
    struct task *task = &cpu->tasks.items[id];
    if (event->kind == SWITCH_RUN) {
        add_slice(cpu, task, event->span, cpu->exact_label, 0);
    } else if (event->kind == SWITCH_BORN) {
        take_birth(cpu, task, event);
    } else if (event->kind == SWITCH_NAMED) {
        set_name(cpu, task, trace_add_text(cpu->trace, event->name));
        task->ran = true; /* names from two CPUs may come out of order */
    } else if (event->kind == SWITCH_ENDED) {
        task->watch = WATCH_NONE;
        task->counted_ns = -1;
    }
}

static int64_t take_events(struct cpu *cpu)
{
    if (!cpu->switches)
        return clock_now_ns();
    int64_t complete_ns = switches_take(cpu->switches, &cpu->events);
    bool lost = false;
    for (size_t i = 0; i < cpu->events.count; i++) {
        take_event(cpu, &cpu->events.items[i]);
        lost |= cpu->events.items[i].kind == SWITCH_LOST;
    }
    cpu->births |= lost;
    if (lost && proc_threads(cpu->pid, &cpu->tids))
        for (size_t i = 0; i < cpu->tids.count; i++)
            find_running(cpu, cpu->tids.items[i]);
    return complete_ns;
}

static void read_online(char *text, size_t size)
{
    proc_read(text, size, "/sys/devices/system/cpu/online");
}

/* A change of power mode can bring a CPU online, and no ring watches that one. */
static void check_cpus(struct cpu *cpu, int64_t now_ns)
{
    char online[sizeof cpu->online];
    read_online(online, sizeof online);
    if (!switches_see_all(cpu->switches) || !online[0] || strcmp(online, cpu->online) == 0)
        return;
    add_loss(cpu, NO_ID, (struct span){cpu->checked_ns, now_ns}, 1);
    note_sampling(cpu, "its threads", "the set of online CPUs changed. Record again");
    switches_close(cpu->switches);
    cpu->switches = NULL;
    cpu->events.count = 0;
    for (size_t i = 0; i < cpu->tasks.count; i++) {
        cpu->tasks.items[i].watch = WATCH_NONE;
        cpu->tasks.items[i].counted_ns = -1;
    }
    sweep(cpu);
}

static void advance_states(struct cpu *cpu, int64_t complete_ns, bool last)
{
    state_tracker_advance(cpu->states, &cpu->events, complete_ns, last);
    if (!cpu->switches)
        return;
    struct wakeup_status status = switches_wakeup_status();
    struct span *covered = cpu->trace->processes.items[cpu->process].covered;
    struct span woken =
        span_clip(covered[SOURCE_STATES], (struct span){status.from_ns - cpu->zero_ns, TIME_MAX});
    if (status.from_ns != TIME_MAX && span_length_ns(woken) > 0)
        covered[SOURCE_WAKEUPS] = woken;
    if (status.refusal && !cpu->noted_wakeups)
        trace_add_note(
            cpu->trace, NOTE_INFO, "no-wakeups", NO_ID,
            "who woke each thread is not recorded, and what it waited for is sampled: %s",
            wakeups_refusal(status.refusal));
    else if (status.have_paused && !cpu->noted_wakeups)
        trace_add_note(
            cpu->trace, NOTE_INFO, "wakeups-paused", NO_ID,
            "recorded threads waited more than 10,000 times a second on one CPU, so dstop paused "
            "its tracepoints there to keep them fast. Some waits have no waker, and a "
            "sampled reason");
    cpu->noted_wakeups = status.refusal || status.have_paused;
}

static void advance(struct cpu *cpu, bool last)
{
    int64_t complete_ns = take_events(cpu), now_ns = clock_now_ns();
    advance_states(cpu, complete_ns, last);
    bool check = last || now_ns - cpu->checked_ns >= CHECK_NS;
    bool bin_due = cpu->sampling && now_ns - cpu->swept_ns >= cpu->bin_ns;
    if (!switches_see_all(cpu->switches) && (check || bin_due || cpu->births))
        sweep(cpu);
    if (check) {
        check_cpus(cpu, now_ns);
        for (size_t i = 0; i < cpu->tasks.count; i++)
            if (last || cpu->tasks.items[i].ran)
                read_name(cpu, &cpu->tasks.items[i]);
        cpu->checked_ns = now_ns;
    }
    if (cpu->sampling)
        complete_ns = min_ns(complete_ns, cpu->swept_ns);
    cpu->trace->processes.items[cpu->process].covered[SOURCE_CPU] =
        in_trace(cpu, (struct span){cpu->from_ns, max_ns(complete_ns, cpu->from_ns)});
}

static void release(struct cpu *cpu)
{
    switches_close(cpu->switches);
    state_tracker_close(cpu->states);
    intern_close(cpu->ids);
    free(cpu->events.items);
    free(cpu->tasks.items);
    free(cpu->tids.items);
    free(cpu);
}

struct cpu *cpu_open(struct trace *trace, uint32_t process, int64_t zero_ns)
{
    struct cpu *cpu = process == NO_ID ? NULL : calloc(1, sizeof *cpu);
    if (!cpu)
        return NULL;
    *cpu = (struct cpu){
        .trace = trace,
        .process = process,
        .pid = trace->processes.items[process].pid,
        .zero_ns = zero_ns,
        .exact_label = trace_add_label(trace, &(struct label){.kind = SLICE_CPU}),
        .sampled_label = trace_add_label(trace, &(struct label){.kind = SLICE_CPU_SAMPLED}),
        .ids = intern_open(),
    };
    read_online(cpu->online, sizeof cpu->online);
    cpu->switches = switches_open(cpu->pid);
    cpu->states = state_tracker_open(trace, process, zero_ns, switches_see_all(cpu->switches));
    if (!cpu->ids || !cpu->switches || !cpu->states) {
        release(cpu);
        return NULL;
    }
    sweep(cpu);
    cpu->from_ns = cpu->checked_ns = clock_now_ns();
    return cpu;
}

void cpu_poll(struct cpu *cpu)
{
    if (cpu)
        advance(cpu, false);
}

void cpu_set_gil(struct cpu *cpu, uint64_t address, uint64_t size_bytes)
{
    state_tracker_set_gil(cpu->states, address, size_bytes);
}

void cpu_renumber(struct cpu *cpu, const struct renumbering *renumbering)
{
    struct intern *ids = intern_open();
    size_t kept = 0;
    state_tracker_renumber(cpu->states, renumbering);
    cpu->process = forget_index(&renumbering->processes, cpu->process);
    for (size_t i = 0; ids && i < cpu->tasks.count; i++) {
        struct task task = cpu->tasks.items[i];
        task.thread = forget_index(&renumbering->threads, task.thread);
        if (task.thread != NO_ID && intern_add(ids, &task.tid, sizeof task.tid) != NO_ID)
            cpu->tasks.items[kept++] = task;
    }
    cpu->tasks.count = kept;
    cpu->trace->failed |= !ids;
    if (ids) {
        intern_close(cpu->ids);
        cpu->ids = ids;
    }
}

void cpu_close(struct cpu *cpu)
{
    if (!cpu)
        return;
    advance(cpu, true);
    release(cpu);
}

const char *cpu_refusal(int cause)
{
    char text[8192];
    proc_read(text, sizeof text, "/proc/self/status");
    bool filtered = strstr(text, "\nSeccomp:\t2") != NULL;
    if (cause == EPERM && filtered)
        return "a seccomp filter, such as Docker's, blocks perf_event_open. Start the container "
               "with --cap-add PERFMON, or run dstop on the host";
    if (cause != EACCES && cause != EPERM)
        return "this kernel gives no perf context-switch records";
    if (geteuid() == 0)
        return "perf_event_open was refused. In a container, start it with --cap-add PERFMON "
               "--cap-add SYS_PTRACE";
    return "perf_event_open was refused. Run dstop with sudo, or: sudo sysctl "
           "kernel.perf_event_paranoid=2";
}
