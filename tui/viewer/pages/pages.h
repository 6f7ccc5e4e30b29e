/* What the views that are pages of text share. */
#ifndef DSTOP_TUI_VIEWER_PAGES_PAGES_H
#define DSTOP_TUI_VIEWER_PAGES_PAGES_H

#include "tui/viewer/state/state.h"

/* The least width of a column of figures. */
enum {
    FIGURE_WIDTH = 9
};

/* Scrolls the page that `write` gives. Its context is the viewer. */
void pages_draw(struct viewer *viewer, struct grid *grid,
                void (*write)(struct page *page, void *context));
/* The analysis, or NULL after a line that says why it is not there. */
struct cached_analysis *pages_analysis(struct page *page, struct viewer *viewer,
                                       enum analysis_kind kind);
/* The bottleneck's evidence, and an item that goes to its thread, with the line to look at. */
void pages_bottleneck(struct page *page, struct viewer *viewer,
                      const struct cached_analysis *staged);
/* Whether a table shows the row of that name. */
bool pages_passes(const struct viewer *viewer, const char *name);

#endif
