/* dstop report */
#include "tui/report/report.h"
#include "tui/cli/input.h"

static enum status run(const struct options *options, struct error *error)
{
    if (!report_check_options(options, error))
        return STATUS_USAGE;
    struct trace *trace = input_load(options->files[0], options, error);
    if (!trace)
        return STATUS_FAILED;
    enum status status = report_print(trace, options, error);
    trace_close(trace);
    return status;
}

const struct command command_report = {
    .name = "report",
    .usage = "FILE [--json] [--from T] [--to T] [--model TEXT]... [--expect VERDICT]",
    .summary = "say whether the models run in parallel, why not, and which stage is the limit",
    .groups = OPTIONS_SPAN | OPTIONS_MODEL | OPTIONS_JSON | OPTIONS_EXPECT | OPTIONS_MEMORY,
    .files = 1,
    .run = run,
};
