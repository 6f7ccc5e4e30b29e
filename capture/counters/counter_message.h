/* What the helper process writes to dstop. Both are the same program. Every message has the same
 * size, which a pipe passes whole or not at all. */
#ifndef DSTOP_CAPTURE_COUNTERS_COUNTER_MESSAGE_H
#define DSTOP_CAPTURE_COUNTERS_COUNTER_MESSAGE_H

#include <limits.h>

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/trace/hardware.h"

/* Its argv[0] is HARDWARE_HELPER_NAME. The arguments are the libcupti, and a GPU's UUID or "" for
 * the only one. It samples until its standard input ends, and writes to COUNTER_HELPER_FD. */
#define COUNTER_PERIOD_NS (100 * US_NS)

enum {
    COUNTER_HELPER_FD = 3,
    COUNTER_BATCH = 160,
};

enum counter_news {
    COUNTERS_STARTED, /* `started` */
    COUNTERS_SAMPLES, /* `samples`, in order of time; a gap is a loss */
    /* The helper ends after each of these. */
    COUNTERS_FAILED,  /* `failure` */
    COUNTERS_BUSY,    /* `failure`: another process holds the hardware */
    COUNTERS_SEVERAL, /* there are several GPUs, and none was named */
    COUNTERS_BROKEN,  /* by an overflow or a step of the clock: a new helper can go on */
};

struct counter_sample {
    struct span span; /* on dstop's clock */
    uint16_t values[COUNTERS];
};

struct counter_start {
    char uuid[TEXT_UUID_BYTES];
    int32_t gpu_id;    /* as in nvidia-smi */
    uint32_t counters; /* bits by enum counter */
    bool integrated;
};

struct counter_message {
    enum counter_news news;
    uint32_t count;
    union {
        struct counter_start started;
        struct counter_sample samples[COUNTER_BATCH];
        struct error failure;
    };
};

_Static_assert(sizeof(struct counter_message) <= PIPE_BUF, "a message is written at once");

#endif
