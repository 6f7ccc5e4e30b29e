/* dstop export: writes a file, or a part of one, in another format. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/base/text.h"
#include "model/formats/export.h"
#include "tui/cli/command.h"
#include "tui/cli/exporting.h"
#include "tui/cli/input.h"

#define FORMATS "json, json.gz, csv, folded or db"

static const struct export_format *choose_format(const struct options *options, struct error *error)
{
    const struct export_format *format = NULL;
    if (!options->output)
        error_set(error, "export needs -o with a name that ends in " FORMATS);
    else if (options->format && !(format = export_format_named(options->format)))
        error_set(error, "--format needs " FORMATS ", not '%s'", options->format);
    else if (!options->format && !(format = export_format_of(options->output)))
        error_set(error, "'%s' does not say which format to write; add --format with " FORMATS,
                  options->output);
    return format;
}

static bool can_write(const struct options *options, struct error *error)
{
    struct stat input, output;
    if (strcmp(options->output, "-") == 0)
        return true;
    bool piped = strcmp(options->files[0], "-") == 0;
    if (stat(options->output, &output) == 0 &&
        (piped ? fstat(STDIN_FILENO, &input) : stat(options->files[0], &input)) == 0 &&
        input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        return error_set(error, "%s is the file that is being read. Choose another name with -o",
                         options->output);
    return exporting_can_write(options->output, options->force, error);
}

static void print_warnings(const struct trace *trace)
{
    for (size_t i = 0; i < trace->notes.count; i++) {
        char clean[2048];
        if (trace->notes.items[i].level != NOTE_INFO)
            fprintf(stderr, "dstop: warning: %s\n",
                    text_clean(trace_text(trace, trace->notes.items[i].text), clean, sizeof clean));
    }
}

static enum status run(const struct options *options, struct error *error)
{
    const struct export_format *format = choose_format(options, error);
    if (!format)
        return STATUS_USAGE;
    exporting_clean_up_on_signals();
    struct trace *trace =
        can_write(options, error) ? input_load(options->files[0], options, error) : NULL;
    if (!trace)
        return STATUS_FAILED;
    print_warnings(trace);
    bool ok = export_trace(trace, format, options->output, options->force, error);
    trace_close(trace);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command command_export = {
    .name = "export",
    .usage = "FILE -o OUT [--from T] [--to T]",
    .summary = "write .json[.gz] for Perfetto, .folded for flame graphs, .csv or .db",
    .groups = OPTIONS_OUTPUT | OPTIONS_FORMAT | OPTIONS_SPAN | OPTIONS_MEMORY,
    .files = 1,
    .run = run,
};
