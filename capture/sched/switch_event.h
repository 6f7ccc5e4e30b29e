/* What the scheduler did to a thread. */
#ifndef DSTOP_CAPTURE_SCHED_SWITCH_EVENT_H
#define DSTOP_CAPTURE_SCHED_SWITCH_EVENT_H

#include "capture/sched/blocking.h"
#include "model/base/array.h"
#include "model/base/span.h"

enum switch_kind {
    SWITCH_RUN,
    SWITCH_LOST,   /* tid is 0 when it may be any thread's */
    SWITCH_BORN,   /* at span.from_ns */
    SWITCH_NAMED,  /* likewise */
    SWITCH_WOKEN,  /* likewise */
    SWITCH_EXITED, /* likewise; it may run a little longer */
    SWITCH_ENDED,  /* an added thread gives no more */
    SWITCH_SEEN,   /* /proc showed it so, at some time in the span */
};

enum run_end {
    RUN_GOES_ON,
    RUN_PREEMPTED,
    RUN_BLOCKED,
};

struct switch_event {
    enum switch_kind kind;
    int32_t tid;
    struct span span; /* on clock_now_ns()'s clock */
    union {
        uint64_t lost;
        int32_t parent_tid;
        char name[16];
        uint32_t waker;           /* a tid, or an enum waker */
        struct blocking blocking; /* of RUN_BLOCKED and SWITCH_SEEN */
    };
    enum run_end end;
};

typedef ARRAY(struct switch_event) switch_events;

#endif
