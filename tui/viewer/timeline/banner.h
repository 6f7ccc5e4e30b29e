/* The verdict and the warnings above the timeline. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_BANNER_H
#define DSTOP_TUI_VIEWER_TIMELINE_BANNER_H

#include "tui/viewer/state/state.h"

/* From row `y`; returns the row after it. */
int banner_draw(struct viewer *viewer, struct grid *grid, int y);
/* The verdict's name in capitals, on its colour. */
void banner_badge(struct pen *pen, enum verdict verdict);

#endif
