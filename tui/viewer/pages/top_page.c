/* The Top view: where the visible or the marked time went. */
#include <stdio.h>

#include "model/trace/coverage.h"
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/pages/sites_table.h"

static void write_name(struct pen *pen, int width, enum style style, const char *name)
{
    struct pen field = grid_field(pen, width);
    grid_text(&field, style, name);
}

static bool has_samples(const struct trace *trace)
{
    for (uint32_t p = 0; p < trace->processes.count; p++)
        if (trace_first_lane(trace, p, LANE_STACKS) != NO_ID)
            return true;
    return false;
}

static void write_page(struct page *page, void *context)
{
    static const char *const kinds[TOP_KINDS + 1] = {"kernel", "copy", "call", "range", "all"};
    static const char *const plurals[TOP_KINDS + 1] = {"Kernels", "Copies", "Calls", "Ranges",
                                                       "Kernels, copies, calls and ranges"};
    static const char *const titles[TOP_FIGURES] = {"count", "total", "median", "p99", "max"};
    struct viewer *viewer = context;
    struct cached_analysis *cached = pages_analysis(page, viewer, ANALYSIS_TOP);
    if (!cached)
        return;
    if (cached->sorted_by != viewer->top_figure)
        top_sort(&cached->top, cached->sorted_by = viewer->top_figure);
    char scope[64], title[16];
    struct pen *pen = page_header(page);
    grid_fill(page->grid, 0, pen->y, page->grid->columns, U'─', STYLE_RULE);
    pen->x = 1;
    grid_format(pen, STYLE_STRONG, " %s in %s ", plurals[viewer->top_kind],
                state_scope(viewer, ANALYSIS_TOP, cached->span, scope));
    if (coverage_lost(viewer->trace, cached->span) > 0)
        grid_text(pen, STYLE_BAD, "less those that were lost ");
    if (cached->top.preempted)
        grid_text(pen, STYLE_DIM, "(kernels: own turns) ");
    if (has_samples(viewer->trace) && pen->end - pen->x > (int)sizeof " C sites ") {
        grid_right(pen, STYLE_DIM, " sites ");
        grid_right(pen, STYLE_KEY, " C");
    }
    int widths[TOP_FIGURES], width = page->grid->columns - 4 - 7;
    for (enum top_figure figure = 0; figure < TOP_FIGURES; figure++)
        width -= widths[figure] =
            FIGURE_WIDTH + (figure == TOP_COUNT || page->grid->columns >= 100);
    width = page_within(width, 8, 200);
    pen = page_header(page);
    write_name(pen, 7, STYLE_DIM, "kind");
    write_name(pen, width, viewer->top_figure == TOP_FIGURES ? STYLE_KEY : STYLE_DIM,
               viewer->top_figure == TOP_FIGURES ? "▾name" : "name");
    for (enum top_figure figure = 0; figure < TOP_FIGURES; figure++) {
        snprintf(title, sizeof title, "%s%s", figure == viewer->top_figure ? "▾" : "",
                 titles[figure]);
        page_figure(pen, widths[figure], figure == viewer->top_figure ? STYLE_KEY : STYLE_DIM,
                    title);
    }
    for (size_t i = 0; i < cached->top.entries.count; i++) {
        const struct top_entry *entry = &cached->top.entries.items[i];
        if ((viewer->top_kind != TOP_KINDS && entry->kind != viewer->top_kind) ||
            !pages_passes(viewer, entry->name))
            continue;
        pen = page_item(page, entry->longest);
        if (!page_in_sight(page))
            continue;
        write_name(pen, 7, STYLE_HUE + entry->kind, kinds[entry->kind]);
        write_name(pen, width, STYLE_PLAIN, entry->name);
        for (enum top_figure figure = 0; figure < TOP_FIGURES; figure++)
            page_figure(pen, widths[figure],
                        figure == viewer->top_figure ? STYLE_STRONG : STYLE_PLAIN,
                        figure == TOP_COUNT ? page_count((uint64_t)entry->figures[figure]).text
                                            : page_time(entry->figures[figure]).text);
    }
    if (page->scroll->items == 0)
        grid_text(page_line(page), STYLE_DIM, "There are none. 0 takes in all the time.");
}

void top_page_draw(struct viewer *viewer, struct grid *grid)
{
    pages_draw(viewer, grid, state_top_shows_sites(viewer) ? sites_table_write : write_page);
}
