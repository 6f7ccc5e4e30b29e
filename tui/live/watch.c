/* Events are taken twenty times a second and shown five times, or less on a slow link. */
#include "tui/live/watch.h"

#include <time.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "model/base/clock.h"
#include "model/base/units.h"
#include "model/formats/capture/store.h"
#include "model/naming/caption.h"
#include "tui/cli/notes.h"
#include "tui/viewer/viewer.h"

#define PUMP_NS (50 * MS_NS)
#define FRAME_NS (200 * MS_NS)

enum {
    USUAL_MEMORY_BYTES = 128 << 20,
    MOST_TRIMS = 16,
    MOST_GENERATIONS = 8
};

struct watch {
    struct terminal *terminal;
    struct session *session;
    struct console *output;
    const struct options *options;
    struct trace *trace;
    struct viewer *viewer;
    bool ended;
    int64_t forgot_ns; /* the window's start at that time */
    char title[CAPTION_BYTES];
};

uint64_t watch_memory_bytes(const struct options *options)
{
    return options->memory_bytes ? options->memory_bytes : USUAL_MEMORY_BYTES;
}

/* Trimming moves every slice, so it waits until an eighth can go. A frozen view keeps its time for
 * as long as memory allows. A quarter of the bound is left for growing arrays and for answers. */
static void trim(struct watch *watch)
{
    struct trace *trace = watch->trace;
    int64_t kept_ns = watch->options->history_ns + SECOND_NS;
    if (!viewer_frozen(watch->viewer) && span_length_ns(trace->window) > kept_ns + kept_ns / 8)
        trace_trim(trace, trace->window.to_ns - kept_ns);
    size_t bound_bytes = (size_t)(watch_memory_bytes(watch->options) / 4 * 3);
    size_t bytes = viewer_memory_bytes(watch->viewer);
    for (int n = 0;
         n < MOST_TRIMS && bytes > bound_bytes && span_length_ns(trace->window) > FRAME_NS; n++) {
        trace_trim(trace, trace->window.from_ns + span_length_ns(trace->window) / 8);
        bytes = viewer_memory_bytes(watch->viewer);
    }
}

static bool forget(struct watch *watch)
{
    struct trace *trace = watch->trace;
    struct renumbering renumbering;
    if (trace->window.from_ns - watch->forgot_ns < SECOND_NS || !viewer_can_renumber(watch->viewer))
        return true;
    watch->forgot_ns = trace->window.from_ns;
    bool ok = true;
    if (forget_ended(trace, proc_has_thread, &renumbering)) {
        session_renumber(watch->session, &renumbering);
        ok = viewer_renumber(watch->viewer, &renumbering);
    }
    forget_release(&renumbering);
    return ok && !trace->failed;
}

/* Agents arrive in any order, and the title should name what the user chose. */
static uint32_t eldest(const struct trace *trace)
{
    uint32_t found = 0;
    for (int generation = 0; generation < MOST_GENERATIONS; generation++)
        for (uint32_t p = 0; p < trace->processes.count; p++)
            if (trace->processes.items[p].pid == trace->processes.items[found].parent_pid)
                found = p;
    return found;
}

static bool catch_up(struct watch *watch, struct error *error)
{
    if (!watch->ended && !session_running(watch->session)) {
        session_stop(watch->session);
        watch->ended = true;
        viewer_say(watch->viewer, "The pipeline has ended. S saves what it did%s",
                   watch->output ? "; o shows its output" : "");
    }
    char buffer[CAPTION_BYTES];
    if (watch->trace->processes.count > 0)
        snprintf(watch->title, sizeof watch->title, "%s",
                 caption_process(watch->trace, eldest(watch->trace), buffer));
    bool committed = trace_commit(watch->trace);
    trim(watch);
    struct viewer_news news = {.ended = watch->ended,
                               .output = watch->output ? console_text(watch->output) : NULL};
    return (committed && forget(watch) && viewer_update(watch->viewer, news)) ||
           error_set(error, "out of memory. Keep less with --memory or --history");
}

static void save(struct watch *watch)
{
    char stamp[32] = "", path[64];
    struct tm parts;
    time_t now = time(NULL);
    if (localtime_r(&now, &parts))
        strftime(stamp, sizeof stamp, "-%Y%m%d-%H%M%S", &parts);
    snprintf(path, sizeof path, "dstop%s.db", stamp);
    for (int copy = 2; access(path, F_OK) == 0; copy++)
        snprintf(path, sizeof path, "dstop%s-%d.db", stamp, copy);
    struct span span = viewer_span_to_save(watch->viewer);
    struct error error;
    if (span_length_ns(span) == 0)
        viewer_say(watch->viewer, "Not saved: none of this time is in memory");
    else if (store_save(watch->trace, span, path, false, &error))
        viewer_say(watch->viewer, "Saved %s. See it with: dstop open %s",
                   units_time(span_length_ns(span)).text, path);
    else
        viewer_say(watch->viewer, "Not saved: %s", error.text);
}

static void turn_counters(struct watch *watch)
{
    bool on = !session_has_counters(watch->session);
    if (watch->ended) {
        viewer_say(watch->viewer, "The pipeline has ended");
        return;
    }
    session_set_counters(watch->session, on);
    viewer_say(watch->viewer, "Hardware counters %s", on ? "start. C stops them" : "are off");
}

/* False when the user leaves. */
static bool take_keys(struct watch *watch, bool *asked)
{
    for (struct key_event event; (event = terminal_next(watch->terminal)).code != INPUT_NONE;) {
        enum viewer_request request = viewer_press(watch->viewer, event);
        *asked = true;
        if (request == REQUEST_QUIT)
            return false;
        if (request == REQUEST_SAVE)
            save(watch);
        if (request == REQUEST_COUNTERS)
            turn_counters(watch);
    }
    return !terminal_ended(watch->terminal);
}

static bool follow(struct watch *watch, struct error *error)
{
    bool asked = true;
    int64_t pump_ns = 0, frame_ns = 0, caught_ns = 0;
    do {
        int64_t now_ns = clock_now_ns();
        if (now_ns >= pump_ns) {
            if (!watch->ended)
                session_pump(watch->session);
            pump_ns = now_ns + (watch->ended ? FRAME_NS : PUMP_NS);
        }
        bool due = now_ns >= frame_ns;
        struct grid *grid = asked || due ? terminal_begin(watch->terminal, asked) : NULL;
        /* A link that has stalled must not let events pile up. */
        if ((grid && due) || now_ns >= caught_ns + 2 * FRAME_NS) {
            if (!catch_up(watch, error))
                return false;
            if (viewer_refusal(watch->viewer))
                return error_set(error, "%s", viewer_refusal(watch->viewer));
            caught_ns = now_ns;
        }
        if (grid) {
            viewer_draw(watch->viewer, grid);
            terminal_show(watch->terminal);
            frame_ns = due ? now_ns + FRAME_NS : frame_ns;
            asked = false;
        }
        terminal_wait(watch->terminal, pump_ns - clock_now_ns());
    } while (take_keys(watch, &asked));
    return true;
}

static void draw_notice(struct terminal *terminal, const char *text)
{
    struct grid *grid = terminal_begin(terminal, true);
    if (!grid)
        return;
    struct pen pen = {grid, 1, 0, grid->columns};
    grid_text(&pen, STYLE_KEY, "dstop  ");
    grid_text(&pen, STYLE_PLAIN, text);
    terminal_show(terminal);
}

enum status watch_run(struct terminal *terminal, struct session *session, struct console *output,
                      const struct options *options, FILE *parting, struct error *error)
{
    struct watch watch = {terminal, session, output, options, trace_open(), NULL, false, 0, ""};
    watch.viewer = watch.trace ? viewer_open(watch.trace, watch.title, VIEWER_LIVE, options) : NULL;
    draw_notice(terminal, output ? "Starting…" : "Attaching…");
    if (!watch.viewer)
        error_set(error, "out of memory");
    bool done = watch.viewer && session_start(session, watch.trace, error);
    if (done) {
        if (options->when_text)
            condition_note(watch.trace, &options->when);
        done = follow(&watch, error);
        if (!watch.ended) {
            draw_notice(terminal, "Stopping the recording…");
            session_stop(session);
        }
        notes_print_lasting(watch.trace, parting);
    }
    bool refused = watch.viewer && viewer_refusal(watch.viewer);
    viewer_close(watch.viewer);
    trace_close(watch.trace);
    return done ? STATUS_DONE : refused ? STATUS_USAGE : STATUS_FAILED;
}
