/* A kernel's record stays open while other contexts have their turns. Where residency was recorded,
 * this finds how much of the record that is. */
#ifndef DSTOP_MODEL_ANALYSIS_WORK_PREEMPTION_H
#define DSTOP_MODEL_ANALYSIS_WORK_PREEMPTION_H

#include "model/trace/hardware.h"

/* Between two turns, a longer gap is not a switch: the holder is unknown. */
#define PREEMPTION_LONGEST_SWITCH_NS MS_NS

/* All zeros where residency says nothing: records were lost, or the kernel's process has no turn in
 * its time. */
struct preemption {
    bool known;
    uint32_t turns;      /* of other contexts */
    uint32_t switches;   /* between any two turns in its time */
    int64_t away_ns;     /* in those, and in the switches around them */
    int64_t switch_ns;   /* the part of that in switches */
    int64_t untraced_ns; /* the part in turns of processes whose kernels were not recorded */
    int64_t cut_turn_ns; /* the length of the turn in which it began, if it outlasted that */
};

/* `residency` is from hardware_residency, and may be NO_ID. `run` is a kernel's or graph's time in
 * that stream, or a part of it. Its length without other contexts' turns is that less `away_ns`. */
struct preemption preemption_of(const struct trace *trace, uint32_t residency, uint32_t stream,
                                struct span run);
/* Whether residency is of this GPU: only a Jetson's own has it. */
bool preemption_applies(const struct trace *trace, uint32_t gpu);
/* The recorded process whose turn it is, or NO_ID. */
uint32_t preemption_holder(const struct trace *trace, struct slice turn);

#endif
