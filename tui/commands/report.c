/* dstop report */
#include "tui/report/report.h"
#include "tui/cli/input.h"

static enum status run(const struct options *options, struct error *error)
{
    struct trace *trace = input_load(options->files[0], options, error);
    if (!trace)
        return STATUS_FAILED;
    enum status status = report_print(trace, options, error);
    trace_close(trace);
    return status;
}

const struct command command_report = {
    .name = "report",
    .usage = "FILE [--json] [--expect VERDICT] [--expect-rate NAME=HZ]...",
    .summary = "say each model's rate, what holds it back, and what a change would give",
    .groups = OPTIONS_SPAN | OPTIONS_MODEL | OPTIONS_JSON | OPTIONS_EXPECT | OPTIONS_MEMORY,
    .files = 1,
    .run = run,
};
