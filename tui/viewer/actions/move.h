/* Moving about the timeline. The functions that take `key` are bound in keys.c: it is the index of
 * the key in its binding, where an even one goes back, up or in, and an odd one the other way. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_MOVE_H
#define DSTOP_TUI_VIEWER_ACTIONS_MOVE_H

#include "tui/viewer/state/state.h"

/* Selects the slice and shows its row, and leaves the axis alone. */
void move_select(struct viewer *viewer, struct placed slice);
/* Also remembers the way back, and pans and zooms until the slice can be seen. A `row` of NO_ID
 * means the longest slice of the lane in that time. */
void move_jump(struct viewer *viewer, struct placed slice);
/* Remembers the way back, selects the slice and puts the cursor in the span, at the same zoom. */
void move_pan_to(struct viewer *viewer, struct placed slice, struct span span);
/* Remembers the way back, and shows the span with some time on each side. It selects the slice, or
 * where that has no lane, what the thread did then. The thread may be NO_ID. */
void move_to_span(struct viewer *viewer, struct span span, struct placed slice, uint32_t thread);
void move_to_gap(struct viewer *viewer, uint32_t gpu, struct span gap, int least_columns);
/* Selects what is under the cursor. */
void move_pick(struct viewer *viewer);
void move_mouse(struct viewer *viewer, struct key_event event);

void move_cursor(struct viewer *viewer, int key);
void move_row(struct viewer *viewer, int key);
void move_rows(struct viewer *viewer, int key);
void move_to_end(struct viewer *viewer, int key);
void move_zoom(struct viewer *viewer, int key);
void move_pan(struct viewer *viewer, int key);
void move_step(struct viewer *viewer, int key);
void move_fit(struct viewer *viewer, int key);
void move_all(struct viewer *viewer, int key);
void move_mark(struct viewer *viewer, int key);
void move_back(struct viewer *viewer, int key);

#endif
