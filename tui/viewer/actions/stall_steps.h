/* Going to stalls in the timeline. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_STALL_STEPS_H
#define DSTOP_TUI_VIEWER_ACTIONS_STALL_STEPS_H

#include "tui/viewer/state/state.h"

/* Whether the Stalls view lists it, under its filter. */
bool stall_steps_listed(const struct viewer *viewer, const struct stall *stall);
/* Shows the stall, selects its culprit and says what differed. */
void stall_steps_show(struct viewer *viewer, const struct stall *stall);
/* To the one at that place in the Stalls view. */
void stall_steps_enter(struct viewer *viewer, int place);
/* To the next in time, or with an odd key the previous. */
void stall_steps_go(struct viewer *viewer, int key);

#endif
