/* The trigger, which holds a live screen still on one range. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_TRIGGER_H
#define DSTOP_TUI_VIEWER_ACTIONS_TRIGGER_H

#include "tui/viewer/state/state.h"

/* Live: latest, slowest, off. In a file: goes to the selected slice's slowest instance. */
void trigger_turn(struct viewer *viewer, int key);
/* Moves a running live view on to what has arrived. */
void trigger_follow(struct viewer *viewer);

#endif
