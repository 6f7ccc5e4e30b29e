/* The ids and descriptors that kinds.def gives. Code asks a descriptor, and never compares ids by
 * size. */
#ifndef DSTOP_MODEL_TRACE_KINDS_H
#define DSTOP_MODEL_TRACE_KINDS_H

#include <stdbool.h>
#include <stdint.h>

enum source {
#define SOURCE(id, number, ...) id = (number),
#include "model/trace/kinds.def"
};

enum lane_kind {
#define LANE(id, number, ...) id = (number),
#include "model/trace/kinds.def"
};

enum slice_kind {
#define SLICE(id, number, ...) id = (number),
#include "model/trace/kinds.def"
};

enum trace_origin {
#define ORIGIN(id, number, ...) id = (number),
#include "model/trace/kinds.def"
};

/* The counts. Numbers run from 0 with no gap, or the tables do not compile. */
enum {
#define SOURCE(id, ...) id##_ROW,
#include "model/trace/kinds.def"
    SOURCE_ROWS
};
#define SOURCE_COUNT ((unsigned)SOURCE_ROWS)
enum {
#define LANE(id, ...) id##_ROW,
#include "model/trace/kinds.def"
    LANE_ROWS
};
#define LANE_KINDS ((unsigned)LANE_ROWS)
enum {
#define SLICE(id, ...) id##_ROW,
#include "model/trace/kinds.def"
    SLICE_ROWS
};
#define SLICE_KINDS ((unsigned)SLICE_ROWS)
enum {
#define ORIGIN(id, ...) id##_ROW,
#include "model/trace/kinds.def"
    ORIGIN_ROWS
};
#define ORIGIN_COUNT ((unsigned)ORIGIN_ROWS)

_Static_assert(SOURCE_COUNT < 32 && LANE_KINDS < 32, "sets of these are kept as bits");
#define ALL_SOURCES ((1U << SOURCE_COUNT) - 1)

enum source_trait {
    SOURCE_IS_HOOKED = 1,   /* the agent's hooks give it, on the target's own threads */
    SOURCE_IS_CUDA = 2,     /* a process with no CUDA has none, and --no-cupti leaves it out */
    SOURCE_IS_GPU_WORK = 4, /* --light keeps it */
    SOURCE_HAS_STACKS = 8,  /* --no-stacks leaves it out */
};

/* What is recorded, or not, as one: a process has a span of coverage for each. */
struct source_descriptor {
    const char *name; /* in the coverage view, and for people */
    unsigned traits;
};

enum lane_owner {
    OWNER_THREAD,
    /* A stream, a process and a meter have one lane each. */
    OWNER_STREAM,
    OWNER_PROCESS,
    OWNER_METER,
};

enum lane_trait {
    LANE_IS_ACTIVITY = 1,   /* what a thread does: one that has any is not quiet */
    LANE_IS_ANNOTATION = 2, /* the program's own names, which get colours */
    LANE_HAS_RANGES = 4,    /* stages, models and frames are looked for in it */
    LANE_EXPLAINS_WORK = 8, /* a part of a file keeps some from before its start */
    LANE_IS_FOLDED = 16,    /* drawn faintly, and beside other lanes only on request */
    LANE_IS_HIDDEN = 32,    /* facts for the analysis: neither drawn nor listed */
};

struct lane_descriptor {
    enum lane_owner owner;
    enum source source; /* where this is covered, an empty stretch is idle */
    unsigned traits;
    /* For a thread's lanes: */
    const char *caption; /* beside the timeline */
    const char *track;   /* ends the name of its track in Perfetto */
    uint32_t rows;       /* shown until it is unfolded */
};

enum slice_trait {
    SLICE_IS_ANNOTATION = 1,    /* named by the program or its framework: frameworks.h applies */
    SLICE_IS_RANGE = 2,         /* can be a stage or a model */
    SLICE_IS_WAIT = 4,          /* drawn dimly */
    SLICE_IS_NAMELESS = 8,      /* a search passes it over */
    SLICE_COMPUTES = 16,        /* keeps the GPU busy */
    SLICE_HAS_CORRELATION = 32, /* arg is a correlation id, which is per process; 0 is none */
    SLICE_HAS_CPU_TIME = 64,    /* arg is the thread's CPU time inside it, in microseconds */
};

/* What a thread does at one time. All but the first are waits. */
enum run_state {
    STATE_RUNNING,
    STATE_CORE, /* it could run, and has no core */
    STATE_GIL,
    STATE_LOCK, /* a mutex, semaphore or condition, and so most queues */
    STATE_IO,   /* a file, pipe, socket or device */
    STATE_SLEEP,
    STATE_GPU,
    STATE_OTHER,
    RUN_STATES
};

/* What ended a wait, if it was no recorded thread. Captures store these numbers. */
enum waker {
    WAKER_UNKNOWN = 0,
    WAKER_OUTSIDE = 0x7ffffffe,   /* a thread of a process that was not recorded */
    WAKER_INTERRUPT = 0x7fffffff, /* a timer or a device */
};

struct slice_descriptor {
    const char *name;     /* `kind` in SQL and CSV */
    const char *caption;  /* on the screen, where that is not the name */
    const char *category; /* in Perfetto */
    enum lane_kind lane;
    uint32_t sources; /* bits: those that give it */
    unsigned traits;
    enum run_state state; /* in LANE_STATE */
};

struct origin_descriptor {
    const char *name;    /* in the capture view */
    const char *caption; /* follows "recorded by" */
};

extern const struct source_descriptor source_descriptors[SOURCE_COUNT];
extern const struct lane_descriptor lane_descriptors[LANE_KINDS];
extern const struct slice_descriptor slice_descriptors[SLICE_KINDS];
extern const struct origin_descriptor origin_descriptors[ORIGIN_COUNT];
/* The ids in the order of their rows. */
extern const enum source source_order[SOURCE_COUNT];
extern const enum lane_kind lane_order[LANE_KINDS];

/* Those with any of the traits, as bits by id. */
uint32_t kinds_sources_with(unsigned traits);
uint32_t kinds_lanes_with(unsigned traits);

static inline bool kinds_lane_is(enum lane_kind kind, enum lane_trait trait)
{
    return lane_descriptors[kind].traits & trait;
}

static inline bool kinds_slice_is(enum slice_kind kind, enum slice_trait trait)
{
    return slice_descriptors[kind].traits & trait;
}

#endif
