/* The rows of the GPUs with their counters and holders, and those of the other engines. */
#ifndef DSTOP_TUI_VIEWER_STATE_HARDWARE_TRACKS_H
#define DSTOP_TUI_VIEWER_STATE_HARDWARE_TRACKS_H

#include "tui/viewer/state/tracks.h"

/* The GPUs that have recorded work. It sets `gpu_count`. */
void hardware_tracks_add_gpus(struct tracks *tracks, const struct track_sources *sources);
/* Those of which there are only counters or residency. */
void hardware_tracks_add_bare_gpus(struct tracks *tracks, const struct track_sources *sources);
void hardware_tracks_add_engines(struct tracks *tracks, const struct track_sources *sources);

#endif
