/* Goes from one stretch in which no kernel ran to the next. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_IDLE_GAPS_H
#define DSTOP_TUI_VIEWER_ACTIONS_IDLE_GAPS_H

#include "tui/viewer/state/state.h"

/* Key 0 goes on, and 1 back. */
void idle_gaps_go(struct viewer *viewer, int key);
/* Works out what that needs, in one pass over the GPU's history, unless it is known. */
void idle_gaps_scan(struct viewer *viewer);

#endif
