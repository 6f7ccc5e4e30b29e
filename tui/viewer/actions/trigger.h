/* The trigger, which holds a live screen still on one range. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_TRIGGER_H
#define DSTOP_TUI_VIEWER_ACTIONS_TRIGGER_H

#include "tui/viewer/state/focus.h"

/* Live: latest, slowest, off. In a file: goes to the selected slice's slowest instance. */
void trigger_turn(struct viewer *viewer, int key);
/* Holds a running live view on a steady beat, unless the user has chosen otherwise. */
void trigger_seek_beat(struct viewer *viewer, const struct focus *focus);
/* Moves a running live view on to what has arrived. */
void trigger_follow(struct viewer *viewer);
/* How long ago the latest instance began, once its beat has stopped; otherwise 0. */
int64_t trigger_stopped_ns(const struct viewer *viewer);

#endif
