/* The agent's clock, and its only ways to wait. Each wait has a bound. Any thread. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_TIMING_H
#define DSTOP_CAPTURE_AGENT_CORE_TIMING_H

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TIMING_MS_NS INT64_C(1000000)
#define TIMING_SECOND_NS INT64_C(1000000000)

static inline int64_t timing_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * TIMING_SECOND_NS + now.tv_nsec;
}

/* For pthread_mutex_timedlock. */
static inline struct timespec timing_deadline(int64_t most_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t end_ns = now.tv_nsec + most_ms * TIMING_MS_NS;
    return (struct timespec){now.tv_sec + end_ns / TIMING_SECOND_NS, end_ns % TIMING_SECOND_NS};
}

/* Sleeps until the bell has moved on from `rung`, or the time is up. */
static inline void timing_await(_Atomic uint32_t *bell, uint32_t rung, int64_t most_ns)
{
    struct timespec timeout = {most_ns / TIMING_SECOND_NS, most_ns % TIMING_SECOND_NS};
    syscall(SYS_futex, bell, FUTEX_WAIT, rung, &timeout, NULL, 0);
}

static inline void timing_ring(_Atomic uint32_t *bell)
{
    ++*bell;
    syscall(SYS_futex, bell, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

/* One pause of a loop that polls. False once `most_ms` have passed since `since_ns`. Unlike
 * nanosleep, it is no point at which the target's thread can be cancelled. */
static inline bool timing_pause(int64_t since_ns, int64_t most_ms)
{
    _Atomic uint32_t never = 0;
    timing_await(&never, 0, TIMING_MS_NS / 10);
    return timing_now_ns() - since_ns < most_ms * TIMING_MS_NS;
}

static inline void timing_sleep(int64_t least_ms)
{
    for (int64_t since_ns = timing_now_ns(); timing_pause(since_ns, least_ms);)
        continue;
}

#endif
