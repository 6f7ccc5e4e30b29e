/* Paints the time area of one row. A cell shows how busy its column is; a slice five columns wide
 * carries its name; and a column that is empty but not known to be idle has a mark of its own. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DRAW_ROW_H
#define DSTOP_TUI_VIEWER_TIMELINE_DRAW_ROW_H

#include "model/naming/caption.h"
#include "model/trace/coverage.h"
#include "tui/viewer/state/state.h"

struct row_area {
    struct viewer *viewer;
    struct grid *grid;
    int x, y;
    struct axis axis;
};

/* Returns the figure for the gutter: a busy share of the known time, or a meter's reading. */
struct units_text draw_row(struct row_area area, struct track track);
/* The name that a row mostly holds in the span, and whether it holds others. It may be "". */
const char *draw_row_typical(const struct trace *trace, const struct lane *lane, uint32_t depth,
                             struct span span, bool *varied, char buffer[CAPTION_BYTES]);
/* The worst over all processes that may use the GPU. */
enum coverage draw_row_gpu_coverage(const struct trace *trace, struct span span);
/* The meter's reading at that time, with its unit; a dash where it has none. */
struct units_text draw_row_reading(const struct trace *trace, uint32_t meter, int64_t time_ns);

#endif
