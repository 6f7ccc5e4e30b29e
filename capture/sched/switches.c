/* All followed processes share one set of rings, and one thread that empties them, so that a slow
 * caller loses nothing. A ring knows who has been running on it and since when; so runs need no
 * order between rings. `hub.lock` guards the rings and the queues; the callers are one thread. */
#include "capture/sched/switches.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/process/own_thread.h"
#include "capture/sched/perf.h"
#include "capture/sched/wakeups.h"
#include "model/base/clock.h"

enum {
    CPU_RING_BYTES = 2 << 20,
    CPU_RING_LEAST_BYTES = 128 << 10,
    CPU_RINGS_BYTES = 16 << 20,
    THREAD_RING_BYTES = 32 << 10,
    QUEUE_MOST = 1 << 19,
};

/* A record is stamped a moment before it can be read. */
#define SETTLE_NS (2 * MS_NS)
#define WAKEUPS_AWAITED_NS (30 * MS_NS)

struct ring {
    struct perf perf;
    int cpu;                /* or -1, and then: */
    struct switches *owner; /* the process and */
    int32_t owner_tid;      /* the thread that it watches */
    bool known, ended;      /* whether pid and tid can be believed */
    int32_t pid, tid;       /* who runs, or 0 */
    int64_t since_ns, drained_ns;
};

struct switches {
    int32_t pid;
    switch_events queue;
    struct switch_event dropped; /* what the queue had no room for */
};

static struct {
    pthread_mutex_t lock;
    ARRAY(struct switches *) followers;
    ARRAY(struct ring) rings;
    struct wakeups *wakeups; /* or NULL; the reader opens and closes it */
    struct wakeup_status status;
    bool whole, reading, stopping;
    int epoll_fd, wake_fd;
    pthread_t reader;
} hub = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void enqueue(struct switches *switches, struct switch_event event)
{
    if (switches->queue.count < QUEUE_MOST && ARRAY_PUSH(switches->queue, event))
        return;
    struct switch_event *dropped = &switches->dropped;
    if (dropped->lost++ == 0)
        dropped->span = event.span;
    dropped->span.from_ns = min_ns(dropped->span.from_ns, event.span.from_ns);
    dropped->span.to_ns = max_ns(dropped->span.to_ns, event.span.to_ns);
}

static void deliver(int32_t pid, struct switch_event event)
{
    for (size_t i = 0; i < hub.followers.count; i++)
        if (hub.followers.items[i]->pid == pid)
            enqueue(hub.followers.items[i], event);
}

static bool is_followed(int32_t pid)
{
    for (size_t i = 0; i < hub.followers.count; i++)
        if (hub.followers.items[i]->pid == pid)
            return true;
    return false;
}

static void deliver_wakeup(int32_t pid, int32_t tid, const struct wakeup *wakeup)
{
    uint32_t waker = wakeup->by_interrupt             ? WAKER_INTERRUPT
                     : wakeup->waker_tid < 0          ? WAKER_UNKNOWN
                     : is_followed(wakeup->waker_pid) ? (uint32_t)wakeup->waker_tid
                                                      : WAKER_OUTSIDE;
    deliver(pid, (struct switch_event){
                     SWITCH_WOKEN, tid, {wakeup->time_ns, wakeup->time_ns}, .waker = waker});
}

static void deliver_loss(const struct ring *ring, struct span span, uint64_t count)
{
    struct switch_event event = {SWITCH_LOST, ring->owner_tid, span, .lost = count};
    for (size_t i = 0; i < hub.followers.count; i++)
        if (!ring->owner || ring->owner == hub.followers.items[i])
            enqueue(hub.followers.items[i], event);
}

static void end_run(struct ring *ring, int64_t time_ns, enum run_end end, struct blocking blocking)
{
    struct span span = {ring->since_ns, max_ns(time_ns, ring->since_ns)};
    if (ring->tid > 0 && (end != RUN_GOES_ON || span_length_ns(span) > 0))
        deliver(ring->pid, (struct switch_event){SWITCH_RUN, ring->tid, span, .blocking = blocking,
                                                 .end = end});
    ring->since_ns = span.to_ns;
}

static void set_runner(struct ring *ring, int32_t pid, int32_t tid)
{
    ring->pid = pid;
    ring->tid = tid;
    ring->known = true;
}

static void leave(struct ring *ring, const struct perf_record *record)
{
    if (!ring->known)
        set_runner(ring, record->pid, record->tid);
    struct blocking blocking =
        hub.wakeups ? wakeups_blocking(hub.wakeups, ring->cpu) : (struct blocking){0};
    bool preempted = record->preempted && blocking.state == BLOCKING_UNKNOWN;
    end_run(ring, record->time_ns, preempted ? RUN_PREEMPTED : RUN_BLOCKED, blocking);
    set_runner(ring, 0, 0);
}

static void take_record(const struct perf_record *record, void *context)
{
    struct ring *ring = context;
    struct switch_event event = {.tid = record->tid, .span = {record->time_ns, record->time_ns}};
    switch (record->kind) {
    case PERF_IN:
        ring->since_ns = max_ns(ring->since_ns, record->time_ns);
        set_runner(ring, record->pid, record->tid);
        break;
    case PERF_OUT:
        leave(ring, record);
        break;
    case PERF_EXITED:
        if (record->tid == ring->owner_tid && ring->owner) {
            leave(ring, record);
            ring->ended = true;
        }
        event.kind = SWITCH_EXITED;
        deliver(record->pid, event);
        break;
    case PERF_BORN:
        event.kind = SWITCH_BORN;
        event.parent_tid = record->parent_tid;
        deliver(record->pid, event);
        break;
    case PERF_NAMED:
        event.kind = SWITCH_NAMED;
        memcpy(event.name, record->name, sizeof event.name);
        deliver(record->pid, event);
        break;
    case PERF_LOST: /* the count for a loss that drain has already reported as one record */
        if (record->lost > 1)
            deliver_loss(ring, (struct span){ring->drained_ns, ring->drained_ns}, record->lost - 1);
        break;
    case PERF_MAPPED:
    case PERF_TRACED:
        break;
    }
    if (hub.wakeups)
        wakeups_take(hub.wakeups, ring->cpu, record, is_followed(record->pid));
}

static void drain(struct ring *ring)
{
    if (!perf_drain(&ring->perf, take_record, ring))
        return;
    ring->drained_ns = clock_now_ns();
    deliver_loss(ring, (struct span){ring->since_ns, ring->drained_ns}, 1);
    set_runner(ring, 0, 0);
    if (hub.wakeups)
        wakeups_forget(hub.wakeups, ring->cpu);
    ring->known = false;
    ring->since_ns = ring->drained_ns;
}

static void drain_all(void)
{
    for (size_t i = 0; i < hub.rings.count; i++)
        drain(&hub.rings.items[i]);
    if (hub.wakeups)
        wakeups_deliver(hub.wakeups, deliver_wakeup);
}

/* Not under the lock: the kernel holds this up while any other tool's tracepoints close. The rings
 * of whole CPUs do not change while the reader lives. */
static void add_wakeups(void)
{
    struct wakeups *wakeups = wakeups_open();
    bool added = wakeups != NULL;
    for (size_t i = 0; added && i < hub.rings.count; i++)
        added = wakeups_add_cpu(wakeups, &hub.rings.items[i].perf, hub.rings.items[i].cpu);
    int refusal = added ? 0 : errno;
    if (!added)
        wakeups_close(wakeups);
    pthread_mutex_lock(&hub.lock);
    hub.wakeups = added ? wakeups : NULL;
    hub.status = (struct wakeup_status){added ? clock_now_ns() : TIME_MAX, refusal, false};
    pthread_mutex_unlock(&hub.lock);
}

static void *read_rings(void *unused)
{
    if (hub.whole)
        add_wakeups();
    for (bool stopping = false; !stopping;) {
        struct epoll_event ready[64];
        epoll_wait(hub.epoll_fd, ready, COUNT_OF(ready), -1);
        pthread_mutex_lock(&hub.lock);
        drain_all();
        stopping = hub.stopping;
        bool learn = !stopping && hub.wakeups && wakeups_want_calls(hub.wakeups);
        pthread_mutex_unlock(&hub.lock);
        if (learn)
            wakeups_learn_calls(hub.wakeups);
    }
    wakeups_close(hub.wakeups);
    hub.wakeups = NULL;
    return unused;
}

/* Edge-triggered, because the ring of a thread that has exited is ready for ever. */
static void wake_on(int fd)
{
    epoll_ctl(hub.epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

/* Without the reader the rings are still emptied at every take. */
static void start_reader(void)
{
    hub.reading = hub.epoll_fd >= 0 && hub.wake_fd >= 0 &&
                  own_thread_start(&hub.reader, read_rings, NULL) == 0;
}

static bool add_ring(struct ring ring, size_t size_bytes)
{
    if (!ARRAY_RESERVE(hub.rings, hub.rings.count + 1) ||
        !perf_open(&ring.perf, PERF_SWITCHES, ring.owner ? ring.owner_tid : -1, ring.cpu,
                   size_bytes))
        return false;
    ring.since_ns = ring.drained_ns = clock_now_ns();
    hub.rings.items[hub.rings.count++] = ring;
    wake_on(ring.perf.fd);
    return true;
}

static void remove_ring(size_t index)
{
    perf_close(&hub.rings.items[index].perf);
    hub.rings.items[index] = hub.rings.items[--hub.rings.count];
}

/* The kernel is asked about every number, since the C library's count may be a container's. */
static bool add_cpu_rings_of(size_t size_bytes)
{
    int cpu = 0;
    while (add_ring((struct ring){.cpu = cpu}, size_bytes) || (errno == ENODEV && cpu < 8192))
        cpu++;
    if (errno == EINVAL && hub.rings.count > 0)
        return true;
    hub.status.refusal = errno;
    while (hub.rings.count > 0)
        remove_ring(0);
    return false;
}

/* Smaller ones, where the locked memory does not reach. */
static bool add_cpu_rings(void)
{
    size_t size_bytes = CPU_RING_BYTES, cpus = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    while (size_bytes > CPU_RING_LEAST_BYTES && size_bytes * cpus > CPU_RINGS_BYTES)
        size_bytes /= 2;
    while (!add_cpu_rings_of(size_bytes)) {
        size_bytes /= 2;
        if (hub.status.refusal != ENOMEM || size_bytes < CPU_RING_LEAST_BYTES)
            return false;
    }
    hub.status.refusal = 0;
    return true;
}

static void start_hub(void)
{
    hub.stopping = false;
    hub.status = (struct wakeup_status){.from_ns = TIME_MAX};
    hub.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    hub.wake_fd = eventfd(0, EFD_CLOEXEC);
    wake_on(hub.wake_fd);
    hub.whole = add_cpu_rings();
    start_reader();
    if (!hub.reading)
        hub.status.refusal = ENOMEM;
}

static void await_wakeups(void)
{
    for (int64_t until_ns = clock_now_ns() + WAKEUPS_AWAITED_NS; clock_now_ns() < until_ns;) {
        struct wakeup_status status = switches_wakeup_status();
        if (status.refusal || status.from_ns != TIME_MAX)
            return;
        clock_sleep_ns(200 * US_NS);
    }
}

struct switches *switches_open(int32_t pid)
{
    struct switches *switches = calloc(1, sizeof *switches);
    if (!switches)
        return NULL;
    switches->pid = pid;
    switches->dropped.kind = SWITCH_LOST;
    pthread_mutex_lock(&hub.lock);
    if (!ARRAY_PUSH(hub.followers, switches)) {
        free(switches);
        switches = NULL;
    } else if (hub.followers.count == 1) {
        start_hub();
    }
    pthread_mutex_unlock(&hub.lock);
    if (hub.followers.count == 1)
        await_wakeups();
    return switches;
}

static void stop_hub(void)
{
    if (hub.reading && eventfd_write(hub.wake_fd, 1) == 0)
        pthread_join(hub.reader, NULL);
    while (hub.rings.count > 0)
        remove_ring(0);
    close(hub.epoll_fd);
    close(hub.wake_fd);
    free(hub.rings.items);
    free(hub.followers.items);
    memset(&hub.rings, 0, sizeof hub.rings);
    memset(&hub.followers, 0, sizeof hub.followers);
}

void switches_close(struct switches *switches)
{
    if (!switches)
        return;
    pthread_mutex_lock(&hub.lock);
    for (size_t i = hub.followers.count; i-- > 0;)
        if (hub.followers.items[i] == switches)
            hub.followers.items[i] = hub.followers.items[--hub.followers.count];
    bool last = hub.stopping = hub.followers.count == 0;
    for (size_t i = hub.rings.count; i-- > 0;)
        if (hub.rings.items[i].owner == switches)
            remove_ring(i);
    pthread_mutex_unlock(&hub.lock);
    if (last)
        stop_hub();
    free(switches->queue.items);
    free(switches);
}

bool switches_see_all(const struct switches *switches)
{
    return switches && hub.whole;
}

struct wakeup_status switches_wakeup_status(void)
{
    pthread_mutex_lock(&hub.lock);
    struct wakeup_status status = hub.status;
    status.have_paused = hub.wakeups && wakeups_have_paused(hub.wakeups);
    pthread_mutex_unlock(&hub.lock);
    return status;
}

bool switches_add(struct switches *switches, int32_t tid)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    pthread_mutex_lock(&hub.lock);
    errno = EMFILE; /* half of the descriptors stay free for the rest of dstop */
    bool added =
        hub.rings.count < files.rlim_cur / 2 &&
        add_ring((struct ring){.cpu = -1, .owner = switches, .owner_tid = tid}, THREAD_RING_BYTES);
    int cause = errno;
    pthread_mutex_unlock(&hub.lock);
    errno = cause;
    return added;
}

void switches_find_running(struct switches *switches, int32_t tid, int cpu)
{
    pthread_mutex_lock(&hub.lock);
    for (size_t i = 0; i < hub.rings.count; i++) {
        struct ring *ring = &hub.rings.items[i];
        bool its =
            ring->owner ? ring->owner == switches && ring->owner_tid == tid : ring->cpu == cpu;
        if (!its || ring->known || !perf_is_running(tid))
            continue;
        drain(ring);
        if (!ring->known)
            set_runner(ring, switches->pid, tid);
    }
    pthread_mutex_unlock(&hub.lock);
}

int64_t switches_take(struct switches *switches, switch_events *events)
{
    int64_t complete_ns = clock_now_ns() - SETTLE_NS;
    pthread_mutex_lock(&hub.lock);
    for (size_t i = hub.rings.count; i-- > 0;) {
        struct ring *ring = &hub.rings.items[i];
        if (ring->owner && ring->owner != switches)
            continue;
        drain(ring);
        if (ring->pid == switches->pid)
            end_run(ring, complete_ns, RUN_GOES_ON, (struct blocking){0});
        if (ring->ended) {
            enqueue(switches, (struct switch_event){.kind = SWITCH_ENDED,
                                                    .tid = ring->owner_tid,
                                                    .span = {ring->since_ns, ring->since_ns}});
            remove_ring(i);
        }
    }
    if (hub.wakeups)
        wakeups_deliver(hub.wakeups, deliver_wakeup);
    if (hub.wakeups && wakeups_want_calls(hub.wakeups))
        eventfd_write(hub.wake_fd, 1);
    if (switches->dropped.lost && ARRAY_PUSH(switches->queue, switches->dropped))
        switches->dropped.lost = 0;
    switch_events taken = switches->queue;
    switches->queue = *events;
    switches->queue.count = 0;
    *events = taken;
    pthread_mutex_unlock(&hub.lock);
    return complete_ns;
}
