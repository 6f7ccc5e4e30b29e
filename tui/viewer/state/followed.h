/* The frame that the Frame view shows. It is worked out once, when it is chosen. */
#ifndef DSTOP_TUI_VIEWER_STATE_FOLLOWED_H
#define DSTOP_TUI_VIEWER_STATE_FOLLOWED_H

#include "model/analysis/journey/journey.h"
#include "model/trace/forget.h"

/* Starts as zeros, which is no frame. */
struct followed {
    struct journey journey;
    struct journey_finder finder;
};

void followed_release(struct followed *followed);
void followed_renumber(struct followed *followed, const struct renumbering *renumbering);

#endif
