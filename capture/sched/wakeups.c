/* A tracepoint names a thread by the host's id, and perf by the id in dstop's pid namespace. The
 * two are matched as a followed thread gets a CPU. Until then its wake-up is parked in a cache,
 * where those of other processes are never read and are overwritten. */
#include "capture/sched/wakeups.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "capture/sched/kernel_calls.h"
#include "capture/sched/sched_points.h"
#include "model/base/clock.h"

/* A local packet is received in a soft interrupt, this soon after it was sent. */
#define DELIVERY_NS (200 * US_NS)

enum {
    SLOTS = 1 << 13,
    IN_HARD_INTERRUPT = 0x08 | 0x40, /* common_flags */
    IN_SOFT_INTERRUPT = 0x10,
    ASLEEP = 1, /* prev_state */
    UNINTERRUPTIBLE = 2,
    STOPPED = 4 | 8,
};

enum {
    FIELD_FLAGS,
    FIELD_TID, /* of the thread that is woken, or comes next */
    FIELD_STATE,
};

static const struct tracepoint_spec specs[POINTS] = {
    [POINT_WAKING] = {"sched/sched_waking", {"common_flags", "pid"}},
    [POINT_SWITCH] = {"sched/sched_switch", {"common_flags", "next_pid", "prev_state"}},
    [POINT_PACKET] = {"net/netif_rx", {"common_flags"}},
};

struct traced_cpu {
    struct sched_points open;
    struct blocking blocking; /* these two: of the switch that is under way */
    int32_t next_host_tid;
    int32_t host_tid; /* of the running thread, or 0 */
    int64_t sent_ns;  /* when the running thread last sent a local packet */
};

struct host_wakeup {
    int32_t host_tid;
    struct wakeup wakeup;
};

struct host_thread {
    int32_t host_tid, pid, tid;
};

struct wakeups {
    struct tracepoint points[POINTS];
    ARRAY(struct traced_cpu) cpus;
    ARRAY(int) fds; /* all of theirs */
    proc_ids tids;  /* scratch */
    ARRAY(struct host_wakeup) waiting;
    struct kernel_calls kernel;
    bool on_host, have_paused, wants_calls;
    struct host_thread threads[SLOTS];
    struct host_wakeup parked[SLOTS];
};

struct wakeups *wakeups_open(void)
{
    int root_fd = tracepoint_open_root("");
    if (root_fd < 0)
        return NULL;
    struct wakeups *wakeups = calloc(1, sizeof *wakeups);
    for (enum sched_point point = 0; wakeups && point < POINTS; point++) {
        if (!tracepoint_load(root_fd, &specs[point], &wakeups->points[point]) &&
            point != POINT_PACKET) {
            free(wakeups);
            wakeups = NULL;
        }
    }
    int cause = errno;
    close(root_fd);
    if (wakeups)
        wakeups->on_host = perf_has_host_pids();
    errno = cause;
    return wakeups;
}

bool wakeups_add_cpu(struct wakeups *wakeups, const struct perf *ring, int cpu)
{
    if (!ARRAY_RESERVE(wakeups->fds, wakeups->fds.count + POINTS))
        return false;
    while (wakeups->cpus.count <= (size_t)cpu)
        if (!ARRAY_PUSH(wakeups->cpus, (struct traced_cpu){0}))
            return false;
    struct sched_points *open = &wakeups->cpus.items[cpu].open;
    /* In a pid namespace every switch is needed, for the id of the thread that comes next. */
    bool opened = sched_points_open(open, wakeups->points, ring, cpu, !wakeups->on_host);
    for (enum sched_point point = 0; point < POINTS; point++)
        if (open->fds[REACH_ALL][point] >= 0)
            wakeups->fds.items[wakeups->fds.count++] = open->fds[REACH_ALL][point];
    return opened;
}

bool wakeups_want_calls(const struct wakeups *wakeups)
{
    return !PERF_GIVES_CALL_NUMBER && wakeups->wants_calls && !wakeups->kernel.loaded;
}

void wakeups_learn_calls(struct wakeups *wakeups)
{
    kernel_calls_load(&wakeups->kernel);
}

void wakeups_close(struct wakeups *wakeups)
{
    if (!wakeups)
        return;
    for (size_t cpu = 0; cpu < wakeups->cpus.count; cpu++)
        sched_points_reach(&wakeups->cpus.items[cpu].open, REACH_NONE, NULL, 0);
    perf_close_tracepoints(wakeups->fds.items, wakeups->fds.count);
    free(wakeups->fds.items);
    free(wakeups->tids.items);
    free(wakeups->cpus.items);
    free(wakeups->waiting.items);
    free(wakeups->kernel.functions.items);
    free(wakeups);
}

static struct blocking find_blocking(const struct wakeups *wakeups, int64_t task_state,
                                     const struct perf_sample *sample)
{
    if (!(task_state & (ASLEEP | UNINTERRUPTIBLE | STOPPED)) || !sample->has_registers ||
        (!PERF_GIVES_CALL_NUMBER && !kernel_calls_known(&wakeups->kernel)))
        return (struct blocking){0};
    enum blocking_state state = task_state & STOPPED  ? BLOCKING_STOPPED
                                : task_state & ASLEEP ? BLOCKING_ASLEEP
                                                      : BLOCKING_UNINTERRUPTIBLE;
    uint16_t call = PERF_GIVES_CALL_NUMBER
                        ? blocking_call_of_number((int64_t)sample->call_number)
                        : kernel_calls_find(&wakeups->kernel, sample->chain, sample->chain_count);
    struct blocking blocking = blocking_make(state, call, sample->arguments);
    /* In a page fault the register holds no call. */
    if (PERF_GIVES_CALL_NUMBER && state == BLOCKING_UNINTERRUPTIBLE &&
        blocking_argument_of(blocking) != BLOCKING_DESCRIPTOR)
        return blocking_make(state, 0, NULL);
    /* /proc may know more, of a call that was restarted for one. */
    return state == BLOCKING_ASLEEP && call == 0 ? (struct blocking){0} : blocking;
}

/* Whether the woken thread is known to be followed. */
static bool take_waking(struct wakeups *wakeups, const struct traced_cpu *traced,
                        const struct perf_record *record)
{
    const struct tracepoint *point = &wakeups->points[POINT_WAKING];
    int64_t flags = tracepoint_value(point, FIELD_FLAGS, record->sample->data);
    int32_t host_tid = (int32_t)tracepoint_value(point, FIELD_TID, record->sample->data);
    struct wakeup wakeup = {record->time_ns, record->pid, record->tid,
                            flags & IN_HARD_INTERRUPT || record->sample->kernel_thread};
    if (flags & IN_SOFT_INTERRUPT && record->time_ns - traced->sent_ns > DELIVERY_NS) {
        /* It is a device's, unless the packets that others send are not being recorded. */
        wakeup.by_interrupt |= traced->open.reach == REACH_ALL;
        wakeup.waker_tid = -1;
    }
    (void)ARRAY_PUSH(wakeups->waiting, (struct host_wakeup){host_tid, wakeup});
    return wakeups->threads[(uint32_t)host_tid % SLOTS].host_tid == host_tid;
}

static void take_sample(struct wakeups *wakeups, struct traced_cpu *traced,
                        const struct perf_record *record, bool followed)
{
    const struct perf_sample *sample = record->sample;
    enum sched_point id = 0;
    while (id < POINTS &&
           !tracepoint_matches(&wakeups->points[id], sample->data, sample->size_bytes))
        id++;
    if (id == POINTS)
        return;
    const struct tracepoint *point = &wakeups->points[id];
    if (id == POINT_WAKING) {
        followed = take_waking(wakeups, traced, record);
    } else if (id == POINT_SWITCH) {
        int64_t task_state = tracepoint_value(point, FIELD_STATE, sample->data);
        traced->next_host_tid = (int32_t)tracepoint_value(point, FIELD_TID, sample->data);
        wakeups->wants_calls |= followed && task_state & (ASLEEP | UNINTERRUPTIBLE);
        if (followed)
            traced->blocking = find_blocking(wakeups, task_state, sample);
    } else if (!(tracepoint_value(point, FIELD_FLAGS, sample->data) &
                 (IN_HARD_INTERRUPT | IN_SOFT_INTERRUPT))) {
        traced->sent_ns = record->time_ns;
    }
    sched_points_count(&traced->open, record->time_ns, followed);
}

static void match_ids(struct wakeups *wakeups, struct host_thread thread, bool followed)
{
    size_t slot = (uint32_t)thread.host_tid % SLOTS;
    if (!followed) {
        if (wakeups->threads[slot].host_tid == thread.host_tid) /* it has ended */
            wakeups->threads[slot].host_tid = 0;
        return;
    }
    wakeups->threads[slot] = thread;
    struct host_wakeup *parked = &wakeups->parked[slot];
    if (parked->host_tid == thread.host_tid && ARRAY_PUSH(wakeups->waiting, *parked))
        parked->host_tid = 0;
}

void wakeups_take(struct wakeups *wakeups, int cpu, const struct perf_record *record, bool followed)
{
    struct traced_cpu *traced = &wakeups->cpus.items[cpu];
    if (record->kind == PERF_TRACED) {
        take_sample(wakeups, traced, record, followed);
    } else if (record->kind == PERF_IN) {
        int32_t host_tid = wakeups->on_host ? record->tid : traced->next_host_tid;
        if (host_tid > 0)
            match_ids(wakeups, (struct host_thread){host_tid, record->pid, record->tid}, followed);
        wakeups_forget(wakeups, cpu);
        traced->host_tid = host_tid;
    } else if (record->kind == PERF_EXITED && traced->host_tid > 0) {
        match_ids(wakeups, (struct host_thread){.host_tid = traced->host_tid}, false);
    } else if (record->kind == PERF_OUT) {
        traced->blocking = (struct blocking){0};
        traced->sent_ns = 0;
    }
}

struct blocking wakeups_blocking(const struct wakeups *wakeups, int cpu)
{
    return wakeups->cpus.items[cpu].blocking;
}

void wakeups_forget(struct wakeups *wakeups, int cpu)
{
    struct traced_cpu *traced = &wakeups->cpus.items[cpu];
    traced->blocking = (struct blocking){0};
    traced->next_host_tid = traced->host_tid = 0;
    traced->sent_ns = 0;
}

static void bound_cost(struct wakeups *wakeups, struct sched_points *open, int64_t now_ns)
{
    enum sched_reach reach = sched_points_affordable(open, now_ns);
    wakeups->tids.count = 0;
    for (size_t slot = 0; reach == REACH_FOLLOWED && reach != open->reach && slot < SLOTS; slot++)
        if (wakeups->threads[slot].host_tid &&
            !ARRAY_PUSH(wakeups->tids, wakeups->threads[slot].host_tid))
            break;
    sched_points_reach(open, reach, wakeups->tids.items, wakeups->tids.count);
    wakeups->have_paused |= open->reach == REACH_NONE;
}

void wakeups_deliver(struct wakeups *wakeups,
                     void (*deliver)(int32_t pid, int32_t tid, const struct wakeup *wakeup))
{
    for (size_t i = 0; i < wakeups->waiting.count; i++) {
        const struct host_wakeup *woken = &wakeups->waiting.items[i];
        size_t slot = (uint32_t)woken->host_tid % SLOTS;
        const struct host_thread *thread = &wakeups->threads[slot];
        if (thread->host_tid == woken->host_tid)
            deliver(thread->pid, thread->tid, &woken->wakeup);
        else
            wakeups->parked[slot] = *woken;
    }
    wakeups->waiting.count = 0;
    int64_t now_ns = clock_now_ns();
    for (size_t cpu = 0; cpu < wakeups->cpus.count; cpu++)
        bound_cost(wakeups, &wakeups->cpus.items[cpu].open, now_ns);
}

bool wakeups_have_paused(const struct wakeups *wakeups)
{
    return wakeups->have_paused;
}

int wakeups_try(void)
{
    struct perf ring;
    if (!perf_open(&ring, PERF_SWITCHES, -1, 0, 0))
        return errno;
    struct wakeups *wakeups = wakeups_open();
    int cause = wakeups && wakeups_add_cpu(wakeups, &ring, 0) ? 0 : errno;
    wakeups_close(wakeups);
    perf_close(&ring);
    return cause;
}

const char *wakeups_refusal(int cause)
{
    if (cause == ENOMEM || cause == EMFILE || cause == ENFILE)
        return "there is too little locked memory or too few open files. Raise ulimit -l and "
               "ulimit -n";
    if (cause != EACCES && cause != EPERM)
        return "this kernel gives no scheduler tracepoints. It needs CONFIG_EVENT_TRACING";
    if (geteuid() != 0)
        return "the scheduler's tracepoints need root. Run dstop with sudo";
    return "the scheduler's tracepoints were refused. Run dstop on the host, or start the "
           "container with --cap-add PERFMON -v /sys/kernel/tracing:/sys/kernel/tracing:ro";
}
