/* Running sums of one thread's states, so that the time in each state costs the same few steps for
 * a span of any length. The states are those of states.h. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_STATE_SUMS_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_STATE_SUMS_H

#include "model/trace/trace.h"

struct state_times {
    int64_t ns[RUN_STATES];
};

struct state_checkpoint {
    int64_t time_ns;
    struct state_times since_first;
};

/* Starts as zeros; free(sums.items) ends it. */
typedef ARRAY(struct state_checkpoint) state_sums;

/* After the thread's states or calls have changed from that time on. False when memory runs out. */
bool state_sums_update(state_sums *sums, const struct trace *trace, uint32_t thread,
                       int64_t changed_ns);
/* The same as states_sum gives, for a span in the trace's window. */
struct state_times state_sums_in(const state_sums *sums, const struct trace *trace, uint32_t thread,
                                 struct span span);
int64_t state_sums_total_ns(const struct state_times *times);
/* The state with most time among those from `first` on; RUN_STATES if they have none. */
enum run_state state_sums_main(const struct state_times *times, enum run_state first);

#endif
