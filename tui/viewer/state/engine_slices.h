/* Finds slices on a track of a LANE_ENGINE. Such a track shows all the lane's rows as one. Its
 * `depth` is 0, or else it shows only the turns of the process whose pid is one less. */
#ifndef DSTOP_TUI_VIEWER_STATE_ENGINE_SLICES_H
#define DSTOP_TUI_VIEWER_STATE_ENGINE_SLICES_H

#include "model/trace/correlation.h"

/* The slice that holds the time, or else the longest that touches the span. A loss comes last. */
struct placed engine_slices_pick(const struct trace *trace, uint32_t lane, uint32_t depth,
                                 int64_t time_ns, struct span span);
/* The nearest on that side of `from`, by its start and then its row. `direction` is 1 or -1. */
struct placed engine_slices_next(const struct trace *trace, struct placed from, uint32_t depth,
                                 int direction);

#endif
