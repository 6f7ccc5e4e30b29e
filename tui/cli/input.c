/* Loads a whole file for a command. Ctrl-C simply ends the program: no file that it makes has a
 * name. */
#include "tui/cli/input.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "model/base/clock.h"
#include "model/base/text.h"
#include "model/formats/staging.h"

/* A terminal's line is redrawn; a log gets a new one now and then. */
#define QUIET_NS (500 * MS_NS)
#define REDRAW_NS (100 * MS_NS)
#define LOG_NS (3 * SECOND_NS)

struct progress_line {
    char name[48];
    bool terminal;
    int64_t due_ns;
    int width; /* of what stands on a terminal's line */
};

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t read_limit(const char *path_format, const char *group)
{
    char text[32];
    uint64_t bytes =
        proc_read(text, sizeof text, path_format, group) > 0 ? strtoull(text, NULL, 10) : 0;
    return bytes ? bytes : UINT64_MAX;
}

/* The tightest limit on our control group or on one above it. */
static uint64_t group_limit_bytes(void)
{
    char text[4096] = "\n";
    proc_read(text + 1, sizeof text - 1, "/proc/self/cgroup");
    uint64_t bytes = read_limit("/sys/fs/cgroup/memory%s/memory.limit_in_bytes", "");
    char *group = strstr(text, "\n0::");
    if (!group)
        return bytes;
    group += strlen("\n0::");
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        bytes = lesser(bytes, read_limit("/sys/fs/cgroup%s/memory.max", group));
    }
    return bytes;
}

static void begin_line(struct progress_line *line, const char *path)
{
    *line = (struct progress_line){.terminal = isatty(STDERR_FILENO)};
    line->due_ns = clock_now_ns() + (line->terminal ? QUIET_NS : LOG_NS);
    text_clean(input_title(path), line->name, sizeof line->name);
}

static void draw_line(void *context, const char *doing, double share)
{
    struct progress_line *line = context;
    if (clock_now_ns() < line->due_ns)
        return;
    char part[16] = "", text[128];
    if (share >= 0)
        snprintf(part, sizeof part, ": %2d%%", (int)(fmin(share, 1) * 100));
    snprintf(text, sizeof text, "dstop: %s %s%s%s", doing, line->name, part,
             line->terminal ? " (Ctrl-C cancels)" : "");
    if (line->terminal)
        line->width = fprintf(stderr, "\r%-*s", line->width, text) - 1;
    else
        fprintf(stderr, "%s\n", text);
    line->due_ns = clock_now_ns() + (line->terminal ? REDRAW_NS : LOG_NS);
}

static void end_line(struct progress_line *line)
{
    if (line->width > 0)
        fprintf(stderr, "\r%*s\r", line->width, "");
}

const char *input_title(const char *path)
{
    return basename(staging_name(path));
}

struct load *input_open(const char *path, const struct options *options, struct trace *trace,
                        struct error *error)
{
    struct progress_line line;
    begin_line(&line, path);
    struct load_options asked = {
        options_span(options, 0), options->memory_bytes, {draw_line, &line}};
    /* Without --memory, the limit leaves room for what else is running. */
    if (asked.memory_bytes == 0)
        asked.memory_bytes =
            load_memory_bytes(lesser(proc_available_bytes(""), group_limit_bytes()));
    struct load *load = load_open(path, asked, trace, error);
    end_line(&line);
    return load;
}

bool input_finish(struct load *load, const char *path, struct error *error)
{
    struct progress_line line;
    begin_line(&line, path);
    enum load_state state;
    while ((state = load_step(load, error)) != LOAD_DONE && state != LOAD_FAILED)
        draw_line(&line, "reading", load_progress(load));
    end_line(&line);
    return state == LOAD_DONE;
}

struct trace *input_load(const char *path, const struct options *options, struct error *error)
{
    struct trace *trace = trace_open();
    if (!trace) {
        error_set(error, "out of memory");
        return NULL;
    }
    struct load *load = input_open(path, options, trace, error);
    bool done = load && input_finish(load, path, error);
    load_close(load);
    if (done)
        return trace;
    trace_close(trace);
    return NULL;
}
