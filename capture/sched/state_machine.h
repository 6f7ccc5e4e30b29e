/* Follows one thread from state to state, given its events in order of their start. It writes
 * only what they prove, or what it marks as sampled. */
#ifndef DSTOP_CAPTURE_SCHED_STATE_MACHINE_H
#define DSTOP_CAPTURE_SCHED_STATE_MACHINE_H

#include "capture/sched/state_lane.h"
#include "capture/sched/switch_event.h"

enum {
    STATE_MACHINE_LENGTHS = 20
};

/* Set `lane.thread`, and call state_machine_blind; the rest starts as zeros. */
struct state_machine {
    struct state_lane lane;
    /* The state that is not yet written. Its end is as far as it is known to last, or the wake-up
     * of a wait. While the phase is unknown, the thread has not run since its start. */
    struct stretch now;
    bool woken, ready; /* `ready`: its phase is unknown, but it has been runnable since the start */
    int64_t began_ns;  /* of the wait, before any cut */
    int64_t early_ns;  /* a wake-up that came before it had left its CPU */
    uint32_t early_waker;
    /* The last known reason of a wait, by the power of two of its microseconds. */
    struct blocking reasons[STATE_MACHINE_LENGTHS];
};

void state_machine_take(struct state_lanes *lanes, struct state_machine *machine,
                        const struct switch_event *event);
/* Ends what is known at the span's start. After its end, the records are whole again. */
void state_machine_blind(struct state_lanes *lanes, struct state_machine *machine,
                         struct span span);
/* For a thread with no records: a look at it stands for the time since the one before. */
void state_machine_assume(struct state_lanes *lanes, struct state_machine *machine,
                          struct stretch seen);
/* Writes everything up to a time for which all events have been taken. */
void state_machine_cut(struct state_lanes *lanes, struct state_machine *machine, int64_t time_ns);
/* Where the first unwritten state starts; TIME_MAX if there is none. */
int64_t state_machine_unwritten_ns(const struct state_machine *machine);
/* Whether a look in /proc would tell something. */
bool state_machine_wonders(const struct state_machine *machine);

#endif
