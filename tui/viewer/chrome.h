/* What surrounds every view: the title with its tabs, the verdict and warnings, and the last row.
 */
#ifndef DSTOP_TUI_VIEWER_CHROME_H
#define DSTOP_TUI_VIEWER_CHROME_H

#include "tui/viewer/state/state.h"

void chrome_title(struct viewer *viewer, struct grid *grid);
/* From row `y`; returns the row after it. */
int chrome_banner(struct viewer *viewer, struct grid *grid, int y);
/* A prompt, a message or the key bar. */
void chrome_last_row(const struct viewer *viewer, struct grid *grid);
/* "Timeline"; NULL past the last view. */
const char *chrome_view_name(enum view view);

#endif
