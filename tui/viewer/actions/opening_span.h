/* Which stretch of time the first view shows. */
#ifndef DSTOP_TUI_VIEWER_ACTIONS_OPENING_SPAN_H
#define DSTOP_TUI_VIEWER_ACTIONS_OPENING_SPAN_H

#include "tui/viewer/state/focus.h"

/* A few frames of what the focus is on. Empty where it knows of no frames. */
struct span opening_span_of(const struct viewer *viewer, const struct focus *focus);
/* Widens a span that was chosen without frames, until the GPU is as busy in it as in the whole. */
struct span opening_span_typical(const struct viewer *viewer, struct span span);

#endif
