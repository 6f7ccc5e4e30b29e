/* The keys that follow a recorded link from the selection to another row. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_FOLLOW_H
#define DSTOP_TUI_VIEWER_ACTIONS_FOLLOW_H

#include "tui/viewer/state/state.h"

/* Between a launch and its GPU work. */
void follow_launch(struct viewer *viewer, int key);
/* To the thread that ended the wait at or before the cursor, at the moment that it did. */
void follow_waker(struct viewer *viewer, int key);
/* Goes to the path at that place in the Stages view, if that item is one. */
void follow_path(struct viewer *viewer, int place);

#endif
