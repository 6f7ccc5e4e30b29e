/* The views that are pages of text. Each takes the viewer as its context. */
#ifndef DSTOP_TUI_VIEWER_PAGES_PAGES_H
#define DSTOP_TUI_VIEWER_PAGES_PAGES_H

#include "tui/viewer/state/state.h"

void pages_verdict(struct page *page, void *context);
void pages_stages(struct page *page, void *context);
void pages_top(struct page *page, void *context);
void pages_info(struct page *page, void *context);
void pages_help(struct page *page, void *context);
void pages_output(struct page *page, void *context);

/* The answer, or NULL after a line that says why it is not there. */
struct cached_analysis *pages_analysis(struct page *page, struct viewer *viewer,
                                       enum analysis_kind kind);
/* The verdict's name in capitals, on its colour. */
void pages_badge(struct pen *pen, enum verdict verdict);

#endif
