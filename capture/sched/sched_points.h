/* Keeps one CPU's scheduler tracepoints open, at a bounded cost to whatever runs there. When other
 * processes fire them too often, they narrow to the followed threads. When those do, they pause. */
#ifndef DSTOP_CAPTURE_SCHED_SCHED_POINTS_H
#define DSTOP_CAPTURE_SCHED_SCHED_POINTS_H

#include "capture/sched/perf.h"
#include "capture/sched/tracepoint.h"

enum sched_point {
    POINT_WAKING,
    POINT_SWITCH,
    POINT_PACKET, /* the only one that may be missing */
    POINTS
};

enum sched_reach {
    REACH_ALL,
    REACH_FOLLOWED,
    REACH_NONE,
};

struct allowance {
    int64_t paid_ns; /* when time will have paid for the records so far */
    bool spent;
};

struct sched_points {
    const struct tracepoint *points; /* POINTS of them; NULL for a CPU that has none open */
    struct perf ring;
    int cpu;
    enum sched_reach reach;
    int fds[REACH_NONE][POINTS];
    struct allowance allowances[REACH_NONE];
};

/* With `every_switch`, also those in which no thread blocks. False with errno set; the descriptors
 * in fds[REACH_ALL] that are not -1 are the caller's to close either way. */
bool sched_points_open(struct sched_points *open, const struct tracepoint *points,
                       const struct perf *ring, int cpu, bool every_switch);
void sched_points_count(struct sched_points *open, int64_t time_ns, bool followed);
/* The reach that its allowances now pay for. */
enum sched_reach sched_points_affordable(struct sched_points *open, int64_t now_ns);
/* `tids` are the host's ids of the followed threads. It pauses if it cannot narrow. */
void sched_points_reach(struct sched_points *open, enum sched_reach reach, int32_t *tids,
                        size_t count);

#endif
