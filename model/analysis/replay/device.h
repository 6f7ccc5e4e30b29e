/* The GPU of a replay: queues of tasks, and how those that run share it. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_DEVICE_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_DEVICE_H

#include <float.h>
#include <math.h>

#include "model/analysis/replay/script.h"

/* Whether too little of a task or of host work is left to move the clock, which is coarser the
 * later it is. Rounding would otherwise stop it for good. */
static inline bool device_is_spent(double left_ns, double now_ns)
{
    return left_ns <= fmax(0.01, 4 * DBL_EPSILON * fabs(now_ns));
}

/* A launched task. */
struct launched_task {
    double ready_ns;
    double origin_ns; /* when its frame's input came */
    uint64_t serial;  /* rises with each launch */
    const struct op *op;
    uint32_t task;
    uint32_t after_count; /* its `after` must have ended this often */
};

enum head_state {
    HEAD_HELD,     /* by other work; or there is none */
    HEAD_STARTING, /* until `at_ns` */
    HEAD_READY,    /* since `at_ns`; it waits for its context's turn, or for room */
    HEAD_RUNNING,
};

struct queue_state {
    ARRAY(struct launched_task) tasks;
    size_t head;
    enum head_state state;
    double at_ns, left_ns, slowing;
};

/* What a model has finished. */
struct finished {
    uint32_t frames;
    double first_ns, last_ns, lapped_ns; /* the last: when whole laps had passed since the first */
    double latency_ns;                   /* summed */
};

struct replayed_gpu {
    const struct script *script;
    struct queue_state queues[SCRIPT_QUEUES];
    /* Sets of queues: that hold tasks; whose head runs; and whose head keeps a ready one out. */
    uint64_t busy, running, in_the_way;
    bool takes_turns; /* there are several contexts */
    uint64_t serial;
    uint32_t *launched, *ended; /* counts, by task */
    uint32_t context;           /* whose turn it is */
    double turn_begins_ns, turn_ends_ns;
    struct finished models[SCRIPT_MODELS + 1];
    uint32_t unstarted; /* bits by model: it has finished no frame */
    /* In which kernels ran, weighted by the share of the SMs, or of memory, that they ask for. */
    double computed_ns;
};

/* False when memory runs out. Close it either way. */
bool device_open(struct replayed_gpu *device, const struct script *script);
void device_close(struct replayed_gpu *device);
bool device_launch(struct replayed_gpu *device, const struct op *op, double now_ns,
                   double origin_ns);
/* Whether a launch of the op must wait: for room in its queue, or for another model's thread to
 * launch the work whose event it follows. */
bool device_holds_launch(const struct replayed_gpu *device, const struct op *op);
/* Whether the queues hold nothing that was launched before the serial. */
bool device_is_past(const struct replayed_gpu *device, uint64_t queues, uint64_t serial);
/* Starts what can start. Returns when something will next change by itself, or INFINITY. */
double device_dispatch(struct replayed_gpu *device, double now_ns);
/* Lets the time pass, which must be no further than that. Gives whether a task ended. */
bool device_advance(struct replayed_gpu *device, double now_ns, double to_ns);

#endif
