/* The one thread that samples every Python process. It runs while anything is listed. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_TICKER_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_TICKER_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PYTHON_TICK_NS = 10 * 1000 * 1000
};

/* `period_ns` is the mean time to the next tick. */
typedef void python_tick(void *context, int64_t period_ns);

struct python_ticking {
    python_tick *tick;
    void *context;
    struct python_ticking *next; /* private */
};

/* Both are for the trace's thread. False if no thread can be started. */
bool python_ticker_add(struct python_ticking *ticking);
/* Waits for a tick that is under way. */
void python_ticker_remove(struct python_ticking *ticking);

#endif
