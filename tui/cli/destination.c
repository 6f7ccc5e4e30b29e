/* The export is made from the file, as dstop export would make it: a recording need not fit in
 * memory while it runs, and one that is killed is still there. */
#include "tui/cli/destination.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/base/shell.h"
#include "model/formats/capture/store.h"
#include "tui/cli/exporting.h"
#include "tui/cli/input.h"

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool can_store(const char *path, bool replace, struct error *error)
{
    /* To open a pipe and close it would end its reader. */
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true;
    struct store *store = store_open(path, replace, error);
    store_close(store);
    return store != NULL;
}

static void name_unused(const char *path, const char *extension, char *buffer, size_t size)
{
    struct stat status;
    snprintf(buffer, size, "%s%s", path, extension);
    for (int copy = 2; lstat(buffer, &status) == 0; copy++)
        snprintf(buffer, size, "%s%s.%d", path, extension, copy);
}

/* A file may have taken the name during a long wait, and neither it nor the stall must be lost. */
static void name_result(const struct destination *destination, char *buffer, size_t size)
{
    struct stat status;
    if (!destination->replace && !is_standard_output(destination->path) &&
        lstat(destination->path, &status) == 0 && S_ISREG(status.st_mode))
        name_unused(destination->path, "", buffer, size);
    else
        snprintf(buffer, size, "%s", destination->path);
}

const char *destination_name_capture(struct destination *destination)
{
    if (destination->format)
        name_unused(destination->path, ".db", destination->capture, sizeof destination->capture);
    else
        name_result(destination, destination->capture, sizeof destination->capture);
    return destination->capture;
}

enum status destination_choose(struct destination *destination, const struct options *options,
                               struct error *error)
{
    const char *path = options->output ? options->output : "capture.db";
    const struct export_format *format = export_format_of(path);
    if (format == export_format_named("db"))
        format = NULL;
    *destination = (struct destination){.path = path, .format = format, .replace = options->force};
    if (is_standard_output(path) && isatty(STDOUT_FILENO)) {
        error_set(error, "a capture is not text: send standard output to a file");
        return STATUS_USAGE;
    }
    if (format == export_format_named("folded") && (options->no_stacks || options->light)) {
        error_set(error, "a .folded file holds only stacks, which %s leaves out. Drop one of them",
                  options->light ? "--light" : "--no-stacks");
        return STATUS_USAGE;
    }
    if (!format)
        return can_store(path, options->force, error) ? STATUS_DONE : STATUS_FAILED;
    char beside[sizeof destination->capture];
    name_unused(path, ".db", beside, sizeof beside);
    return exporting_can_write(path, options->force, error) && can_store(beside, false, error)
               ? STATUS_DONE
               : STATUS_FAILED;
}

void destination_tell(const struct destination *destination)
{
    if (destination->format)
        fprintf(stderr, ". Until it is exported, it is in %s",
                shell_path(destination->capture).text);
    else if (!is_standard_output(destination->path))
        fprintf(stderr, ". To see it, run: dstop open %s", shell_path(destination->capture).text);
    fputc('\n', stderr);
}

static bool export_capture(const struct destination *destination, const struct options *options,
                           struct error *error)
{
    exporting_clean_up_on_signals();
    struct trace *trace = input_load(destination->capture, options, error);
    char path[sizeof destination->capture];
    name_result(destination, path, sizeof path);
    bool ok = trace && export_trace(trace, destination->format, path, destination->replace, error);
    trace_close(trace);
    if (!ok)
        return false;
    unlink(destination->capture);
    struct shell_word word = shell_path(path);
    fprintf(stderr, "Wrote %s, for %s", word.text, export_format_audience(destination->format));
    if (export_format_loads(destination->format))
        fprintf(stderr, ". To see it, run: dstop open %s", word.text);
    fputc('\n', stderr);
    return true;
}

enum status destination_finish(const struct destination *destination, enum status status,
                               const struct options *options, struct error *error)
{
    if (!destination->format ||
        (status == STATUS_DONE && export_capture(destination, options, error)))
        return status;
    if (access(destination->capture, F_OK) == 0)
        error_set(error, "%s. The recording is kept as a capture. To see it, run: dstop open %s",
                  error->text, shell_path(destination->capture).text);
    return status == STATUS_DONE ? STATUS_FAILED : status;
}
