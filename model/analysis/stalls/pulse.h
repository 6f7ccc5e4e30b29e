/* A pulse is the times at which one thing came round: a buffer reached an element, a range began, a
 * model finished a frame, or a loop woke. Private to this folder. */
#ifndef DSTOP_MODEL_ANALYSIS_STALLS_PULSE_H
#define DSTOP_MODEL_ANALYSIS_STALLS_PULSE_H

#include "model/analysis/results/results.h"

/* In rising order of their claim to name a stall. */
enum pulse_kind {
    PULSE_LOOP,
    PULSE_ELEMENT,
    PULSE_RANGE,
    PULSE_MODEL,
    PULSE_SINK,
};

struct pulse_beat {
    int64_t time_ns;
    uint32_t thread; /* or NO_ID */
    bool follows;    /* the time since the one before is a gap between two frames */
};

typedef ARRAY(struct pulse_beat) pulse_beats;

struct pulse {
    enum pulse_kind kind;
    char name[96];
    uint32_t thread;   /* NO_ID where it has the beats of several */
    uint32_t stage;    /* pulses of one stage on different threads share this; else NO_ID */
    bool scheduled;    /* a scheduler runs it on any of its workers */
    bool nested;       /* in a longer range, each instance of which begins it anew */
    struct span known; /* the time in which every beat was recorded, but for losses */
    pulse_beats beats; /* in order of time */
    const struct model *model;
    uint32_t gpu; /* the model's */
    /* From rhythm_judge. */
    int64_t usual_ns; /* 0 where it keeps no steady beat */
    int64_t bar_ns;   /* a longer gap is a stall */
};

typedef ARRAY(struct pulse) pulses;

/* These add to the list, and give false when memory runs out. */

/* One for each stage on each thread, and one more for a stage that runs on several. */
bool pulse_add_stages(const struct trace *trace, uint32_t process, struct span span, pulses *list);
bool pulse_add_models(const struct analysis *analysis, uint32_t process, pulses *list);
/* One for each kind of wait of each Python thread. */
bool pulse_add_loops(const struct trace *trace, uint32_t process, struct span span, pulses *list);
void pulse_release(pulses *list);

/* The first beat at or after the time, or their count. */
size_t pulse_from(const struct pulse *pulse, int64_t time_ns);
/* Whether an element's slice is the time between two pushes of its own thread. */
bool pulse_is_own_turn(const struct trace *trace, const struct label *label);

#endif
