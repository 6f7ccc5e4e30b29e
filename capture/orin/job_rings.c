/* Each CPU has a perf ring that takes only these tracepoints. The feed's thread. */
#include "capture/orin/job_rings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/orin/job_join.h"
#include "capture/orin/pid_names.h"
#include "capture/platform/tegra.h"
#include "model/base/clock.h"

enum {
    RING_BYTES = 256 << 10,
    RING_LEAST_BYTES = 16 << 10,
    FIRST_JETPACK = 6
};

struct job_ring {
    struct perf perf;
    struct span overflow; /* the last; it ends at the last record while there is none */
};

struct job_rings {
    ARRAY(struct job_ring) rings;
    ARRAY(int) fds;
    struct job_join join;
    struct timer_map counter;
    struct pid_names names;
    struct job_ring *ring; /* these two: while one is read */
    engine_events *seen;
};

static bool read_counter(void *context, uint64_t *ticks)
{
    (void)context;
    *ticks = job_rings_ticks();
    return true;
}

static bool follow_counter(struct job_rings *jobs)
{
    struct timer_pair pair;
    return timer_map_read(read_counter, NULL, &pair) && timer_map_add(&jobs->counter, pair);
}

/* 0 if any system has both its tracepoints, or else an errno. */
static int load_points(struct job_join *join)
{
    int root_fd = tracepoint_open_root(tegra_root()), cause = ENOENT;
    if (root_fd < 0)
        return errno;
    for (enum job_system system = 0; system < JOB_SYSTEMS; system++) {
        struct tracepoint points[JOB_POINTS];
        if (tracepoint_load(root_fd, &job_join_specs[system][JOB_SUBMIT], &points[JOB_SUBMIT]) &&
            tracepoint_load(root_fd, &job_join_specs[system][JOB_TIMES], &points[JOB_TIMES])) {
            memcpy(join->points[system], points, sizeof points);
            cause = 0;
        } else if (cause == ENOENT) {
            cause = errno;
        }
    }
    close(root_fd);
    return cause;
}

/* Times come first, so that no job is seen to be submitted and never to end. */
static bool add_points(struct job_rings *jobs, const struct perf *ring, int cpu)
{
    for (enum job_system system = 0; system < JOB_SYSTEMS; system++) {
        for (int point = JOB_POINTS; point-- > 0 && jobs->join.points[system][point].id;) {
            int fd = ARRAY_RESERVE(jobs->fds, jobs->fds.count + 1)
                         ? perf_add_tracepoint(ring, cpu, jobs->join.points[system][point].id, NULL,
                                               false)
                         : -1;
            if (fd < 0)
                return false;
            jobs->fds.items[jobs->fds.count++] = fd;
        }
    }
    return true;
}

/* 0, or an errno. A power mode leaves some CPUs offline. */
static int open_rings(struct job_rings *jobs)
{
    long cpus = sysconf(_SC_NPROCESSORS_CONF);
    if (!ARRAY_RESERVE(jobs->rings, (size_t)cpus))
        return ENOMEM;
    for (int cpu = 0; cpu < cpus; cpu++) {
        struct job_ring *ring = &jobs->rings.items[jobs->rings.count];
        if (!perf_open(&ring->perf, PERF_TRACEPOINTS, -1, cpu, RING_BYTES) &&
            !(errno == ENOMEM &&
              perf_open(&ring->perf, PERF_TRACEPOINTS, -1, cpu, RING_LEAST_BYTES))) {
            if (errno == ENODEV)
                continue;
            return errno;
        }
        jobs->rings.count++;
        ring->overflow.from_ns = ring->overflow.to_ns = clock_now_ns();
        if (!add_points(jobs, &ring->perf, cpu))
            return errno;
    }
    return jobs->rings.count ? 0 : ENODEV;
}

static void explain(int cause, struct error *error)
{
    if (cause == ENOENT)
        error_set(error, "the kernel has no tracepoints for them. If their driver is not loaded, "
                         "run: sudo modprobe tegra-drm");
    else if ((cause == EACCES || cause == EPERM) && geteuid() != 0)
        error_set(error, "their tracepoints need root. Run dstop with sudo");
    else if (cause == EACCES || cause == EPERM)
        error_set(error, "their tracepoints were refused. Run dstop on the host, or start the "
                         "container with --cap-add PERFMON -v "
                         "/sys/kernel/tracing:/sys/kernel/tracing:ro");
    else if (cause == ENOMEM || cause == EMFILE || cause == ENFILE)
        error_set(error, "there is too little locked memory or too few open files. Raise ulimit -l "
                         "and ulimit -n");
    else
        error_set(error, "their tracepoints cannot be read: %s. " FEED_REPORT,
                  cause == EPROTO ? "a field is missing" : strerror(cause));
}

static void open_jobs(void *reader, struct feed_status *status)
{
    struct job_rings *jobs = reader;
    struct tegra_release release;
    follow_counter(jobs);
    int cause = load_points(&jobs->join);
    bool old = tegra_release(&release) && release.jetpack && release.jetpack < FIRST_JETPACK;
    if (cause && (old || !tegra_is_orin())) {
        status->state = FEED_UNSUPPORTED;
        error_set(&status->problem, "they need an Orin with JetPack %d or later", FIRST_JETPACK);
    } else if (cause || (cause = open_rings(jobs))) {
        status->state = FEED_FAILED;
        explain(cause, &status->problem);
    } else {
        status->state = FEED_ON;
        status->whole.from_ns = status->whole.to_ns = jobs->join.began_ns = clock_now_ns();
    }
}

/* The count of a loss comes only with the next record. A full ring has already counted as one. */
static void take_record(const struct perf_record *record, void *context)
{
    struct job_rings *jobs = context;
    struct span *overflow = &jobs->ring->overflow;
    if (record->kind == PERF_TRACED) {
        job_join_take(&jobs->join, record);
    } else if (record->kind == PERF_LOST) {
        bool known = span_length_ns(*overflow) > 0;
        struct span span = {overflow->from_ns, known ? overflow->to_ns : record->time_ns};
        if (record->lost > known)
            (void)ARRAY_PUSH(*jobs->seen,
                             engine_event_lost(ENGINES_WITH_JOBS, span, record->lost - known));
    }
    *overflow = (struct span){record->time_ns, record->time_ns};
}

static void read_jobs(void *reader, bool last, engine_events *seen, struct feed_status *status)
{
    struct job_rings *jobs = reader;
    int64_t now_ns = clock_now_ns();
    jobs->seen = seen;
    for (size_t i = 0; i < jobs->rings.count; i++) {
        jobs->ring = &jobs->rings.items[i];
        if (!perf_drain(&jobs->ring->perf, take_record, jobs))
            continue;
        jobs->ring->overflow.to_ns = clock_now_ns();
        (void)ARRAY_PUSH(*seen, engine_event_lost(ENGINES_WITH_JOBS, jobs->ring->overflow, 1));
    }
    if (seen->count > 0) /* so far, only losses */
        error_set(&status->problem, FEED_OVERFLOW);
    if (!follow_counter(jobs)) /* the board has slept */
        (void)ARRAY_PUSH(*seen, engine_event_lost(ENGINES_WITH_JOBS,
                                                  (struct span){status->whole.to_ns, now_ns}, 0));
    job_join_reach(&jobs->join, &jobs->counter, now_ns, last, seen);
    for (size_t i = 0; i < seen->count; i++)
        memcpy(seen->items[i].name, pid_names_find(&jobs->names, seen->items[i].pid, now_ns)->name,
               sizeof seen->items[i].name);
    status->whole.to_ns = now_ns;
    status->records = jobs->join.records;
    if (jobs->join.impossible)
        error_set(&status->problem,
                  "some have times that cannot be right, and count as lost. " FEED_REPORT);
}

static void close_jobs(void *reader)
{
    struct job_rings *jobs = reader;
    perf_close_tracepoints(jobs->fds.items, jobs->fds.count);
    for (size_t i = 0; i < jobs->rings.count; i++)
        perf_close(&jobs->rings.items[i].perf);
    job_join_release(&jobs->join);
    free(jobs->rings.items);
    free(jobs->fds.items);
}

const struct feed_source job_rings_source = {sizeof(struct job_rings), open_jobs, read_jobs,
                                             close_jobs};
