/* Loads a whole file for a command. Ctrl-C simply ends the program: nothing is being written. */
#include "tui/cli/input.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "model/base/clock.h"
#include "model/base/text.h"

/* A terminal's line is redrawn; a log gets a new one now and then. */
#define QUIET_NS (500 * MS_NS)
#define REDRAW_NS (100 * MS_NS)
#define LOG_NS (3 * SECOND_NS)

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

struct load_options input_options(const struct options *options)
{
    struct load_options made = {options_span(options, 0), options->memory_bytes};
    if (made.memory_bytes == 0)
        made.memory_bytes =
            load_memory_bytes(lesser(proc_available_bytes(""), group_limit_bytes()));
    return made;
}

static enum load_state run(struct load *load, const char *path, struct error *error)
{
    bool terminal = isatty(STDERR_FILENO), drawn = false;
    int64_t due_ns = clock_now_ns() + (terminal ? QUIET_NS : LOG_NS);
    const char *slash = strrchr(path, '/');
    char name[48];
    text_clean(slash ? slash + 1 : path, name, sizeof name);
    int width = 0;
    enum load_state state;
    while ((state = load_step(load, error)) != LOAD_DONE && state != LOAD_FAILED) {
        if (clock_now_ns() < due_ns)
            continue;
        width = fprintf(stderr, "%sdstop: reading %s: %2d%%%s", terminal ? "\r" : "", name,
                        (int)(load_progress(load) * 100), terminal ? " (Ctrl-C cancels)" : "\n");
        due_ns = clock_now_ns() + (terminal ? REDRAW_NS : LOG_NS);
        drawn = terminal;
    }
    if (drawn)
        fprintf(stderr, "\r%*s\r", width - 1, "");
    return state;
}

struct trace *input_load(const char *path, const struct options *options, struct error *error)
{
    struct trace *trace = trace_open();
    if (!trace) {
        error_set(error, "out of memory");
        return NULL;
    }
    struct load *load = load_open(path, input_options(options), trace, error);
    enum load_state state = load ? run(load, path, error) : LOAD_FAILED;
    load_close(load);
    if (state == LOAD_DONE)
        return trace;
    trace_close(trace);
    return NULL;
}
