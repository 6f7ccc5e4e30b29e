/* Presses every key of the viewer at zooms from the whole file to a nanosecond a column, at 120x36.
 * For each press it prints the milliseconds of CPU to its frame, the zoom, and the keys so far.
 *
 *   time_keys FILE */
#include <stdio.h>
#include <unistd.h>

#include "model/base/clock.h"
#include "tui/cli/input.h"
#include "tui/viewer/viewer.h"

enum {
    COLUMNS = 120,
    ROWS = 36,
    ZOOM_STEPS = 48,
    STEPS_A_ZOOM = 4
};

/* Each starts on the timeline's first row, and leaves every fold as it was. */
static const char *const tours[] = {
    "wsadhl<Enter>qiIb<PgDn><PgUp>GgHHZZzz",
    "jj,.][bt<Enter>qf",
    "m<Right>dm<Enter>q2<Esc>fm",
    "/frame<Enter>nN]t<Enter>q",
    "/frame 1234<Enter>nN",
    "/layer3<Enter>nN",
    "/step8_3<Enter>nN<Enter>qkkkuuu,.<Enter>qbzzz",
    "4Cjhl<Enter>b/step4<Enter><Esc>C",
    "Fjj.,<Enter>bq",
    "/frame<Enter>F..<Esc>xX6j<Enter>",
    "/decoder<Enter>.,[]<Enter>qt/rival<Enter>.,<Enter>qj.,",
    "/nonesuch<Enter>",
    "/Launch<Enter>]b",
    "\\thread1<Enter><Esc>",
    "2j<Enter>3j<Enter>4jhlccccc<Enter>5G?q<Tab>",
};

/* Lets a search or the other thread finish, and keeps the longest time that no key could be read.
 */
static void draw(struct viewer *viewer, struct grid *grid, int64_t *worst_ns, int64_t began_ns)
{
    for (;; began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID)) {
        grid_resize(grid, COLUMNS, ROWS);
        viewer_draw(viewer, grid);
        *worst_ns = max_ns(*worst_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
        bool again = viewer_waiting(viewer);
        for (; began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), viewer_work(viewer); again = true)
            *worst_ns = max_ns(*worst_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
        if (!again)
            return;
        while (viewer_waiting(viewer))
            usleep(1000);
    }
}

static void take_tour(struct viewer *viewer, struct grid *grid, const char *tour, int zoom)
{
    for (const char *keys = "1<Esc><Esc><Esc>g0"; *keys;)
        viewer_press(viewer, key_event_parse(&keys));
    for (int step = 0; step < zoom; step++)
        viewer_press(viewer, (struct key_event){.code = 'w'});
    for (const char *keys = tour; *keys;) {
        int64_t worst_ns = 0, began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        viewer_press(viewer, key_event_parse(&keys));
        draw(viewer, grid, &worst_ns, began_ns);
        printf("%.3f\t%d\t%.*s\n", (double)worst_ns / MS_NS, zoom, (int)(keys - tour), tour);
    }
}

int main(int count, char **arguments)
{
    struct error error = {"usage: time_keys FILE"};
    struct options options = {.from_ns = -1, .to_ns = -1};
    struct grid grid = {.ascii = !grid_find_utf8(), .color = true};
    struct trace *trace = count == 2 ? input_load(arguments[1], &options, &error) : NULL;
    struct viewer *viewer = trace ? viewer_open(trace, "", VIEWER_FILE, &options) : NULL;
    if (!viewer || !viewer_update(viewer, (struct viewer_news){0})) {
        fprintf(stderr, "%s\n", trace ? "out of memory" : error.text);
        return 1;
    }
    int64_t first_ns = 0;
    draw(viewer, &grid, &first_ns, 0);
    for (int zoom = 0; zoom <= ZOOM_STEPS; zoom += STEPS_A_ZOOM)
        for (size_t i = 0; i < COUNT_OF(tours); i++)
            take_tour(viewer, &grid, tours[i], zoom);
    grid_release(&grid);
    viewer_close(viewer);
    trace_close(trace);
    return 0;
}
