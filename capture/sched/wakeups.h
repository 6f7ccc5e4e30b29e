/* Adds the scheduler's tracepoints to the rings of whole CPUs, and reads from them what each thread
 * blocked in and who woke it. One thread at a time. */
#ifndef DSTOP_CAPTURE_SCHED_WAKEUPS_H
#define DSTOP_CAPTURE_SCHED_WAKEUPS_H

#include "capture/sched/blocking.h"
#include "capture/sched/perf.h"

struct wakeups;

struct wakeup {
    int64_t time_ns;
    int32_t waker_pid, waker_tid; /* 0 outside dstop's pid namespace, and -1 if unknown */
    bool by_interrupt;            /* or by a thread of the kernel */
};

/* These two give NULL and false with errno set. CPUs are added in rising order. */
struct wakeups *wakeups_open(void);
bool wakeups_add_cpu(struct wakeups *wakeups, const struct perf *ring, int cpu);
/* x86-64 knows no reasons until it has learnt them, once a followed thread has blocked. That is
 * slow, and may run beside the other calls. */
bool wakeups_want_calls(const struct wakeups *wakeups);
void wakeups_learn_calls(struct wakeups *wakeups);
/* Takes NULL. */
void wakeups_close(struct wakeups *wakeups);

/* Takes every record of that CPU's ring, in order. `followed` is whether its process is. */
void wakeups_take(struct wakeups *wakeups, int cpu, const struct perf_record *record,
                  bool followed);
/* For the PERF_OUT that it is about to take. */
struct blocking wakeups_blocking(const struct wakeups *wakeups, int cpu);
/* After records of that CPU were lost. */
void wakeups_forget(struct wakeups *wakeups, int cpu);
/* After all the rings were read: gives the wake-ups of followed threads. */
void wakeups_deliver(struct wakeups *wakeups,
                     void (*deliver)(int32_t pid, int32_t tid, const struct wakeup *wakeup));
/* Whether followed threads have switched so often that a CPU's tracepoints were turned off for a
 * time. */
bool wakeups_have_paused(const struct wakeups *wakeups);

/* Opens and closes them on one CPU. 0, or an errno. */
int wakeups_try(void);
/* Why opening or adding failed with this errno, and the fix. */
const char *wakeups_refusal(int cause);

#endif
