/* The one clock of a recording: CLOCK_MONOTONIC as dstop's own time namespace has it. */
#ifndef DSTOP_MODEL_BASE_CLOCK_H
#define DSTOP_MODEL_BASE_CLOCK_H

#include <time.h>

#include "model/base/span.h"

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static inline int64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* A signal ends it early. */
static inline void clock_sleep_ns(int64_t length_ns)
{
    struct timespec length = {length_ns / SECOND_NS, length_ns % SECOND_NS};
    nanosleep(&length, NULL);
}

#endif
