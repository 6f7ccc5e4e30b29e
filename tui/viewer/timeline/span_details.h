/* The details of a stretch of time: how busy the GPU was, and what each thread was doing. */
#ifndef DSTOP_TUI_VIEWER_TIMELINE_SPAN_DETAILS_H
#define DSTOP_TUI_VIEWER_TIMELINE_SPAN_DETAILS_H

#include "tui/viewer/timeline/sheet.h"

/* `kind` is its title. */
void span_details_write(struct sheet *sheet, const char *kind, struct span span);

#endif
