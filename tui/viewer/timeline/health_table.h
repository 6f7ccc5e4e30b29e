/* The health table above the timeline: a row for each path and each model. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_HEALTH_TABLE_H
#define DSTOP_TUI_VIEWER_TIMELINE_HEALTH_TABLE_H

#include "tui/report/health.h"
#include "tui/viewer/state/focus.h"

/* From row `y`, and above `end`; returns the row after it. What has no room folds away, the
 * healthiest first. */
int health_table_draw(struct viewer *viewer, struct grid *grid, int y, int end,
                      const struct focus *focus);
/* The style of a row's state, here and in the Stages view. */
enum style health_table_tone(enum health_level level);

#endif
