/* Writes the state lanes of one process. It names each wait, joins the GIL's retries, and thins
 * the states of a thread that changes them too often. The trace's thread only. */
#ifndef DSTOP_CAPTURE_SCHED_STATE_LANE_H
#define DSTOP_CAPTURE_SCHED_STATE_LANE_H

#include "capture/sched/blocking.h"
#include "model/trace/trace.h"

enum {
    STATE_LANE_HELD = 6,
    STATE_LANE_CACHED = 32
};

enum stretch_phase {
    PHASE_UNKNOWN,
    PHASE_RUNNING,
    PHASE_READY, /* it waits for a core */
    PHASE_BLOCKED,
    PHASE_GONE,
};

/* A stretch of one state. */
struct stretch {
    struct span span; /* on clock_now_ns()'s clock */
    enum stretch_phase phase;
    struct blocking blocking;
    uint32_t waker;
    uint16_t flags; /* enum label_flag */
};

/* What a process's lanes share. Set the first five; state_lanes_release ends it. */
struct state_lanes {
    struct trace *trace;
    int32_t pid;
    int64_t zero_ns;
    uint64_t gil_address, gil_bytes;
    bool thinned; /* whether any has been */
    struct intern *futexes;
    struct {
        int64_t read_ns;
        uint64_t fd;
        bool is_gpu;
    } descriptors[STATE_LANE_CACHED];
    struct {
        uint64_t key[2];
        uint32_t label;
    } labels[STATE_LANE_CACHED];
};

/* One thread's. Set `thread`; the rest starts as zeros. */
struct state_lane {
    uint32_t thread;
    /* A wait for the GIL that timed out, and what has followed it. */
    struct stretch held[STATE_LANE_HELD];
    size_t held_count;
    struct stretch skipped; /* the last brief state, from the start of the first; or empty */
    int64_t window_ns;
    unsigned written; /* in the window */
};

/* Stretches come in order, and do not overlap. */
void state_lane_put(struct state_lanes *lanes, struct state_lane *lane, struct stretch stretch);
/* Writes what is held back. */
void state_lane_flush(struct state_lanes *lanes, struct state_lane *lane);
/* Where that starts; TIME_MAX if there is nothing. */
int64_t state_lane_held_ns(const struct state_lane *lane);
void state_lanes_release(struct state_lanes *lanes);

#endif
