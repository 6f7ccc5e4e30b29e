/* What is known about the selection: a slice, or else an idle gap, the marked time or the cursor.
 */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DETAILS_H
#define DSTOP_TUI_VIEWER_TIMELINE_DETAILS_H

#include "tui/viewer/state/state.h"

/* A rule and two lines under the timeline, from row `y`. */
void details_draw(struct viewer *viewer, struct grid *grid, int y);
/* All of it. The context is the viewer. */
void details_page(struct page *page, void *context);

#endif
