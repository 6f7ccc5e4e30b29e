/* Where the timeline opens. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_FIRST_VIEW_H
#define DSTOP_TUI_VIEWER_ACTIONS_FIRST_VIEW_H

#include "tui/viewer/state/state.h"

/* Puts the first view on a few frames from the middle of the work. False while there is none. */
bool first_view_place(struct viewer *viewer);
/* Gives rows to the thread that the headline names, once that is known. Until a key has been
 * pressed, it also goes there. */
void first_view_follow_blame(struct viewer *viewer);

#endif
