/* dstop open: the viewer on a file. A large capture is drawn, and takes keys, while it loads. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "model/base/clock.h"
#include "tui/cli/command.h"
#include "tui/cli/input.h"
#include "tui/report/report.h"
#include "tui/screen/terminal.h"
#include "tui/viewer/viewer.h"

#define WAITING_NS (30 * MS_NS)
#define PROGRESS_NS (100 * MS_NS)

struct opening {
    const char *title;
    struct load *load;
    enum load_state state;
    struct viewer *viewer;
    struct terminal *terminal;
};

static void draw_progress(const struct opening *opening, struct grid *grid)
{
    struct pen pen = {grid, 1, 0, grid->columns};
    grid_text(&pen, STYLE_KEY, "dstop  ");
    grid_format(&pen, STYLE_BADGE_WARN, " loading %d%% ",
                (int)(load_progress(opening->load) * 100));
    grid_format(&pen, STYLE_STRONG, "  %s", opening->title);
    grid_text(&pen, STYLE_DIM, "  q cancels");
}

static bool step(struct opening *opening, struct error *error)
{
    opening->state = load_step(opening->load, error);
    struct viewer_news news = {.progress = load_progress(opening->load),
                               .loading = opening->state != LOAD_DONE};
    if (opening->state == LOAD_FAILED || opening->state == LOAD_READING)
        return opening->state == LOAD_READING;
    return viewer_update(opening->viewer, news) ||
           error_set(error, "out of memory. Load less with --from and --to");
}

static bool browse(struct opening *opening, struct error *error)
{
    struct terminal *terminal = opening->terminal;
    bool asked = true, drawn = false, searching = false;
    for (int64_t due_ns = 0; !terminal_ended(terminal);) {
        bool loading = opening->state != LOAD_DONE;
        if (loading && !step(opening, error))
            return false;
        for (struct key_event event; (event = terminal_next(terminal)).code != INPUT_NONE;) {
            asked = true;
            if (drawn ? viewer_press(opening->viewer, event) == REQUEST_QUIT
                      : event.code == 'q' || event.code == INPUT_INTERRUPT)
                return true;
        }
        /* A search is drawn when it begins and when it ends. */
        bool was_searching = searching;
        searching = viewer_work(opening->viewer);
        asked |= was_searching && !searching;
        asked |= viewer_waiting(opening->viewer) ||
                 (loading && (opening->state == LOAD_DONE || clock_now_ns() >= due_ns ||
                              (opening->state == LOAD_PARTIAL && !drawn)));
        struct grid *grid = asked ? terminal_begin(terminal, true) : NULL;
        if (grid) {
            drawn = opening->state != LOAD_READING;
            if (drawn)
                viewer_draw(opening->viewer, grid);
            else
                draw_progress(opening, grid);
            terminal_show(terminal);
            asked = viewer_waiting(opening->viewer);
            due_ns = clock_now_ns() + PROGRESS_NS;
        }
        bool busy = opening->state != LOAD_DONE || searching;
        terminal_wait(terminal, busy ? 0 : asked ? WAITING_NS : SECOND_NS);
    }
    return true;
}

/* A pipe that brought the file has taken the keyboard's place. */
static void take_keyboard_back(void)
{
    int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    dup2(fd, STDIN_FILENO);
    close(fd);
}

static enum status view(struct opening *opening, struct trace *trace, const struct options *options,
                        struct error *error)
{
    if (!(opening->viewer = viewer_open(trace, opening->title, VIEWER_FILE, options)))
        error_set(error, "out of memory");
    opening->terminal = opening->viewer ? terminal_open(options, true, error) : NULL;
    bool done = opening->terminal && browse(opening, error);
    terminal_close(opening->terminal);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static enum status run(const struct options *options, struct error *error)
{
    const char *path = options->files[0];
    struct trace *trace = trace_open();
    struct opening opening = {.title = input_title(path), .state = LOAD_READING};
    enum status status = STATUS_FAILED;
    if (!trace)
        error_set(error, "out of memory");
    else
        opening.load = input_open(path, options, trace, error);
    if (strcmp(path, "-") == 0)
        take_keyboard_back();
    if (opening.load && terminal_present())
        status = view(&opening, trace, options, error);
    else if (opening.load && input_finish(opening.load, path, error))
        status = report_print(trace, options, error);
    load_close(opening.load);
    if (viewer_close(opening.viewer))
        trace_close(trace);
    return status;
}

const struct command command_open = {
    "open",
    "FILE",
    "look at a capture or another tool's trace (Nsight Systems, PyTorch, JAX, TensorFlow, ONNX "
    "Runtime), packed or not",
    OPTIONS_SPAN | OPTIONS_MODEL | OPTIONS_SCREEN | OPTIONS_MEMORY,
    1,
    run,
};
