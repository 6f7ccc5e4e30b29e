/* Turns context-switch records into the runs of one process's threads. With the right to watch
 * whole CPUs it sees every thread from its birth; otherwise each thread must be added. */
#ifndef DSTOP_CAPTURE_SCHED_SWITCHES_H
#define DSTOP_CAPTURE_SCHED_SWITCHES_H

#include "capture/sched/switch_event.h"

struct switches;

struct wakeup_status {
    int64_t from_ns; /* since when they are recorded; TIME_MAX if they are not, or not yet */
    int refusal;     /* an errno for wakeups_refusal, or 0 */
    bool have_paused;
};

/* NULL when memory runs out. */
struct switches *switches_open(int32_t pid);
void switches_close(struct switches *switches);
bool switches_see_all(const struct switches *switches);
struct wakeup_status switches_wakeup_status(void);
/* False with errno set: ENOMEM and EMFILE are limits, ESRCH is an exit, the rest are refusals. */
bool switches_add(struct switches *switches, int32_t tid);
/* A thread that never leaves its CPU gives no record. Call this for each runnable thread after
 * opening or adding, and after a loss. */
void switches_find_running(struct switches *switches, int32_t tid, int cpu);
/* Replaces the array's content with what has happened, in no order, and returns the time up to
 * which that is complete. A run that goes on is cut there. */
int64_t switches_take(struct switches *switches, switch_events *events);

#endif
