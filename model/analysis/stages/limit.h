/* Decides what limits one process's throughput. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_LIMIT_H
#define DSTOP_MODEL_ANALYSIS_STAGES_LIMIT_H

#include "model/analysis/stages/tally.h"

/* In rising order of how surely each is the answer. */
enum limit_reason {
    LIMIT_TOO_FEW,  /* nothing ran often enough to tell */
    LIMIT_START_UP, /* the ranges end before most of the GPU's work */
    LIMIT_HELD,     /* a thread waits for another one, where no stage can be named */
    LIMIT_UNSEEN,   /* no stage fills a thread, and the time between them is not known to be idle */
    LIMIT_LOST,     /* no stage fills a thread, but records were lost */
    LIMIT_UNPACED,  /* every thread has time to spare, but no paced source is seen */
    LIMIT_SOURCE,   /* every thread has time to spare, and the source is paced */
    LIMIT_ONE_CORE, /* no thread is full, but together they fill just one core */
    LIMIT_GPU_BUSY, /* no thread or stream is full, but the GPU is */
    LIMIT_OUTSIDE,  /* a thread has no time to spare, but is mostly outside its stages */
    LIMIT_BLOCKS,   /* an element is blocked on something that was not recorded */
    LIMIT_WAITS,    /* the threads' waits lead to one, where no stage could be named */
    LIMIT_ASLEEP,   /* a range fills its thread, but may only be waiting for input */
    LIMIT_CLOCK,    /* a thread's spare time goes to a sink's wait for the clock */
    LIMIT_BACKLOG,  /* buffers pile up before it, and nothing after it holds them */
    LIMIT_THREAD,   /* it takes the most of a thread that has no time to spare */
    LIMIT_CONTENDED, /* they lead to the GIL or to a lock */
    LIMIT_GPU,       /* it launches most, and the critical path runs on the GPU */
    LIMIT_STUCK,     /* a thread of the pipeline has stopped in the user's code */
};

struct limit {
    enum limit_reason reason;
    uint32_t stage;     /* the tally's index: the one to blame, or else the busiest; or NO_ID */
    uint32_t runner_up; /* on the same thread, or NO_ID */
    uint32_t thread;    /* or NO_ID */
    double part;        /* of the thread's or the stream's time, that the stage takes */
    double busy;        /* of that time, that all stages take */
    int64_t each_ns;    /* the stage's mean time an instance */
    double awake;       /* of the thread's time, that it is not known to sleep in its stages */
    int64_t beat_ns;    /* with LIMIT_SOURCE, that of the stage, or 0 */
    uint32_t holder;    /* with LIMIT_HELD, the thread that is waited for */
};

/* One that names no stage and no thread. */
struct limit limit_of(enum limit_reason reason);
struct limit limit_find(const struct stage_tally *tally);
bool limit_is_before(const struct limit *a, const struct limit *b);

#endif
