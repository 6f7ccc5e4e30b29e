/* Every path of the health table, as the first items of the Stages view. */
#ifndef DSTOP_TUI_VIEWER_PAGES_PATHS_TABLE_H
#define DSTOP_TUI_VIEWER_PAGES_PATHS_TABLE_H

#include "tui/viewer/state/state.h"

void paths_table_write(struct page *page, struct viewer *viewer,
                       const struct cached_analysis *staged);

#endif
