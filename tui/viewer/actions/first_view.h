/* Where the timeline opens. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_FIRST_VIEW_H
#define DSTOP_TUI_VIEWER_ACTIONS_FIRST_VIEW_H

#include "tui/viewer/state/state.h"

/* Puts the first view on a few frames from the middle of the work. False while there is none. */
bool first_view_place(struct viewer *viewer);

#endif
