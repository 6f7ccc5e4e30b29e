/* The details that lead to the user's code: a slice's site, stack and source line, the states of
 * its thread, and who ended a wait. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_SITE_DETAILS_H
#define DSTOP_TUI_VIEWER_TIMELINE_SITE_DETAILS_H

#include "tui/viewer/timeline/sheet.h"

/* "from detect, app.py:41". False, with nothing written, where no site is known. */
bool site_details_brief(struct sheet *sheet, struct placed at);
/* For a slice of a thread: what the thread waited for in it, or who woke it. */
void site_details_states(struct sheet *sheet, struct placed at);
/* For the page: the source line, and every frame. */
void site_details_stack(struct sheet *sheet, struct placed at);

#endif
