/* The choice follows its pid, not its row, so that Enter never enters a pipeline that has just
 * taken another's place in the list. */
#include "tui/live/picker.h"

#include <stdlib.h>

#include "capture/meters/meters.h"
#include "capture/platform/cupti_outlook.h"
#include "capture/process/discover.h"
#include "capture/process/features.h"
#include "capture/process/tree.h"
#include "model/analysis/summary/board.h"
#include "model/base/clock.h"
#include "tui/screen/page.h"

#define REFRESH_NS (2 * SECOND_NS)
#define POLL_NS (250 * MS_NS)
#define OUTLOOK_ROWS 3

struct picker {
    const struct options *options;
    pipeline_list pipelines;
    size_t hidden;
    struct error error;
    const char *complaint;
    struct trace *trace; /* holds the meters' readings */
    struct meters *meters;
    struct scroll scroll;
    int32_t outlook_pid;
    struct cupti_outlook outlook; /* the worst in that pipeline */
};

static int32_t chosen_pid(const struct picker *picker)
{
    size_t chosen = (size_t)picker->scroll.chosen;
    return chosen < picker->pipelines.count ? picker->pipelines.items[chosen].pid : 0;
}

/* False if the chosen pipeline has gone. */
static bool refresh(struct picker *picker)
{
    int32_t pid = chosen_pid(picker);
    picker->pipelines.count = 0;
    picker->outlook_pid = -1;
    picker->error.text[0] = '\0';
    discover_pipelines(&picker->pipelines, &picker->hidden, &picker->error);
    for (size_t i = 0; i < picker->pipelines.count; i++)
        if (picker->pipelines.items[i].pid == pid)
            picker->scroll.chosen = (int)i;
    return chosen_pid(picker) == pid;
}

static void write_row(struct pen *pen, enum style style, const char *const cells[6])
{
    int wide = pen->grid->columns >= 110;
    const int widths[] = {8, 10, 6, 20, wide ? 18 : 10, pen->end};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        struct pen field = grid_field(pen, widths[i]);
        field.end -= i + 1 < COUNT_OF(widths);
        grid_text(&field, style, cells[i]);
    }
}

static void write_list(struct page *page, void *context)
{
    const struct picker *picker = context;
    write_row(page_header(page), STYLE_DIM,
              (const char *[]){"pid", "user", "procs", "uses", "container", "command"});
    for (size_t i = 0; i < picker->pipelines.count; i++) {
        const struct running_pipeline *pipeline = &picker->pipelines.items[i];
        char pid[16], count[16], uses[32];
        snprintf(pid, sizeof pid, "%d", pipeline->pid);
        snprintf(count, sizeof count, "%u", pipeline->processes);
        snprintf(uses, sizeof uses, "%s%s%s", pipeline->uses & USES_CUDA ? "CUDA " : "",
                 pipeline->uses & USES_NVTX ? "NVTX " : "",
                 pipeline->uses & USES_GSTREAMER ? "GStreamer" : "");
        write_row(page_item(page, (struct placed){.lane = NO_ID}), STYLE_PLAIN,
                  (const char *[]){pid, pipeline->user, count, uses,
                                   pipeline->container[0] ? pipeline->container : "–",
                                   pipeline->command});
    }
    page_line(page);
    if (picker->pipelines.count == 0) {
        page_line(page);
        page_wrap_text(page, STYLE_PLAIN,
                       "No pipeline is running: no process uses CUDA, NVTX or GStreamer. One that "
                       "starts will appear here. dstop -p PID enters any process, and dstop -- "
                       "COMMAND starts one.");
    }
    if (picker->hidden > 0) {
        page_line(page);
        page_wrap(page, STYLE_DIM,
                  "%zu process%s of other users cannot be looked into. sudo dstop sees them.",
                  picker->hidden, picker->hidden == 1 ? "" : "es");
    }
}

static void draw_load(const struct picker *picker, struct pen *pen)
{
    struct board_reading reading;
    int64_t now_ns = clock_now_ns();
    if (!picker->trace || !board_read(picker->trace, board_meter(picker->trace, "gpu.load"),
                                      (struct span){now_ns - SECOND_NS, now_ns}, &reading)) {
        grid_right(pen, STYLE_DIM, "GPU load not known");
        return;
    }
    struct pen load = {pen->grid, pen->end - 30 > pen->x ? pen->end - 30 : pen->x, 0, pen->end};
    grid_text(&load, STYLE_DIM, "GPU load ");
    page_bar(&load, 16, STYLE_GOOD, reading.mean / 100);
    page_figure(&load, 5, STYLE_STRONG, page_percent(reading.mean / 100).text);
}

static void foresee(struct picker *picker, int32_t pid)
{
    const struct options *options = picker->options;
    proc_ids pids = {0};
    struct tree *tree = pid && !options->no_cupti ? tree_open(&pid, 1, 0) : NULL;
    if (tree) {
        tree_update(tree, &pids);
        tree_close(tree);
    }
    picker->outlook_pid = pid;
    picker->outlook = (struct cupti_outlook){CUPTI_STAY_NONE};
    for (size_t i = 0; i < pids.count && picker->outlook.stay != CUPTI_STAY_SURE; i++) {
        unsigned features;
        if (!features_read(pids.items[i], &features) || !features_has_cuda(features))
            continue;
        struct cupti_outlook own =
            cupti_outlook_of(pids.items[i], options->cupti, options->keep_cupti);
        if (own.stay > picker->outlook.stay)
            picker->outlook = own;
    }
    free(pids.items);
}

static void draw_outlook(struct picker *picker, struct grid *grid, int y)
{
    if (picker->outlook_pid != chosen_pid(picker))
        foresee(picker, chosen_pid(picker));
    enum style style = picker->outlook.stay == CUPTI_STAY_SURE ? STYLE_WARN : STYLE_DIM;
    for (const char *text = picker->outlook.text; *text && y < grid->rows - 1; y++)
        text = grid_words(&(struct pen){grid, 1, y, grid->columns - 1}, style, text);
}

static void draw(struct picker *picker, struct grid *grid)
{
    static const char *const keys[][2] = {{"Enter", "Attach"}, {"k/j", "Move"}, {"q", "Quit"}};
    struct pen pen = {grid, 1, 0, grid->columns - 1};
    grid_text(&pen, STYLE_KEY, "dstop  ");
    grid_text(&pen, STYLE_STRONG, "Choose a pipeline  ");
    draw_load(picker, &pen);
    int y = 1;
    for (const char *text = picker->error.text[0] ? picker->error.text : picker->complaint;
         *text && y < grid->rows / 2; y++)
        text = grid_words(&(struct pen){grid, 1, y, grid->columns - 1}, STYLE_WARN, text);
    grid_fill(grid, 0, y++, grid->columns, U'─', STYLE_RULE);
    int height = grid->rows - y > 1 ? grid->rows - y - 1 : 0;
    height -= height > 2 * OUTLOOK_ROWS ? OUTLOOK_ROWS : 0;
    page_draw(grid, y, height, &picker->scroll, write_list, picker);
    draw_outlook(picker, grid, y + height);
    pen = (struct pen){grid, 1, grid->rows - 1, grid->columns};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        grid_text(&pen, STYLE_KEY, keys[i][0]);
        grid_format(&pen, STYLE_DIM, " %s  ", keys[i][1]);
    }
}

/* -1 to stay. */
static int32_t take_keys(struct picker *picker, struct terminal *terminal, bool seen, bool *asked)
{
    for (struct key_event event; (event = terminal_next(terminal)).code != INPUT_NONE;) {
        *asked = true;
        if (event.code == 'q' || event.code == INPUT_INTERRUPT)
            return 0;
        if (event.code == INPUT_ENTER && seen && chosen_pid(picker))
            return chosen_pid(picker);
        if (event.code == 'j' || event.code == INPUT_DOWN || event.code == INPUT_WHEEL_DOWN)
            page_move(&picker->scroll, 1);
        if (event.code == 'k' || event.code == INPUT_UP || event.code == INPUT_WHEEL_UP)
            page_move(&picker->scroll, -1);
        if (event.code == INPUT_CLICK)
            picker->scroll.click_row = event.y;
    }
    return -1;
}

int32_t picker_run(struct terminal *terminal, const struct options *options, const char *complaint)
{
    struct picker picker = {.options = options, .complaint = complaint, .trace = trace_open()};
    picker.meters = picker.trace ? meters_open(picker.trace, 0) : NULL;
    int32_t pid = -1;
    bool asked = true, seen = false;
    for (int64_t due_ns = 0; pid < 0 && !terminal_ended(terminal);) {
        if (clock_now_ns() >= due_ns) {
            seen &= refresh(&picker);
            due_ns = clock_now_ns() + REFRESH_NS;
        }
        if (picker.meters) {
            meters_poll(picker.meters);
            picker.trace->window = (struct span){0, clock_now_ns()};
            trace_commit(picker.trace);
            trace_trim(picker.trace, clock_now_ns() - REFRESH_NS);
        }
        struct grid *grid = terminal_begin(terminal, asked);
        if (grid) {
            draw(&picker, grid);
            terminal_show(terminal);
            asked = false;
            seen = true;
        }
        terminal_wait(terminal, POLL_NS);
        pid = take_keys(&picker, terminal, seen, &asked);
    }
    if (picker.meters)
        meters_close(picker.meters);
    trace_close(picker.trace);
    free(picker.pipelines.items);
    return pid > 0 ? pid : 0;
}
