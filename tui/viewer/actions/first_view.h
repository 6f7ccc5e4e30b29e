/* Where the timeline opens, and which threads it gives rows to first. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_FIRST_VIEW_H
#define DSTOP_TUI_VIEWER_ACTIONS_FIRST_VIEW_H

#include "tui/viewer/state/focus.h"

/* Puts the first view on a few frames from the middle of the work, as far as that can be told
 * without an analysis. False while there is none. */
bool first_view_place(struct viewer *viewer);
/* Gives rows to the threads that the headline is about, once that is known. Until a key has been
 * pressed, a file's view also goes there. */
void first_view_follow(struct viewer *viewer, const struct focus *focus);

#endif
