/* Tells a wait that takes up the slack of its frame from work, or a sleep of a fixed length. */
#ifndef DSTOP_MODEL_ANALYSIS_THREADS_SLACK_H
#define DSTOP_MODEL_ANALYSIS_THREADS_SLACK_H

#include <stdbool.h>
#include <stdint.h>

enum {
    /* Work that varies makes the period vary as much. A wait varies at least twice as much. */
    SLACK_TIMES = 2,
    /* A sleep of fixed length varies by less than one part in this many of a frame. */
    SLACK_NOISE_PARTS = 100
};

/* The spreads are interquartile ranges. */
static inline bool slack_is_absorbed(int64_t wait_spread_ns, int64_t period_spread_ns,
                                     int64_t period_ns)
{
    return wait_spread_ns / SLACK_TIMES > period_spread_ns &&
           wait_spread_ns > period_ns / SLACK_NOISE_PARTS;
}

#endif
