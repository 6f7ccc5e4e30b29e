/* What surrounds every view: the title with its tabs, and the last row. */
#ifndef DSTOP_TUI_VIEWER_CHROME_H
#define DSTOP_TUI_VIEWER_CHROME_H

#include "tui/viewer/state/state.h"

void chrome_title(struct viewer *viewer, struct grid *grid);
/* A prompt, a message or the key bar. */
void chrome_last_row(const struct viewer *viewer, struct grid *grid);

#endif
