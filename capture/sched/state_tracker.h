/* Fills the state lanes of one process's threads, from their switches and from looks in /proc, and
 * moves covered[SOURCE_STATES]. Times are clock_now_ns()'s. The trace's thread only. */
#ifndef DSTOP_CAPTURE_SCHED_STATE_TRACKER_H
#define DSTOP_CAPTURE_SCHED_STATE_TRACKER_H

#include "capture/sched/switch_event.h"
#include "model/trace/forget.h"

struct state_tracker;

/* With `sees_all`, every thread's switches are recorded from now on, or from its birth. NULL when
 * memory runs out. */
struct state_tracker *state_tracker_open(struct trace *trace, uint32_t process, int64_t zero_ns,
                                         bool sees_all);
/* Takes NULL. */
void state_tracker_close(struct state_tracker *tracker);
void state_tracker_set_gil(struct state_tracker *tracker, uint64_t address, uint64_t size_bytes);
/* From now on, the thread's switches are recorded, or else it must be sampled. */
void state_tracker_watch(struct state_tracker *tracker, int32_t tid, bool recorded);
/* Takes the result of switches_take. With `last`, it writes all that is left. */
void state_tracker_advance(struct state_tracker *tracker, const switch_events *events,
                           int64_t complete_ns, bool last);
void state_tracker_renumber(struct state_tracker *tracker, const struct renumbering *renumbering);

#endif
