/* The Output view: what a command that dstop started has written. */
#include <string.h>

#include "tui/viewer/pages/pages.h"

static void write_page(struct page *page, void *context)
{
    const struct viewer *viewer = context;
    const char *text = viewer->news.output;
    grid_text(page_header(page), STYLE_DIM,
              !text   ? "dstop did not start this pipeline, so its output goes where it always did."
              : *text ? "The command's output, newest last:"
                      : "The command has written nothing yet.");
    for (size_t length; text && *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\n");
        page_line(page);
        page_wrap(page, STYLE_PLAIN, "%.*s", (int)length, text);
    }
}

void output_page_draw(struct viewer *viewer, struct grid *grid)
{
    struct scroll *scroll = &viewer->scrolls[VIEW_OUTPUT];
    /* Output that was read to its end stays at its end. */
    if (scroll->top + scroll->height >= scroll->lines)
        scroll->top = INT32_MAX / 2;
    pages_draw(viewer, grid, write_page);
}
