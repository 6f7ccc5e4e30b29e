/* Tells the threads that are worth rows from those that only sleep. */
#ifndef DSTOP_TUI_VIEWER_STATE_QUIET_THREADS_H
#define DSTOP_TUI_VIEWER_STATE_QUIET_THREADS_H

#include "tui/viewer/state/tracks.h"

/* Whether the lane, which may be NO_ID, has anything from the span's start on. */
bool quiet_threads_lane_stirs(const struct trace *trace, uint32_t lane, struct span recent);
/* Whether it has anything in the judged time, or may have had, since that is not all known. */
bool quiet_threads_lane_shows(const struct track_sources *sources, uint32_t lane);
/* Replaces the list's content with a flag for each thread. False when memory runs out. */
bool quiet_threads_find(const struct track_sources *sources, flag_list *quiet);

#endif
