/* The Top view's table of sites: the lines at which samples found each thread. */
#ifndef DSTOP_TUI_VIEWER_PAGES_SITES_TABLE_H
#define DSTOP_TUI_VIEWER_PAGES_SITES_TABLE_H

#include "tui/screen/page.h"

/* The context is the viewer. */
void sites_table_write(struct page *page, void *context);

#endif
