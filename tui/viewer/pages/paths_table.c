/* A path in trouble has its sentence under it while it is chosen. */
#include "tui/viewer/pages/paths_table.h"

#include "tui/report/health.h"
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/timeline/health_table.h"

enum {
    RATE_WIDTH = 6,
    LEAST_TITLE = 12,
    STATE_WIDTH = 24
};

static const struct {
    enum health_column column;
    int width;
} path_columns[] = {{HEALTH_IN, RATE_WIDTH},
                    {HEALTH_RATE, RATE_WIDTH},
                    {HEALTH_LATENCY, FIGURE_WIDTH + 1},
                    {HEALTH_DROPPED, FIGURE_WIDTH}};

static int title_width(const struct grid *grid, const struct pipelines *paths)
{
    int widest = 0, room = grid->columns - 3 - STATE_WIDTH;
    for (size_t i = 0; i < paths->count; i++)
        widest = page_within(grid_text_width(grid, paths->items[i].title), widest, INT32_MAX);
    for (size_t i = 0; i < COUNT_OF(path_columns); i++)
        room -= path_columns[i].width;
    return page_within(widest, LEAST_TITLE, room);
}

static void write_row(struct pen *pen, int width, const struct health_row *row, bool headings)
{
    struct pen title = grid_field(pen, width);
    grid_text(&title, headings ? STYLE_DIM : STYLE_PLAIN, headings ? "path" : row->title);
    for (size_t i = 0; i < COUNT_OF(path_columns); i++)
        page_figure(pen, path_columns[i].width, headings ? STYLE_DIM : STYLE_PLAIN,
                    headings ? health_heading(row, 1, path_columns[i].column)
                             : health_cell(row, path_columns[i].column).text);
    pen->x += 2;
    if (!headings)
        grid_text(pen, health_table_tone(row->level), health_state(row).text);
}

void paths_table_write(struct page *page, struct viewer *viewer,
                       const struct cached_analysis *staged)
{
    const struct pipelines *paths = &staged->stages.pipelines;
    const struct stalls *stalls = state_stalls(viewer, staged);
    int width = title_width(page->grid, paths);
    bool titled = false;
    for (const struct pipeline *path = paths->items; path < paths->items + paths->count; path++) {
        if (!pages_passes(viewer, path->title))
            continue;
        struct health_row row = health_of_path(path, stalls);
        if (!titled) {
            page_heading(page, "From source to sink, the worst first");
            write_row(page_line(page), width, &row, true);
        }
        titled = true;
        write_row(page_item(page, (struct placed){.lane = NO_ID}), width, &row, false);
        if (page->in_chosen && path->sentence[0]) {
            page_line(page)->x += 2;
            page_wrap_text(page, STYLE_PLAIN, path->sentence);
        }
    }
}
