/* A filter cannot be changed, so narrowing opens a second set. The first stays open meanwhile,
 * which makes that quick. One thread at a time. */
#include "capture/sched/sched_points.h"

#include <stdio.h>
#include <unistd.h>

#include "capture/process/thrift.h"
#include "capture/sched/tid_filter.h"
#include "model/base/span.h"

/* Each record costs this much of an allowance, which grows with time: 10,000 waits a second. It is
 * spent when it owes the most, and until it owes half of that. */
#define RECORD_NS (50 * US_NS)
#define OWED_MOST_NS (500 * MS_NS)
#define BLOCKS "prev_state & 15"

static bool open_set(struct sched_points *open, int *fds, const char *const *filters)
{
    for (enum sched_point point = 0; point < POINTS && open->points[point].id; point++) {
        fds[point] =
            perf_add_tracepoint(&open->ring, open->cpu, open->points[point].id, filters[point],
                                point == POINT_SWITCH && !PERF_GIVES_CALL_NUMBER);
        if (fds[point] < 0 && point != POINT_PACKET)
            return false;
    }
    return true;
}

bool sched_points_open(struct sched_points *open, const struct tracepoint *points,
                       const struct perf *ring, int cpu, bool every_switch)
{
    const char *filters[POINTS] = {[POINT_SWITCH] = every_switch ? NULL : BLOCKS};
    *open = (struct sched_points){
        .points = points, .ring = *ring, .cpu = cpu, .fds = {{-1, -1, -1}, {-1, -1, -1}}};
    return open_set(open, open->fds[REACH_ALL], filters);
}

static void spend(struct allowance *allowance, int64_t time_ns, int64_t cost_ns)
{
    allowance->paid_ns = max_ns(allowance->paid_ns, time_ns) + cost_ns;
    allowance->spent |= allowance->paid_ns - time_ns > OWED_MOST_NS;
}

void sched_points_count(struct sched_points *open, int64_t time_ns, bool followed)
{
    if (open->reach == REACH_ALL)
        spend(&open->allowances[REACH_ALL], time_ns,
              followed ? RECORD_NS : thrift_stretch_ns(RECORD_NS));
    if (open->reach != REACH_ALL || followed)
        spend(&open->allowances[REACH_FOLLOWED], time_ns, RECORD_NS);
}

enum sched_reach sched_points_affordable(struct sched_points *open, int64_t now_ns)
{
    for (enum sched_reach reach = 0; reach < REACH_NONE; reach++)
        open->allowances[reach].spent &=
            open->allowances[reach].paid_ns - now_ns > OWED_MOST_NS / 2;
    if (open->allowances[REACH_FOLLOWED].spent)
        return REACH_NONE;
    return open->allowances[REACH_ALL].spent ? REACH_FOLLOWED : REACH_ALL;
}

static bool narrow(struct sched_points *open, int32_t *tids, size_t count)
{
    struct tid_filter woken = tid_filter_make("pid", tids, count),
                      running = tid_filter_make("common_pid", tids, count);
    char blocks[sizeof running.text + 32];
    snprintf(blocks, sizeof blocks, "(%s) && " BLOCKS, running.text);
    const char *filters[POINTS] = {
        [POINT_WAKING] = woken.text, [POINT_SWITCH] = blocks, [POINT_PACKET] = running.text};
    return open_set(open, open->fds[REACH_FOLLOWED], filters);
}

/* The new set starts before the old one stops: a record that comes twice does no harm. */
void sched_points_reach(struct sched_points *open, enum sched_reach reach, int32_t *tids,
                        size_t count)
{
    if (!open->points || reach == open->reach)
        return;
    if (reach == REACH_FOLLOWED && !narrow(open, tids, count)) {
        open->allowances[REACH_FOLLOWED] = open->allowances[REACH_ALL];
        reach = REACH_NONE;
    }
    open->reach = reach;
    for (enum sched_point point = 0; point < POINTS; point++) {
        int *narrow_fd = &open->fds[REACH_FOLLOWED][point];
        if (open->fds[REACH_ALL][point] >= 0)
            perf_enable(open->fds[REACH_ALL][point], reach == REACH_ALL);
        if (reach != REACH_FOLLOWED && *narrow_fd >= 0) {
            close(*narrow_fd);
            *narrow_fd = -1;
        }
    }
}
