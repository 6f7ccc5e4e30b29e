/* Makes jobs out of the engines' tracepoints. One record tells of a submission, in the thread that
 * made it, and a later one of the engine's times; only a number joins them. It does no I/O. */
#ifndef DSTOP_CAPTURE_ORIN_JOB_JOIN_H
#define DSTOP_CAPTURE_ORIN_JOB_JOIN_H

#include "capture/orin/engine_event.h"
#include "capture/orin/timer_map.h"
#include "capture/sched/perf.h"
#include "capture/sched/tracepoint.h"

enum job_system {
    JOBS_TEGRA,
    JOBS_DLA,
    JOBS_PVA,
    JOB_SYSTEMS
};

enum job_point {
    JOB_SUBMIT,
    JOB_TIMES,
    JOB_POINTS
};

enum {
    JOBS_WAITING_MOST = 1024
};

extern const struct tracepoint_spec job_join_specs[JOB_SYSTEMS][JOB_POINTS];

struct job_record;
typedef ARRAY(struct job_record) job_records;

/* Starts as zeros, but for the first two. */
struct job_join {
    struct tracepoint points[JOB_SYSTEMS][JOB_POINTS]; /* an id of 0 where there is none */
    int64_t began_ns;
    job_records fresh, submitted, timed; /* the last two wait for their other half */
    uint64_t records, impossible;
};

/* Takes the records of all CPUs, in any order. */
void job_join_take(struct job_join *join, const struct perf_record *record);
/* After every ring was read, which began at `time_ns`. `map` is of the CPU's counter. The `last`
 * call gives up on whatever still waits. */
void job_join_reach(struct job_join *join, const struct timer_map *map, int64_t time_ns, bool last,
                    engine_events *seen);
void job_join_release(struct job_join *join);

#endif
