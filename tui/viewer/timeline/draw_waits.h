/* Draws waiting dimmer than work. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DRAW_WAITS_H
#define DSTOP_TUI_VIEWER_TIMELINE_DRAW_WAITS_H

#include "tui/viewer/timeline/canvas.h"

/* Whether the slice is a wait by its kind or by its name. */
bool draw_waits_is_wait(const struct canvas *canvas, struct slice slice);
/* On a painted row of ranges, dims the columns in which a wait inside them goes on. */
void draw_waits_dim(const struct canvas *canvas);

#endif
