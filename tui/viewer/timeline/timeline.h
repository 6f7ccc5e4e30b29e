/* The timeline view: the overview, the ruler, the tracks and the lines about the selection. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_TIMELINE_H
#define DSTOP_TUI_VIEWER_TIMELINE_TIMELINE_H

#include "tui/viewer/state/state.h"

/* How many columns the labels take, with the rule that ends them. */
int timeline_gutter(int columns);
/* The track on that row of the last frame, or SIZE_MAX. */
size_t timeline_track_at(const struct viewer *viewer, int y);

#endif
