/* The way of one frame: its steps, and where its time went. Text holds names from the trace and is
 * not yet sanitised. */
#ifndef DSTOP_MODEL_ANALYSIS_JOURNEY_STEP_H
#define DSTOP_MODEL_ANALYSIS_JOURNEY_STEP_H

#include "model/trace/correlation.h"

/* What a frame's time goes to. An instant for which several hold counts for the first of them. */
enum time_part {
    PART_WORKING,
    PART_GPU,
    PART_GPU_WAIT, /* its thread waits in a CUDA call while none of the frame's work runs */
    PART_CORE,
    PART_CLOCK,
    PART_BLOCKED, /* an element waits for room, or for a free buffer */
    PART_GIL,
    PART_LOCK,
    PART_ASLEEP,  /* or it waits for I/O */
    PART_OFF_CPU, /* where only CPU lanes were recorded */
    PART_HOST,    /* in a thread whose state was not recorded */
    PART_QUEUE,
    PART_HELD, /* in an element that keeps it, or works on it in threads of its own */
    PART_GPU_QUEUE,
    PART_UNKNOWN,
    TIME_PARTS
};

enum step_kind {
    STEP_ELEMENT, /* or an operator */
    STEP_PROBE,
    STEP_QUEUE,
    STEP_HELD,
    STEP_RANGE,
    STEP_LAUNCH,
    STEP_GPU_QUEUE,
    STEP_GPU_WORK,
    STEP_GPU_WAIT,
    STEP_KINDS
};

struct journey_step {
    enum step_kind kind;
    char name[96];
    uint32_t depth;          /* in how many steps it lies */
    uint32_t thread, stream; /* that it is on, or NO_ID; for a queue, the thread that emptied it */
    struct span span;
    /* It stands for so many calls or pieces of GPU work, which take this long together. */
    uint32_t count;
    int64_t busy_ns;
    uint32_t site;    /* the user's line, or 0 */
    struct placed at; /* the slice to select for it; its lane may be NO_ID */
};

enum journey_ending {
    JOURNEY_NONE, /* no frame was found; `remark` says why */
    JOURNEY_DELIVERED,
    JOURNEY_DROPPED,
    JOURNEY_CUT,       /* nothing more of it was recorded */
    JOURNEY_UNMATCHED, /* what came out of `last` cannot be matched with what went in */
    JOURNEY_DONE,      /* a model's frame or a range, which nothing ties to what follows it */
};

struct journey {
    char title[200]; /* "cam → out", "detector", "frame 41" */
    uint32_t process;
    ARRAY(struct journey_step) steps;
    size_t selected; /* the step that holds what was asked about */
    struct span span;
    int64_t parts_ns[TIME_PARTS]; /* they add up to the length of the span */
    int64_t gpu_ns;               /* in which its GPU work ran, also beside its threads' */
    enum journey_ending ending;
    char last[96];    /* the element at which it ended */
    char remark[600]; /* what is missing or in doubt, in whole sentences */
    /* What to ask about for the frames before and after it; the lane is NO_ID at either end. */
    struct placed neighbours[2];
};

#endif
