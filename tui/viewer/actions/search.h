/* Finds slices by name, and edits the line in which a name is typed. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_SEARCH_H
#define DSTOP_TUI_VIEWER_ACTIONS_SEARCH_H

#include "tui/viewer/state/state.h"

/* Key 0 asks for a name to find, and key 1 for a filter. In a table both filter. */
void search_ask(struct viewer *viewer, int key);
void search_type(struct viewer *viewer, struct key_event event);
/* Key 0 goes to the next match, and key 1 to the one before. It wraps round. */
void search_next(struct viewer *viewer, int key);
void search_slowest(struct viewer *viewer, struct placed like);
/* Takes one more step of a search that has not ended. False when none is left. */
bool search_go_on(struct viewer *viewer);
void search_drop(struct viewer *viewer);

#endif
