/* The bottleneck of a program with no GPU work, and where on the timeline it can be seen. */
#ifndef DSTOP_TUI_VIEWER_STATE_LEAD_LIMIT_H
#define DSTOP_TUI_VIEWER_STATE_LEAD_LIMIT_H

#include "tui/viewer/state/state.h"

/* The stages, where the verdict has no GPU work and they name a limit. Otherwise NULL, as it is
 * while they are worked out. */
const struct cached_analysis *lead_limit_find(struct viewer *viewer,
                                              const struct cached_analysis *verdict);
/* Whether the thing to look at is the bottleneck's thread, and not a stage. */
bool lead_limit_is_thread(const struct stages *stages);
/* A sample at the bottleneck's site near the middle of the span, or else its thread's state there.
 */
struct placed lead_limit_instance(struct viewer *viewer, const struct bottleneck *bottleneck,
                                  struct span span);

#endif
