/* The Details view: all that is known about the selection. */
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/timeline/details.h"

void details_page_draw(struct viewer *viewer, struct grid *grid)
{
    pages_draw(viewer, grid, details_page);
}
