/* What the first screen is about: the worst trouble that the analyses found, the thread to look at,
 * and the length of a frame. The banner, the first view and live mode all go by it. */
#ifndef DSTOP_TUI_VIEWER_STATE_FOCUS_H
#define DSTOP_TUI_VIEWER_STATE_FOCUS_H

#include "tui/viewer/state/state.h"

/* People see a pause from about this length on. */
#define FOCUS_SEEN_STALL_NS (100 * MS_NS)

/* All that it points to is good until the next call of state_analysis. */
struct focus {
    /* NULL until they are there, or where memory ran out. */
    const struct analysis *analysis;
    const struct cached_analysis *staged;
    const struct stalls *stalls; /* never NULL */
    bool settled;                /* no more is to come */

    enum concern concern;
    const struct pipeline *path; /* the sick one, or else the slowest; or NULL */
    const struct model *model;   /* the slowest that has frames, or NULL */
    uint32_t thread;             /* or NO_ID */
    const struct stage *stage;   /* the bottleneck, where that is this thread's; or NULL */
};

struct focus focus_find(struct viewer *viewer);
/* The usual time from one frame to the next; 0 where there is none. */
int64_t focus_model_period_ns(const struct model *model);
/* Of all models and paths; 0 where there is none. */
int64_t focus_shortest_period_ns(const struct focus *focus);
/* The time that holds a few frames of what is in trouble, or else of the slowest; 0 if unknown. */
int64_t focus_width_ns(const struct focus *focus, int columns);
/* The time that holds a few frames of that length. */
int64_t focus_frames_ns(int64_t period_ns, int columns);

#endif
