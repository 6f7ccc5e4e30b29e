/* Places a page between the title and the last row. */
#include "tui/viewer/pages/pages.h"

#include <string.h>

void pages_draw(struct viewer *viewer, struct grid *grid,
                void (*write)(struct page *page, void *context))
{
    page_draw(grid, 1, viewer->layout.rows > 2 ? viewer->layout.rows - 2 : 0,
              &viewer->scrolls[viewer->at.view], write, viewer);
}

struct cached_analysis *pages_analysis(struct page *page, struct viewer *viewer,
                                       enum analysis_kind kind)
{
    struct cached_analysis *cached = state_analysis(viewer, kind);
    if (cached && !cached->failed)
        return cached;
    page_line(page);
    page_line(page);
    page_wrap_text(page, STYLE_DIM,
                   cached                 ? "Memory ran out. Mark a shorter time with m."
                   : viewer->news.loading ? "This follows when the file has loaded."
                                          : "Working it out…");
    return NULL;
}

bool pages_passes(const struct viewer *viewer, const char *name)
{
    return !viewer->table_filter[0] || strcasestr(name, viewer->table_filter);
}
