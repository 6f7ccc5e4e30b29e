/* Keeps the list of tracks in step with the visible time and the height of the screen. */
#ifndef DSTOP_TUI_VIEWER_STATE_ROW_FIT_H
#define DSTOP_TUI_VIEWER_STATE_ROW_FIT_H

#include "tui/viewer/state/state.h"

/* Judges anew which threads and streams are quiet, if the view has moved. */
void row_fit_time(struct viewer *viewer);
/* Chooses the densities for that many rows. Once the user has taken over, they hold. */
void row_fit_height(struct viewer *viewer, int rows);

#endif
