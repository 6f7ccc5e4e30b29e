/* Builds the list of tracks from the trace, the folds and the filter. */
#ifndef DSTOP_TUI_VIEWER_STATE_TRACK_LIST_H
#define DSTOP_TUI_VIEWER_STATE_TRACK_LIST_H

#include "tui/viewer/state/tracks.h"

/* False when memory runs out. */
bool track_list_build(struct tracks *tracks, const struct track_sources *sources);

#endif
