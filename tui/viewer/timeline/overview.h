/* The row above the ruler: all the time, with the visible part and the stalls. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_OVERVIEW_H
#define DSTOP_TUI_VIEWER_TIMELINE_OVERVIEW_H

#include "tui/viewer/state/state.h"

/* The pen is that of the row's label. */
void overview_draw(struct viewer *viewer, struct pen pen);

#endif
