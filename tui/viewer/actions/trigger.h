/* The pipeline's beat: where to look first, how wide a few frames are, and the trigger that holds a
 * live screen still on one range. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_TRIGGER_H
#define DSTOP_TUI_VIEWER_ACTIONS_TRIGGER_H

#include "tui/viewer/state/state.h"

/* The middle slice of the outermost row that repeats, in the lane of ranges that has most. */
struct placed beat_busiest(const struct trace *trace);
/* Puts the first view on a few frames from the middle of the work. False while there is none. */
bool beat_first_view(struct viewer *viewer);
/* Live: latest, slowest, off. In a file: goes to the selected slice's slowest instance. */
void beat_trigger(struct viewer *viewer, int key);
/* Moves a running live view on to what has arrived. */
void beat_follow(struct viewer *viewer);

#endif
