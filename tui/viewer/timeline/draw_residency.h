/* Paints who holds the GPU. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DRAW_RESIDENCY_H
#define DSTOP_TUI_VIEWER_TIMELINE_DRAW_RESIDENCY_H

#include "tui/viewer/timeline/canvas.h"

/* After canvas_cover. Returns the share of a row that is one holder's, for the gutter. */
struct units_text draw_residency(struct canvas *canvas);
void draw_residency_label(struct viewer *viewer, struct pen *pen, struct track track);

#endif
