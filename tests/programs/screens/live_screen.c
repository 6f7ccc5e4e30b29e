/* Prints live mode's screen for a capture, as if it had just arrived. For the screenshots.
 *
 *   live_screen FILE COLUMNS ROWS KEYS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tui/cli/input.h"
#include "tui/viewer/viewer.h"

static void draw(struct viewer *viewer, struct grid *grid)
{
    for (int round = 0; round < 2; round++) {
        while (viewer_waiting(viewer))
            usleep(1000);
        grid_resize(grid, grid->columns, grid->rows);
        viewer_draw(viewer, grid);
    }
}

int main(int count, char **arguments)
{
    struct error error = {"usage: live_screen FILE COLUMNS ROWS KEYS"};
    struct options options = {.from_ns = -1, .to_ns = -1, .history_ns = 30 * SECOND_NS};
    struct grid grid = {.ascii = !grid_find_utf8(), .color = true};
    struct trace *trace = count == 5 ? input_load(arguments[1], &options, &error) : NULL;
    struct viewer *viewer =
        trace ? viewer_open(trace, basename(arguments[1]), VIEWER_LIVE, &options) : NULL;
    if (!viewer || !viewer_update(viewer, (struct viewer_news){0}) ||
        !grid_resize(&grid, (int)strtol(arguments[2], NULL, 10),
                     (int)strtol(arguments[3], NULL, 10))) {
        fprintf(stderr, "%s\n", trace ? "out of memory" : error.text);
        return 1;
    }
    draw(viewer, &grid);
    for (const char *keys = arguments[4]; *keys; draw(viewer, &grid))
        viewer_press(viewer, key_event_parse(&keys));
    grid_print(&grid, false, stdout);
    grid_release(&grid);
    viewer_close(viewer);
    trace_close(trace);
    return 0;
}
