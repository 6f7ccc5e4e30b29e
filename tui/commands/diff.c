/* dstop diff. The files are loaded in turn, so only one is ever in memory. */
#include <string.h>

#include "tui/cli/input.h"
#include "tui/report/diff_json.h"
#include "tui/report/diff_text.h"
#include "tui/report/report.h"

static struct profile *load_profile(const char *path, const struct options *options,
                                    struct error *error)
{
    struct trace *trace = input_load(path, options, error);
    struct profile *profile =
        trace ? profile_open(trace, report_options(trace, options), error) : NULL;
    trace_close(trace);
    return profile;
}

static enum status run(const struct options *options, struct error *error)
{
    if (strcmp(options->files[BEFORE], "-") == 0 && strcmp(options->files[AFTER], "-") == 0) {
        error_set(error, "standard input holds one file, so only one of the two can be -");
        return STATUS_USAGE;
    }
    struct profile *before = load_profile(options->files[BEFORE], options, error);
    struct profile *after = before ? load_profile(options->files[AFTER], options, error) : NULL;
    struct diff diff = {0};
    bool ok = after && (diff_compare(&diff, before, after) ||
                        error_set(error, "out of memory in comparing"));
    if (ok && options->json)
        ok = diff_json(&diff, error);
    else if (ok)
        diff_text(&diff);
    diff_release(&diff);
    profile_close(before);
    profile_close(after);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command command_diff = {
    .name = "diff",
    .usage = "BEFORE AFTER [--json]",
    .summary = "say whether a fix worked: rates, the prediction, stages and kernel times",
    .groups = OPTIONS_SPAN | OPTIONS_MODEL | OPTIONS_JSON | OPTIONS_MEMORY,
    .files = 2,
    .run = run,
};
