/* Places a page between the title and the last row. */
#include "tui/viewer/pages/pages.h"

#include <string.h>

#include "model/naming/sites.h"
#include "tui/viewer/state/lead_limit.h"
#include "tui/viewer/state/whole_wait.h"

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

void pages_bottleneck(struct page *page, struct viewer *viewer,
                      const struct cached_analysis *staged)
{
    const struct trace *trace = viewer->trace;
    const struct bottleneck *bottleneck = &staged->stages.bottleneck;
    char buffer[CAPTION_BYTES];
    if (bottleneck->evidence[0]) {
        page_line(page);
        page_wrap_text(page, STYLE_PLAIN, bottleneck->evidence);
    }
    bool item = lead_limit_is_thread(&staged->stages);
    if (bottleneck->thread == NO_ID || !(item || bottleneck->site))
        return;
    page_line(page);
    struct pen *pen = !item
                          ? page_line(page)
                          : page_item(page, lead_limit_instance(viewer, bottleneck, staged->span));
    grid_format(pen, STYLE_STRONG, "%s%s%s", whole_wait_party(trace, bottleneck->thread, buffer),
                bottleneck->site ? " in " : "", sites_describe(trace, bottleneck->site).text);
    const char *line =
        state_source(viewer, trace->threads.items[bottleneck->thread].process, bottleneck->site)
            ->text;
    if (bottleneck->site && line[0]) {
        page_line(page)->x += 2;
        page_wrap_text(page, STYLE_KEY, line);
    }
}

bool pages_passes(const struct viewer *viewer, const char *name)
{
    return !viewer->table_filter[0] || strcasestr(name, viewer->table_filter);
}
