/* Decides what limits one process's throughput. */
#ifndef DSTOP_MODEL_ANALYSIS_STAGES_LIMIT_H
#define DSTOP_MODEL_ANALYSIS_STAGES_LIMIT_H

#include "model/analysis/stages/tally.h"

/* In rising order of how surely each is the answer. */
enum limit_reason {
    LIMIT_TOO_FEW, /* nothing ran often enough to tell */
    LIMIT_UNSEEN,  /* no stage fills a thread, and the time between them is not known to be idle */
    LIMIT_LOST,    /* no stage fills a thread, but records were lost */
    LIMIT_SOURCE,  /* every thread has time to spare */
    LIMIT_OUTSIDE, /* a thread is always on a CPU, but mostly outside its stages */
    LIMIT_BLOCKS,  /* an element is blocked on something that was not recorded */
    LIMIT_ASLEEP,  /* a range fills its thread, but may only be waiting for input */
    LIMIT_CLOCK,   /* a thread's spare time goes to a sink's wait for the clock */
    LIMIT_BACKLOG, /* buffers pile up before it, and nothing after it holds them */
    LIMIT_THREAD,  /* it takes the most of a thread that has no time to spare */
    LIMIT_GPU,     /* it launches the most of a stream that has no time to spare */
};

struct limit {
    enum limit_reason reason;
    uint32_t stage;     /* the tally's index: the one to blame, or else the busiest; or NO_ID */
    uint32_t runner_up; /* on the same thread, or NO_ID */
    uint32_t thread;    /* or NO_ID */
    double part;        /* of the thread's or the stream's time, that the stage takes */
    double busy;        /* of that time, that all stages take */
    int64_t each_ns;    /* the stage's mean time an instance */
};

struct limit limit_find(const struct stage_tally *tally);
bool limit_is_before(const struct limit *a, const struct limit *b);

#endif
