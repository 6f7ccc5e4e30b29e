/* The rows of one thread. */
#ifndef DSTOP_TUI_VIEWER_STATE_THREAD_TRACKS_H
#define DSTOP_TUI_VIEWER_STATE_THREAD_TRACKS_H

#include "tui/viewer/state/tracks.h"

/* Adds them to the list, as its fold and the density allow. */
void thread_tracks_add(struct tracks *tracks, const struct track_sources *sources, uint32_t thread);

#endif
