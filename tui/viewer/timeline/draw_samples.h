/* Paints the rows that come from samples. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_DRAW_SAMPLES_H
#define DSTOP_TUI_VIEWER_TIMELINE_DRAW_SAMPLES_H

#include "tui/viewer/timeline/canvas.h"

/* One depth of a thread's stacks. */
void draw_samples_stacks(struct canvas *canvas);
/* Which of a process's threads holds the GIL, and its collections. */
void draw_samples_gil(struct canvas *canvas);

#endif
