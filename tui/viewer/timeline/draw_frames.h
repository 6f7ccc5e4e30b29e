/* Draws a model's frames on the GPU time from their first work to their last. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DRAW_FRAMES_H
#define DSTOP_TUI_VIEWER_TIMELINE_DRAW_FRAMES_H

#include "tui/viewer/timeline/canvas.h"

void draw_frames(struct canvas *canvas, const struct model_bar_row *row);

#endif
