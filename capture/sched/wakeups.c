/* A tracepoint names a thread by the host's id, and perf by the id in dstop's pid namespace. The
 * two are matched as a followed thread gets a CPU. Until then its wake-up is parked in a cache,
 * where those of other processes are never read and are overwritten.
 *
 * Every process on a CPU pays for its tracepoints, so they pause where they fire too often. */
#include "capture/sched/wakeups.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "capture/sched/kernel_calls.h"
#include "capture/sched/tracepoint.h"
#include "model/base/clock.h"

#define HOST_PID_NAMESPACE UINT64_C(0xeffffffc)
/* A local packet is received in a soft interrupt, this soon after it was sent. */
#define DELIVERY_NS (200 * US_NS)
/* Each record takes this from its CPU's allowance, which grows with time: 10,000 waits a second.
 * A CPU pauses when it owes the most, and goes on when it owes half of that. */
#define RECORD_NS (50 * US_NS)
#define OWED_MOST_NS (500 * MS_NS)

enum {
    SLOTS = 1 << 13,
    IN_HARD_INTERRUPT = 0x08 | 0x40, /* common_flags */
    IN_SOFT_INTERRUPT = 0x10,
    ASLEEP = 1, /* prev_state */
    UNINTERRUPTIBLE = 2,
    STOPPED = 4 | 8,
};

enum point {
    POINT_WAKING,
    POINT_SWITCH,
    POINT_PACKET, /* the only one that may be missing */
    POINTS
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
    int fds[POINTS];
    struct blocking blocking; /* these two: of the switch that is under way */
    int32_t next_host_tid;
    int64_t sent_ns; /* when the running thread last sent a local packet */
    int64_t paid_ns; /* when the allowance will have paid for its records */
    bool paused;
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
    ARRAY(struct host_wakeup) waiting;
    struct kernel_calls kernel;
    bool on_host, have_paused;
    struct host_thread threads[SLOTS];
    struct host_wakeup parked[SLOTS];
};

struct wakeups *wakeups_open(void)
{
    int root_fd = tracepoint_open_root();
    if (root_fd < 0)
        return NULL;
    struct wakeups *wakeups = calloc(1, sizeof *wakeups);
    for (enum point point = 0; wakeups && point < POINTS; point++) {
        if (!tracepoint_load(root_fd, &specs[point], &wakeups->points[point]) &&
            point != POINT_PACKET) {
            free(wakeups);
            wakeups = NULL;
        }
    }
    int cause = errno;
    close(root_fd);
    if (wakeups)
        wakeups->on_host = proc_namespace(getpid(), "pid") == HOST_PID_NAMESPACE;
    errno = cause;
    return wakeups;
}

bool wakeups_add_cpu(struct wakeups *wakeups, const struct perf *ring, int cpu)
{
    /* In a pid namespace every switch is needed, for the id of the thread that comes next. */
    const char *filters[POINTS] = {[POINT_SWITCH] = wakeups->on_host ? "prev_state & 15" : NULL};
    if (!ARRAY_RESERVE(wakeups->fds, wakeups->fds.count + POINTS))
        return false;
    while (wakeups->cpus.count <= (size_t)cpu)
        if (!ARRAY_PUSH(wakeups->cpus, (struct traced_cpu){.fds = {-1, -1, -1}}))
            return false;
    for (enum point point = 0; point < POINTS && wakeups->points[point].id; point++) {
        int fd = perf_add_tracepoint(ring, cpu, wakeups->points[point].id, filters[point],
                                     point == POINT_SWITCH && !PERF_GIVES_CALL_NUMBER);
        wakeups->cpus.items[cpu].fds[point] = fd;
        if (fd >= 0)
            wakeups->fds.items[wakeups->fds.count++] = fd;
        else if (point != POINT_PACKET)
            return false;
    }
    return true;
}

void wakeups_learn_calls(struct wakeups *wakeups)
{
    if (!PERF_GIVES_CALL_NUMBER)
        kernel_calls_load(&wakeups->kernel);
}

void wakeups_close(struct wakeups *wakeups)
{
    if (!wakeups)
        return;
    perf_close_tracepoints(wakeups->fds.items, wakeups->fds.count);
    free(wakeups->fds.items);
    free(wakeups->cpus.items);
    free(wakeups->waiting.items);
    free(wakeups->kernel.functions.items);
    free(wakeups);
}

static void set_paused(struct traced_cpu *traced, bool paused)
{
    traced->paused = paused;
    for (enum point point = 0; point < POINTS; point++)
        if (traced->fds[point] >= 0)
            perf_enable(traced->fds[point], !paused);
}

static void count_record(struct wakeups *wakeups, struct traced_cpu *traced, int64_t time_ns)
{
    traced->paid_ns = max_ns(traced->paid_ns, time_ns) + RECORD_NS;
    if (traced->paid_ns - time_ns > OWED_MOST_NS && !traced->paused) {
        set_paused(traced, true);
        wakeups->have_paused = true;
    }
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

static void take_waking(struct wakeups *wakeups, const struct traced_cpu *traced,
                        const struct perf_record *record)
{
    const struct tracepoint *point = &wakeups->points[POINT_WAKING];
    int64_t flags = tracepoint_value(point, FIELD_FLAGS, record->sample->data);
    bool soft = flags & IN_SOFT_INTERRUPT && record->time_ns - traced->sent_ns > DELIVERY_NS;
    struct host_wakeup woken = {
        (int32_t)tracepoint_value(point, FIELD_TID, record->sample->data),
        {record->time_ns, record->pid, record->tid,
         flags & IN_HARD_INTERRUPT || soft || record->sample->kernel_thread}};
    (void)ARRAY_PUSH(wakeups->waiting, woken); /* or its waker is unknown */
}

static void take_sample(struct wakeups *wakeups, struct traced_cpu *traced,
                        const struct perf_record *record, bool followed)
{
    const struct perf_sample *sample = record->sample;
    enum point id = 0;
    while (id < POINTS &&
           !tracepoint_matches(&wakeups->points[id], sample->data, sample->size_bytes))
        id++;
    if (id == POINTS)
        return;
    const struct tracepoint *point = &wakeups->points[id];
    count_record(wakeups, traced, record->time_ns);
    if (id == POINT_WAKING) {
        take_waking(wakeups, traced, record);
    } else if (id == POINT_SWITCH) {
        int64_t task_state = tracepoint_value(point, FIELD_STATE, sample->data);
        traced->next_host_tid = (int32_t)tracepoint_value(point, FIELD_TID, sample->data);
        if (followed)
            traced->blocking = find_blocking(wakeups, task_state, sample);
    } else if (!(tracepoint_value(point, FIELD_FLAGS, sample->data) &
                 (IN_HARD_INTERRUPT | IN_SOFT_INTERRUPT))) {
        traced->sent_ns = record->time_ns;
    }
}

static void match_ids(struct wakeups *wakeups, struct host_thread thread, bool followed)
{
    size_t slot = (uint32_t)thread.host_tid % SLOTS;
    if (!followed) {
        if (wakeups->threads[slot].host_tid == thread.host_tid) /* the id has been reused */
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
    traced->next_host_tid = 0;
    traced->sent_ns = 0;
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
    for (size_t cpu = 0; cpu < wakeups->cpus.count; cpu++) {
        struct traced_cpu *traced = &wakeups->cpus.items[cpu];
        if (traced->paused && traced->paid_ns - now_ns < OWED_MOST_NS / 2)
            set_paused(traced, false);
    }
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
