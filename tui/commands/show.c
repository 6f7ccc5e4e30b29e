/* dstop show: one screen of the viewer, as text. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tui/cli/command.h"
#include "tui/cli/input.h"
#include "tui/viewer/viewer.h"

static bool color_wanted(const struct options *options)
{
    const char *forced = getenv("CLICOLOR_FORCE"), *terminal = getenv("TERM");
    return style_wanted(options->no_color) &&
           ((forced && forced[0] && strcmp(forced, "0") != 0) ||
            (isatty(STDOUT_FILENO) && terminal && strstr(terminal, "256color")));
}

static enum status print_screen(struct viewer *viewer, const struct options *options,
                                struct error *error)
{
    struct grid grid = {.ascii = !grid_find_utf8() || options->ascii,
                        .color = color_wanted(options)};
    if (!viewer || !viewer_update(viewer, (struct viewer_news){0}) ||
        !grid_resize(&grid, options->columns, options->rows)) {
        error_set(error, "out of memory. Load less with --from and --to");
        return STATUS_FAILED;
    }
    if (options->view && !viewer_choose(viewer, options->view, error)) {
        grid_release(&grid);
        return STATUS_USAGE;
    }
    for (const char *keys = options->keys ? options->keys : "";;) {
        grid_resize(&grid, options->columns, options->rows);
        viewer_draw(viewer, &grid);
        if (!*keys)
            break;
        viewer_press(viewer, key_event_parse(&keys));
    }
    grid_print(&grid, style_light(options->theme), stdout);
    grid_release(&grid);
    return STATUS_DONE;
}

static enum status run(const struct options *options, struct error *error)
{
    struct trace *trace = input_load(options->files[0], options, error);
    if (!trace)
        return STATUS_FAILED;
    struct viewer *viewer =
        viewer_open(trace, input_title(options->files[0]), VIEWER_STILL, options);
    enum status status = print_screen(viewer, options, error);
    viewer_close(viewer);
    trace_close(trace);
    return status;
}

const struct command command_show = {
    "show",
    "FILE [--size 120x36] [--from T] [--to T]",
    "print one screen as text, to paste into a ticket",
    OPTIONS_SPAN | OPTIONS_MODEL | OPTIONS_SCREEN | OPTIONS_SHOW | OPTIONS_MEMORY,
    1,
    run,
};
