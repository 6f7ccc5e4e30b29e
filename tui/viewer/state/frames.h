/* Frame detection for the viewer: which range repeats with each frame, and how often. */
#ifndef DSTOP_TUI_VIEWER_STATE_FRAMES_H
#define DSTOP_TUI_VIEWER_STATE_FRAMES_H

#include "tui/viewer/state/state.h"

/* How far back along a row another instance of a range is looked for. */
enum {
    SLICES_SEARCHED = 5000
};

/* The middle slice of the outermost row that repeats, in the lane of ranges that has most. */
struct placed frames_busiest(const struct trace *trace);
/* The same in the stream that has most work. */
struct placed frames_busiest_work(const struct trace *trace);
/* The outermost repeating range behind that work, or else any that repeats. */
struct placed frames_find(struct viewer *viewer, struct placed work);
/* The median time from one instance to the next, up to this one; 0 if it does not repeat. */
int64_t frames_period_ns(const struct trace *trace, struct placed at);
/* The same, but 0 unless it has repeated several times and nearly all of them agree. */
int64_t frames_steady_ns(const struct trace *trace, struct placed at);
/* The last instance that starts before the time; `like` itself where none is found. */
struct placed frames_latest_before(const struct trace *trace, struct placed like, int64_t time_ns);

#endif
