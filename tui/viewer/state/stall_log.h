/* The stalls of all the time that can be looked at. A live answer is about the last few seconds,
 * and a stall must not be forgotten while the overview still shows its time. */
#ifndef DSTOP_TUI_VIEWER_STATE_STALL_LOG_H
#define DSTOP_TUI_VIEWER_STATE_STALL_LOG_H

#include "model/analysis/stalls/stall.h"
#include "model/trace/forget.h"

/* Starts as all zeros. */
struct stall_log {
    struct stalls stalls;
    struct span taken; /* the time of the last result */
};

void stall_log_release(struct stall_log *log);
/* Takes in what was found in `span`, once, and forgets what has left the extent. False when memory
 * runs out. */
bool stall_log_take(struct stall_log *log, const struct stalls *found, struct span span,
                    struct span extent);
void stall_log_renumber(struct stall_log *log, const struct renumbering *renumbering);

#endif
