/* The jobs of an Orin's decoder, encoder, VIC and accelerators: reads their drivers' tracepoints.
 */
#ifndef DSTOP_CAPTURE_ORIN_JOB_RINGS_H
#define DSTOP_CAPTURE_ORIN_JOB_RINGS_H

#include "capture/orin/feed.h"

extern const struct feed_source job_rings_source;

/* The CPU's counter, in which the drivers give the engines' times. */
static inline uint64_t job_rings_ticks(void)
{
#ifdef __aarch64__
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
    return ticks;
#else
    return __builtin_ia32_rdtsc();
#endif
}

#endif
