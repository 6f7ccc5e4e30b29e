/* What differed in a long frame, before it is put into words. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_REASON_H
#define DSTOP_MODEL_ANALYSIS_STALLS_REASON_H

#include "model/analysis/stalls/stall.h"

/* A long frame, and some normal ones near it. */
struct contrast {
    struct span odd, normal;
    int64_t frames; /* in `normal`; at least 1 */
};

/* The last link in the chain of waits. */
enum reason_end {
    END_UNSEEN,   /* the states of that time were not recorded */
    END_EVEN,     /* no state stands out */
    END_RAN,      /* `thread` worked */
    END_COLLECTS, /* it collected garbage */
    END_SLEPT,    /* in a sleep, or a wait that timed out */
    END_BLOCKED,  /* in a write, on the disk, or stopped */
    END_MAP,      /* a process that reads its memory kept the lock on its mappings */
    END_READ,     /* it waited for a device, a socket or the pipeline's clock */
    END_OUTSIDE,  /* a process that was not recorded woke it */
    END_WAITED,   /* for a thread that is not known */
    END_CORE,     /* `rival` had its core, or else something that was not recorded */
    END_GPU,      /* `rival` launched what had the GPU; `name` is that, if there was any */
    END_CLOCK,    /* `name` is the meter */
};

struct reason {
    /* What the held thread did more of, and for how long in this frame and in a normal one. */
    enum run_state state;
    int64_t held_ns, held_usual_ns;
    uint32_t held_site;
    /* STALL_GIL or STALL_LOCK if the chain passes one, with its holder; else STALL_UNKNOWN. */
    enum stall_cause through;
    uint32_t holder, holder_site;

    enum reason_end end;
    uint32_t thread, site; /* at the chain's end; the thread may be NO_ID */
    enum run_state end_state;
    int64_t length_ns, usual_ns; /* of what it did */
    uint32_t call;               /* text id of its system call or CUDA call, or 0 */
    uint32_t rival, rival_site;
    char name[96];
    double low, normal; /* the clock, in its meter's unit */
    bool inferred;      /* a link comes from timing, since the wake-up was not recorded */
    bool fed;           /* the held thread waited for its input */
};

#endif
