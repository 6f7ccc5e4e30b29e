/* Paints the time area of one row. A cell shows how busy its column is; a slice five columns wide
 * carries its name; and a column that is empty but not known to be idle has a mark of its own. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DRAW_ROW_H
#define DSTOP_TUI_VIEWER_TIMELINE_DRAW_ROW_H

#include "model/naming/caption.h"
#include "tui/viewer/timeline/canvas.h"

/* Returns the figure for the gutter: a busy share of the known time, or a meter's reading. */
struct units_text draw_row(struct row_area area, struct track track);
/* The name that a row mostly holds in the span, and whether it holds others. It may be "". */
const char *draw_row_typical(const struct trace *trace, const struct lane *lane, uint32_t depth,
                             struct span span, bool *varied, char buffer[CAPTION_BYTES]);

#endif
