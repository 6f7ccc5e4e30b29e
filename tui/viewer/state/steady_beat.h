/* Finds a steady beat on which a live screen can hold still. */
#ifndef DSTOP_TUI_VIEWER_STATE_STEADY_BEAT_H
#define DSTOP_TUI_VIEWER_STATE_STEADY_BEAT_H

#include "tui/viewer/state/focus.h"

struct steady_beat {
    struct placed instance; /* of a slice that comes once a frame; its lane is NO_ID if none does */
    int64_t period_ns;
};

/* That of the path in trouble, or else of the slowest model or path, or else of the busiest ranges.
 */
struct steady_beat steady_beat_find(struct viewer *viewer, const struct focus *focus);

#endif
