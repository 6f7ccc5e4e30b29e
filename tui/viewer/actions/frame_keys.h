/* The keys that follow one frame. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_FRAME_KEYS_H
#define DSTOP_TUI_VIEWER_ACTIONS_FRAME_KEYS_H

#include "tui/viewer/state/state.h"

/* Opens the Frame view on the frame of the selection or of the chosen item, or closes it. */
void frame_keys_follow(struct viewer *viewer, int key);
/* To the frame before, or with an odd key the one after. */
void frame_keys_step(struct viewer *viewer, int key);
/* To the chosen step, in the timeline. */
void frame_keys_enter(struct viewer *viewer);

#endif
